"""Which files make up the build of a subject."""

import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from codex_compat.errors import HarnessError
from codex_compat.packages import package_folder
from codex_compat.profiles.placeholders import names_in
from codex_compat.subjects import programs
from codex_compat.subjects.digests import files_matching, files_under, walk
from codex_compat.subjects.subject import Subject

MAX_PROJECT_FILES = 20_000
_REFERENCE = "codex_compat_reference"
# Each makes a program load code that its command does not name.
_LOADING_VARIABLE = re.compile(r"PYTHON(PATH|HOME|USERBASE)|NODE_(OPTIONS|PATH)|LD_\w+")
# What an installer writes differently on each machine.
_LOCAL_TO_INSTALL = ("RECORD", "direct_url.json", "uv_cache.json")

Files = dict[str, Path]


class BuildFiles(NamedTuple):
    # The subject's own code, or None if it cannot be told. An image needs none.
    artifact: Files | None
    # What else a change to would make another build.
    beside: Files


def build_files(subject: Subject) -> BuildFiles:
    profile, folder = subject.profile, subject.target.file.parent
    if profile.image:
        return _around_image(subject)
    named = _named_paths(subject)
    beside = {f"command/{number}": path for number, path in enumerate(named) if path.is_file()}
    if profile.artifact:
        return BuildFiles(_declared(subject), beside)
    if profile.attach:
        return BuildFiles(None, {})
    program = Path(subject.command(profile.command)[0])
    if profile.install:
        return BuildFiles(_installed(subject, program, named), beside)
    if any(map(_LOADING_VARIABLE.fullmatch, profile.env)):
        return BuildFiles(None, beside)
    if profile.command[:2] == ["${python}", "-m"] and profile.command[2:3] in (
        [f"{_REFERENCE}.gateway"],
        [f"{_REFERENCE}.host"],
    ):
        copied = (subject.cwd / _REFERENCE).exists()
        package = package_folder(_REFERENCE) / profile.command[2].partition(".")[2]
        return BuildFiles(None if copied else files_under(package), beside)
    code = [path for path in named if not programs.is_settings(path)]
    if programs.is_launcher(program):
        # The script must be what the interpreter runs, so no option may come first.
        direct = code == [subject.cwd / subject.fill(word) for word in profile.command[1:2]]
        interprets = re.match("python|node", program.name)
        alone = direct and interprets and code and code[0].is_file() and programs.stands_alone(code[0])
        return BuildFiles({code[0].name: code[0]} if alone else None, beside)
    own = program.resolve().is_relative_to(folder) or program.name.lower() == profile.name.lower()
    if code or not own or not (programs.is_native(program) or programs.stands_alone(program)):
        return BuildFiles(None, beside)
    libraries = (
        path for path in program.resolve().parent.iterdir() if path.suffix in (".so", ".dll", ".jar")
    )
    return BuildFiles({program.name: program}, beside | {it.name: it for it in libraries if it.is_file()})


def project_code(folder: Path) -> Files | None:
    """The code in a project, without its contracts and installed packages. None if there is too much to tell."""
    skipped = ("contracts", "node_modules", "site-packages", ".nox", ".tox", ".cache")
    files = list(itertools.islice(walk(folder, skipped), MAX_PROJECT_FILES + 1))
    code = {f"project/{path.relative_to(folder)}": path for path in files if programs.is_code(path)}
    return code if len(files) <= MAX_PROJECT_FILES else None


def _declared(subject: Subject) -> Files:
    pattern = subject.fill(subject.profile.artifact or "")
    if not (files := files_matching(pattern, subject.target.file.parent)):
        raise HarnessError(f"The profile's artifact '{pattern}' matches no file.")
    return files


def _named_paths(subject: Subject) -> list[Path]:
    """The files and folders in the command's arguments, apart from those that the suite made."""
    words = (subject.fill(word) for word in subject.profile.command[1:])
    paths = (subject.cwd / value for word in words if (value := re.sub(r"^-[\w-]+=", "", word)))
    scratch = subject.state.parent.parent
    return [path for path in paths if os.path.exists(path) and not path.is_relative_to(scratch)]  # noqa: PTH110


def _sees_project(subject: Subject) -> bool:
    profile = subject.profile
    mentioned = "profile_dir" in names_in([profile.command, profile.env, profile.files])
    return not subject.target.built_in and (mentioned or not (profile.image or profile.cwd.startswith("${")))


def _installed(subject: Subject, program: Path, named: list[Path]) -> Files | None:
    """An installed program, such as uvicorn, may in turn run the project's code."""
    install, folder = Path(subject.values["install"]), subject.target.file.parent
    foreign = [path for path in named if not (path.is_relative_to(install) or programs.is_settings(path))]
    if any(not path.resolve().is_relative_to(folder) for path in foreign):
        return None
    if not any(path.is_relative_to(install) for path in (program, *named)):
        return None
    if any(map(_LOADING_VARIABLE.fullmatch, subject.profile.env)):
        return None
    own = project_code(folder) if foreign or _sees_project(subject) else {}
    parts = (install / name for name in ("lib", "node_modules", "usr"))
    found = (path for part in parts if part.is_dir() for path in walk(part, _LOCAL_TO_INSTALL))
    return None if own is None else {str(path.relative_to(install)): path for path in found} | own


def _around_image(subject: Subject) -> BuildFiles:
    folder = subject.target.file.parent
    beside = _declared(subject) if subject.profile.artifact else {}
    for place, text in subject.profile.mounts.items():
        if not (source := folder / subject.fill(text)).resolve().is_relative_to(subject.state.parent):
            beside |= {f"{place}/{name}": path for name, path in files_matching(str(source), folder).items()}
    own = project_code(folder) if _sees_project(subject) and not subject.profile.artifact else {}
    return BuildFiles(None if own is None else {}, beside | (own or {}))
