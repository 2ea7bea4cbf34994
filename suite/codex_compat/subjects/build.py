"""Telling which build of a subject is under test."""

import glob
import hashlib
import re
import subprocess
from pathlib import Path

from msgspec.structs import replace

from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, HarnessError
from codex_compat.profiles.model import Target
from codex_compat.results.model import SubjectBuild
from codex_compat.subjects.subject import Subject


def declared_build(target: Target) -> SubjectBuild:
    """What the profile says without running anything."""
    profile = target.profile
    return SubjectBuild(
        name=profile.name,
        kind=profile.kind,
        variant=target.variant,
        version=profile.version,
        profile_sha256=target.sha256,
        capabilities=tuple(profile.capabilities + profile.own_capabilities),
    )


async def observed_build(subject: Subject) -> SubjectBuild:
    target, profile = subject.target, subject.profile
    # The profile's checkout says nothing about a build that came from elsewhere.
    elsewhere = target.built_in or profile.install or profile.image or profile.attach
    source = profile.source or (None if elsewhere else ".")
    commit, dirty = _checkout_state(target.file.parent / subject.fill(source)) if source else (None, None)
    digest, version = subject.identity()
    return replace(
        declared_build(target),
        version=await _version(subject) or version,
        commit=commit,
        dirty=dirty,
        artifact_sha256=digest or _artifact_digest(subject),
    )


def digest_of_files(files: dict[str, Path]) -> str:
    """One SHA-256 over the files and the names that they go by."""
    listing = "".join(f"{_file_digest(files[name])}  {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()


def files_under(folder: Path) -> dict[str, Path]:
    found = (path for path in folder.rglob("*") if not {"__pycache__", ".git"} & set(path.parts))
    return {path.relative_to(folder).as_posix(): path for path in found if path.is_file()}


def _file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


async def _version(subject: Subject) -> str | None:
    profile = subject.profile
    if not profile.version_command:
        return profile.version
    try:
        async with deadline(profile.start_seconds, "`version_command` did not finish"):
            command = subject.command(profile.version_command)
            status, out, err = await subject.sandbox.run(command, env=subject.environment(), cwd=subject.cwd)
    except Broken as error:
        raise HarnessError(str(error)) from None
    output = (out.strip() or err.strip())[:400]
    if status or not output:
        raise HarnessError(
            f"`version_command` exited with status {status} and printed: {output or 'nothing'}"
        )
    found = re.search(r"\d+\.\d+[\w.+-]*", output)
    return found[0] if found else output.splitlines()[0]


def _artifact_digest(subject: Subject) -> str | None:
    profile = subject.profile
    files: dict[str, Path] = {}
    if profile.artifact:
        pattern = subject.fill(profile.artifact)
        exact = subject.target.file.parent / pattern
        matches = [pattern] if exact.exists() else glob.glob(pattern, root_dir=subject.target.file.parent)  # noqa: PTH207
        for path in (subject.target.file.parent / match for match in matches):
            files |= files_under(path) if path.is_dir() else {path.name: path}
        if not files:
            raise HarnessError(f"The profile's artifact '{pattern}' matches no file.")
    elif profile.attach:
        return None
    else:
        # The program alone may be just an interpreter, so its script counts too.
        named = (subject.cwd / part for part in subject.command(profile.command) if len(part) < 255)
        files = {
            path.name: path for path in named if path.is_file() and not path.is_relative_to(subject.state)
        }
    return _file_digest(*files.values()) if len(files) == 1 else digest_of_files(files)


def _checkout_state(folder: Path) -> tuple[str | None, bool | None]:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout

    try:
        # A folder of which git tracks nothing, such as a virtual environment's, is not that commit's.
        if not git("ls-files", "."):
            return None, None
        # Runs leave untracked files behind, which are no change to the build.
        return git("rev-parse", "HEAD").strip(), bool(git("status", "--porcelain", "--untracked-files=no"))
    except (OSError, subprocess.CalledProcessError):
        return None, None
