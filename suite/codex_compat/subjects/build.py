"""Telling which build of a subject is under test."""

import os
import re
import subprocess
from pathlib import Path

from msgspec.structs import replace

from codex_compat.cache import cache_folder
from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, CannotGoOn, HarnessError
from codex_compat.profiles.model import Target
from codex_compat.results.model import SubjectBuild
from codex_compat.subjects.build_files import build_files, project_code
from codex_compat.subjects.digests import digest_of_files, digest_of_text, file_digest
from codex_compat.subjects.programs import is_code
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
    image, version = subject.identity()
    digest, fingerprint = _digests(subject, image)
    return replace(
        declared_build(target),
        version=await _version(subject) or version,
        commit=commit,
        dirty=dirty,
        artifact_sha256=digest,
        fingerprint=fingerprint,
    )


class BuildWatch:
    """Notices that the code changes under a run, whose passes would then be those of two builds."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        artifact, beside = build_files(subject)
        if artifact is None and not subject.profile.attach:
            artifact = project_code(subject.target.file.parent)
        files = (artifact or {}) | beside
        # Nobody edits the cache, each start rewrites the state, and a log among the files grows.
        settled = (cache_folder(), subject.state.parent)
        self._digests = {
            path: _digest_now(path)
            for path in files.values()
            if not any(map(path.is_relative_to, settled))
            and (len(artifact or ()) == 1 or is_code(path) or os.access(path, os.X_OK))
        }
        self._image = subject.identity()[0]

    def change(self) -> CannotGoOn | None:
        # A file that has gone cannot run as other code, and may only have been somebody's scratch.
        changed = [str(path) for path, was in self._digests.items() if _digest_now(path) not in (was, None)]
        if changed or self._subject.identity()[0] != self._image:
            what = changed[0] if changed else "its image"
            return CannotGoOn(f"The build changed during the run ({what}). Run again, and let it rest.")
        return None


def _digest_now(file: Path) -> str | None:
    try:
        return file_digest(file)
    except OSError:
        return None


def _digests(subject: Subject, image: str | None) -> tuple[str | None, str | None]:
    """The artifact's SHA-256, which for one file is what `sha256sum` prints, and the fingerprint."""
    artifact, beside = build_files(subject)
    if artifact is None:
        return image, None
    listed = digest_of_files(artifact)
    shown = image or (file_digest(*artifact.values()) if len(artifact) == 1 else listed)
    return shown, digest_of_text(f"{shown} {listed} {digest_of_files(beside)}")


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
