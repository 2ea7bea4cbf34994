"""diff, merge and matrix."""

import pytest
from msgspec.structs import replace

from codex_compat.reporting.baseline import Baseline, KnownFailure
from codex_compat.reporting.changes import changes
from codex_compat.reporting.merging import merge
from codex_compat.reporting.run_folder import load_run
from tests.reporting.samples import BUILD, NEXT_BUILD, case, command, failed, fault, run_of, saved
from tests.running import compat

KNOWN = Baseline(
    subject="gw", known=tuple(KnownFailure("WIRE.a [codex, http]", way, "Known.") for way in "xy")
)


def judged(*arguments, **fields):
    return KNOWN.judge(case("WIRE.a", *arguments, **fields), complete=False)


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        (case("WIRE.a"), case("WIRE.a"), []),
        (case("WIRE.a"), case("WIRE.a", "fail", "x"), ["broken"]),
        (case("WIRE.a"), judged("fail", "x", "y"), ["broken"]),
        (case("WIRE.a", "fail", "x"), case("WIRE.a", "fail", "x", "z"), ["broken"]),
        (case("WIRE.a", "fail", "x", "y"), judged("fail", "x", "y"), ["still failing"]),
        (judged("fail", "x", "y"), judged("pass"), ["fixed"]),
        (case("WIRE.a", "fail", "x"), case("WIRE.a", "unsupported"), ["no longer run"]),
        (
            failed("WIRE.a", "lost x"),
            failed("WIRE.a", fault("lost x", message="Reworded")),
            ["still failing"],
        ),
        (
            failed("WIRE.a", "hang here"),
            failed("WIRE.a", fault("hang there", message="here was hang")),
            ["broken"],
        ),
        (failed("WIRE.a", "lost x"), failed("WIRE.a", fault("lost x", severity="critical")), ["broken"]),
        (
            case("WIRE.a", "fail", "x was lost"),
            failed("WIRE.a", fault("lost x", message="Gone")),
            ["still failing"],
        ),
        (case("WIRE.a"), case("WIRE.a", "error"), ["no longer run"]),
        (case("WIRE.a"), case("WIRE.b"), ["no longer run", "newly passing"]),
    ],
)
def test_kinds_of_change(old, new, kinds):
    assert [change.kind for change in changes(run_of(old), run_of(new))] == kinds


def test_diff_fails_on_a_regression_but_not_on_a_fix(tmp_path):
    good = saved(tmp_path / "good", run_of(case("CL02.a")))
    bad = saved(tmp_path / "bad", run_of(case("CL02.a", "fail", "drops")))

    worse, better = command("diff", good, bad), command("diff", bad, good)

    assert (
        worse.exit_code == 1
        and "Broken\n  major     drops  (1 case)\n    CL02.a [codex, http]  drops" in worse.output
    )
    assert better.exit_code == 0 and "Fixed\n  major     drops" in better.output


@pytest.fixture
def shards(tmp_path):
    first = run_of(
        case("CL02.a", "fail", "drops", evidence="evidence/a"), case("TR05.b", "not-run"), shard="1/2"
    )
    second = run_of(case("CL02.a", "not-run"), case("TR05.b"), shard="2/2")
    return saved(tmp_path / "one", first), saved(tmp_path / "two", second)


def test_shards_merge_with_their_evidence(shards, tmp_path):
    assert command("merge", *shards, "--out", tmp_path / "all", "--require", "TR05").exit_code == 1

    results = load_run(tmp_path / "all").results
    assert [result.verdict for result in results] == ["fail", "pass"]
    assert (tmp_path / "all" / results[0].evidence / "subject.log").read_text() == "log of one"


@pytest.mark.parametrize("named", [[], ["lost"]])
def test_a_missing_shard_is_not_run_and_never_green(shards, tmp_path, named):
    done = command("merge", shards[1], *(tmp_path / name for name in named), "--out", tmp_path / "all")

    assert done.exit_code == 2 and "Shard 1/2 is missing" in done.output
    assert [result.verdict for result in load_run(tmp_path / "all").results] == ["not-run", "pass"]


def test_merge_refuses_another_build_and_overwriting_a_part(shards, tmp_path):
    other = saved(tmp_path / "other", replace(load_run(shards[1]), subject=NEXT_BUILD))

    assert "differ in version" in command("merge", shards[0], other, "--out", tmp_path / "all").output
    assert command("merge", *shards, "--out", shards[0]).exit_code == 2
    assert load_run(shards[0]).shard == "1/2"


@pytest.mark.parametrize(
    ("rows", "verdict", "stale"),
    [
        ([("fail", "x"), ("fail", "y")], "known-failure", ()),
        ([("pass",), ("fail", "x")], "fail", ("y",)),
        ([("pass",), ("not-run",)], "fail", ("x", "y")),
        ([("fail", "x", "y"), ("fail", "z")], "fail", ()),
        ([("fail", "x", "y"), ("error",)], "error", ()),
    ],
)
def test_an_invariant_is_judged_on_the_traffic_of_all_parts(rows, verdict, stale):
    parts = [run_of(judged(*row, invariant=True), case("CL02.b")) for row in rows]

    merged = merge(parts).results[0]

    assert (merged.verdict, merged.stale) == (verdict, stale)


def test_the_table_shows_a_codex_release_that_breaks_a_subject(tmp_path):
    runs = [
        run_of(case("CL02.a", "fail", "drops"), case("TR05.b", "unsupported"), codex_version="0.100.0"),
        run_of(case("CL02.a"), case("TR05.b", "unsupported"), codex_version="0.99.0"),
        run_of(case("HOST.c"), subject=replace(BUILD, name="host", kind="host")),
    ]
    folders = [saved(tmp_path / str(number), run) for number, run in enumerate(runs)]

    assert command("matrix", *folders, "--out", tmp_path).exit_code == 1

    table = (tmp_path / "matrix.md").read_text()
    assert "| 0.99.0 | 1 pass | ✓ verified | unsupported |" in table
    assert "| 0.99.0 → 0.100.0 | broken | CL02.a \\[codex, http\\] | drops |" in table
    assert "## Hosts" in table and "codex-compat matrix " in table


def test_matrix_runs_verify_and_keeps_a_row_for_a_run_that_cannot_start(tmp_path):
    import codex_cli_bin

    versions = ["--codex", codex_cli_bin.bundled_codex_path(), "--codex", "./absent"]
    done = compat(tmp_path, "matrix", *versions, "-k", "WIRE.turn:scripted:http", "--out", "out")

    table = (tmp_path / "out/matrix.md").read_text()
    assert done.status == 2
    assert "| 1 pass, " in table and "| ./absent | could not judge" in table
