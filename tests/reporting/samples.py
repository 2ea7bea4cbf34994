"""Made-up runs, and the command run on them in this process."""

from click.testing import CliRunner
from msgspec.structs import replace

from codex_compat.cli import main
from codex_compat.reporting.run_folder import prepare, save_evidence, write_run
from codex_compat.results.failures import failure
from codex_compat.results.model import Isolation, Report, Result, SubjectBuild

BUILD = SubjectBuild(
    name="gw", version="1.0", commit="c" * 40, dirty=False, artifact_sha256="a" * 64, fingerprint="a" * 64
)
NEXT_BUILD = SubjectBuild(
    name="gw", version="1.1", commit="d" * 40, dirty=False, artifact_sha256="b" * 64, fingerprint="b" * 64
)


def case(contract, verdict="pass", *ways, transport="http", client="codex", **fields):
    fields.setdefault("message", " ".join(ways))
    return Result(contract=contract, verdict=verdict, client=client, transport=transport, ways=ways, **fields)


def failed(contract, *failures, **fields):
    """A case with typed failures, each a `Failure` or "CODE PLACE"."""
    typed = tuple(fault(each) if isinstance(each, str) else each for each in failures)
    return case(contract, "fail", *(each.message for each in typed), failures=typed, **fields)


def fault(name, *, seen_in=(), premise=False, **fields):
    code, _, place = name.partition(" ")
    made = failure(code, fields.pop("message", f"{place} was {code}"), place=place, **fields)
    return replace(made, premise=premise, seen_in=tuple(f"{each} [codex, http]" for each in seen_in))


def run_of(*results, hour=0, **fields):
    usual = {
        "started": f"2027-01-01T{hour:02}:00:00+00:00",
        "seconds": 1.0,
        "suite_version": "0.1.0",
        "codex_version": "0.173.0",
        "contracts_sha256": "e" * 64,
        "subject": BUILD,
        "isolation": Isolation(backend="namespaces"),
    }
    return Report(**usual | fields, results=results)


def saved(folder, report):
    prepare(folder)
    for result in report.results:
        if result.evidence:
            save_evidence(folder, result.evidence, {"subject.log": f"log of {folder.name}".encode()})
    write_run(report, folder)
    return folder


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
