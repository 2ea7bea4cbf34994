"""Telling whether two runs tested the same thing."""

from msgspec.structs import asdict

from codex_compat.results.model import Report, SubjectBuild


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
