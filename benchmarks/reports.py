"""Writing the reports, the record and the diff of 5,000 results, beside the same for 500.

The runs are made up: four cases a contract, a timeline of 20 steps for each, and one case in ten failing with
two transcripts of 12 lines and an evidence file. Each job runs in this process from files on disk, so start-up
does not flatter the ratio. Figures are medians of five interleaved rounds. Past 1,000 cases report.html leaves
out the timelines of passes, which is why its ratio is well under ten.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, medians, timed
from codex_compat.reporting.changes import changes
from codex_compat.reporting.record.folder import write_record
from codex_compat.reporting.run_folder import load_run, write_run
from codex_compat.results.model import Isolation, Moment, Report, Result, SubjectBuild

SIZES = (5000, 500)
HOPS = [("client", "subject"), ("subject", "relay"), ("relay", "subject"), ("subject", "client")]


def made_up_result(number, failing):
    transcript = tuple(f"{line} assistant   ANSWER-{line}" for line in range(1, 13))
    return Result(
        contract=f"{('CL02', 'TR05', 'WIRE')[number // 4 % 3]}.claim-{number // 4}",
        client=("codex", "scripted")[number // 2 % 2],
        transport=("http", "websocket")[number % 2],
        verdict="fail" if failing else "pass",
        seconds=0.5,
        claim="After a switch, history that was compacted arrives, or the turn fails visibly.",
        message="The client got 200, but the relay's model never saw 2 earlier items." * failing,
        expected=transcript * failing,
        seen=transcript[2:] * failing,
        timeline=tuple(Moment(step / 40, *HOPS[step % 4], "turn (http) ASK-1") for step in range(20)),
        evidence=f"evidence/{number}" if failing else None,
    )


def made_up_run(folder, size, offset):
    report = Report(
        started="2027-01-01T00:00:00+00:00",
        seconds=60,
        suite_version="0",
        codex_version="0",
        contracts_sha256="0" * 64,
        subject=SubjectBuild(name="made-up"),
        isolation=Isolation(backend="namespaces"),
        results=tuple(made_up_result(number, number % 10 == offset) for number in range(size)),
    )
    for result in report.results:
        if result.evidence:
            (folder / result.evidence).mkdir(parents=True)
            (folder / result.evidence / "subject.log").write_text("a line of the log\n" * 100)
    write_run(report, folder)


def reports(folder):
    write_run(load_run(folder / "new"), folder / "again")


def record(folder):
    write_record([folder / "new"], folder / "record", "en")


def diff(folder):
    changes(load_run(folder / "old"), load_run(folder / "new"))


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            made_up_run(folder / "old", size, 0)
            made_up_run(folder / "new", size, 1)
        for job in (reports, record, diff):
            large, small = medians(5, *(timed(partial(job, folder)) for folder in folders))
            yield Row(f"{job.__name__.capitalize()} of 5,000 results, beside 500", large, small, "s", 12)
