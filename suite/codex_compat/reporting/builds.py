"""Telling whether two runs tested the same thing."""

from msgspec.structs import asdict, replace

from codex_compat.results.model import Report, SubjectBuild

UNIDENTIFIED = "identity (unknown)"
HOW_TO_IDENTIFY = (
    "Set `artifact` in the profile to the file, folder or glob that holds all the subject's code, "
    'such as artifact = "dist" or artifact = "src/**/*.py".'
)
# Release 0.1.0 wrote no fingerprint. Only with its built-in profiles is its digest known not to be a launcher's.
_RELEASED_BUILT_INS = {
    "62f0fb97935faaf4",  # codex-lb
    "58876faf064eadbe",  # litellm
    "ecfeca431d0786b0",  # nginx
    "14f20b9715ba4ee8",  # openclaw
    "e1e9c8223339c0a6",  # opencodex
    "b8abfdbc9aea1205",  # reference-host
    "217ccb0d54ea06c0",  # reference
}


def is_identified(build: SubjectBuild) -> bool:
    return bool(build.fingerprint) or (build.profile_sha256 or "")[:16] in _RELEASED_BUILT_INS


def as_shown(build: SubjectBuild) -> SubjectBuild:
    """Without a digest that may be a launcher's."""
    return build if is_identified(build) else replace(build, artifact_sha256=None)


def build_differences(one: SubjectBuild, other: SubjectBuild) -> list[str]:
    return [name for name, value in asdict(one).items() if value != getattr(other, name)]


def differences(one: Report, other: Report) -> list[str]:
    """The names of what keeps two runs from supporting one claim."""
    fields = ("codex_version", "suite_version", "contracts_sha256")
    return build_differences(one.subject, other.subject) + [
        name for name in fields if getattr(one, name) != getattr(other, name)
    ]


def same_subject(one: SubjectBuild, other: SubjectBuild) -> bool:
    return (one.name, one.kind, one.variant) == (other.name, other.kind, other.variant)
