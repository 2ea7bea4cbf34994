import gzip
import json
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from codex_compat.reporting.problems.words import words
from codex_compat.reporting.record.words import words_in
from codex_compat.reporting.schemas import schemas
from codex_compat.results import live_cases as live
from tests.reporting.samples import BUILD, NEXT_BUILD, case, command, run_of, saved

SCHEMAS = Path(__file__).parents[2] / "schemas"
BROKEN = run_of(case("CL02.a", "fail", "drops", evidence="evidence/a"), case("TR05.b"))
PASSED = run_of(case("CL02.a"), case("TR05.b"))


def record_of(folder, *reports, more=()):
    runs = [saved(folder / f"run{number}", report) for number, report in enumerate(reports)]
    done = command("record", *runs, *more, "--out", folder / "record")
    assert done.exit_code == 0, done.output
    return json.loads((folder / "record/record.json").read_text())


def standings(record):
    return {feature["name"]: feature["standing"] for feature in record["features"]}


def statuses(record):
    return [item["status"] for item in record["real_environment"]]


def attest(folder, run, *more):
    (folder / "picker.png").write_bytes(b"picture")
    who = ["--by", "A tester", "--desktop-version", "1.2", "--outcome", "works", "--run", run]
    return command("attest", "desktop-catalog", *who, "--evidence", folder / "picker.png", *more)


def test_a_full_pass_verifies_features_and_leaves_every_real_item_open(tmp_path):
    record = record_of(tmp_path, PASSED)

    assert standings(record) == {"CL02": "verified", "TR05": "verified"}
    assert not record["partial"]
    assert statuses(record) == ["open"] * 5
    page = (tmp_path / "record/record.md").read_text()
    assert page.count("| open |") == 5
    assert BUILD.commit in page and BUILD.artifact_sha256 in page and "not a signature" in page


def test_a_retest_of_a_new_build_inherits_no_pass(tmp_path):
    retest = run_of(case("CL02.a"), case("TR05.b", "not-run"), subject=NEXT_BUILD, selection="CL02", hour=1)

    record = record_of(tmp_path, retest, BROKEN)

    assert record["subject"]["version"] == "1.1" and record["partial"]
    assert standings(record) == {"CL02": "verified", "TR05": "incomplete"}
    [failure] = record["first_failures"]
    assert [it["verdict"] for it in (failure["first"], *failure["retests"])] == ["fail", "pass"]
    assert (tmp_path / "record" / failure["first"]["evidence"] / "subject.log").is_file()


def test_a_pass_does_not_undo_a_failure_of_the_same_build(tmp_path):
    record = record_of(tmp_path, BROKEN, PASSED)

    assert standings(record) == {"CL02": "incomplete", "TR05": "verified"}
    assert record["scenarios"][0]["doubt"] == "unsteady"


def test_the_problems_are_those_of_this_build_and_a_later_pass_undoes_none(tmp_path):
    fixed = replace(PASSED, subject=NEXT_BUILD, started="2027-01-02T00:00:00+00:00")

    unsteady, mended = record_of(tmp_path / "a", BROKEN, PASSED), record_of(tmp_path / "b", BROKEN, fixed)

    [problem] = unsteady["problems"]
    assert (tmp_path / "a/record" / problem["evidence"] / "subject.log").is_file()
    assert [it["standing"] for it in (*unsteady["abilities"], *mended["abilities"])] == ["no", "yes"]
    assert mended["problems"] == []


def test_a_compact_record_holds_the_same_run(tmp_path):
    record_of(tmp_path, BROKEN, more=["--compact"])
    packed = tmp_path / "record/sources/run-1/report.json.gz"

    assert gzip.decompress(packed.read_bytes()) == (tmp_path / "run0/report.json").read_bytes()
    assert command("record", "--check", tmp_path / "record").exit_code == 0
    assert command("record", packed.parent, "--out", tmp_path / "again").exit_code == 0
    packed.write_bytes(packed.read_bytes()[:-20])
    assert command("record", "--check", tmp_path / "record").exit_code == 1
    assert "not a valid report" in command("diff", packed, packed).output


def test_a_failure_whose_contract_was_removed_stays_in_the_summary(tmp_path):
    record_of(tmp_path, BROKEN, run_of(case("TR05.b"), contracts_sha256="f"))

    assert "no passing retest: 1." in (tmp_path / "record/record.md").read_text()


def test_filtered_runs_of_one_build_add_up(tmp_path):
    halves = [case("CL02.a"), case("CL02.b", "not-run")], [case("CL02.a", "not-run"), case("CL02.b")]

    record = record_of(tmp_path, *(run_of(*half) for half in halves))

    assert standings(record) == {"CL02": "verified"} and not record["partial"]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (replace(PASSED, subject=replace(BUILD, name="other")), "one subject"),
        (replace(PASSED, codex_version="0.162.1"), "one Codex version"),
        (run_of(case("CL02.a", "error"), hour=1), "judged nothing"),
    ],
)
def test_runs_that_make_no_single_claim_are_refused(tmp_path, other, cause):
    done = command(
        "record", saved(tmp_path / "a", PASSED), saved(tmp_path / "b", other), "--out", tmp_path / "r"
    )

    assert done.exit_code == 2 and cause in done.output
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    ("level", "verdict", "run", "status"),
    [
        ("R", "pass", {}, "verified"),
        ("R", "fail", {}, "failed"),
        ("R", "error", {}, "open"),
        ("P", "pass", {}, "open"),
        ("R", "pass", {"interrupted": True}, "open"),
        ("R", "pass", {"subject": NEXT_BUILD}, "open"),
    ],
)
def test_only_a_real_live_run_of_this_build_closes_its_own_item(tmp_path, level, verdict, run, status):
    tried = run_of(
        replace(live.OVER_HTTP, level=level, verdict=verdict), live.LONG, contracts_sha256="f", **run
    )

    record = record_of(tmp_path, tried, PASSED)

    assert statuses(record) == [status] + ["open"] * 4
    assert standings(record) == {"CL02": "verified", "TR05": "verified"} and not record["partial"]


def test_an_attestation_shows_as_attested_and_only_for_its_build(tmp_path):
    assert attest(tmp_path, saved(tmp_path / "tried", PASSED), "--out", tmp_path / "said").exit_code == 0

    assert statuses(record_of(tmp_path, PASSED, more=[tmp_path / "said"]))[3:] == ["attested", "open"]
    assert "not machine-verified | A tester" in (tmp_path / "record/record.md").read_text()

    newer = saved(tmp_path / "newer", replace(PASSED, subject=NEXT_BUILD))
    assert "another build" in command("record", newer, tmp_path / "said", "--out", tmp_path / "r").output
    (tmp_path / "said/picker.png").write_bytes(b"another")
    changed = command("record", tmp_path / "tried", tmp_path / "said", "--out", tmp_path / "r")
    assert "not what was attested" in changed.output


@pytest.mark.parametrize("wrong", [("--by", " "), ("--date", "2999-01-01"), ("--out", "run")])
def test_a_bad_attestation_is_refused(tmp_path, monkeypatch, wrong):
    monkeypatch.chdir(tmp_path)

    assert attest(tmp_path, saved(tmp_path / "run", PASSED), "--out", "said", *wrong).exit_code == 2
    assert not list(tmp_path.rglob("attestation.json"))


def edit(name, old, new):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (edit("record.json", b'"failed"', b'"verified"'), "record.json was edited"),
        (edit("record.json", b'"format": 1,', b'"format": 1, "approved": true,'), "record.json was edited"),
        (edit("record.md", b"failed", b"verified"), "record.md was edited"),
        (edit("record.md", b"\n", b"\r\n"), "CRLF"),
        (edit("sources/run-1/report.json", b'"fail"', b'"pass"'), "report.json was edited"),
        (edit("sources/run-1/evidence/a/subject.log", b"log", b"LOG"), "subject.log was edited"),
        (lambda folder: (folder / "sources/run-1/evidence/a/subject.log").unlink(), "is missing"),
        (lambda folder: (folder / "sources/extra").touch(), "was added"),
    ],
)
def test_check_detects_every_edit(tmp_path, change, finding):
    record_of(tmp_path, BROKEN)
    assert command("record", "--check", tmp_path / "record").exit_code == 0

    change(tmp_path / "record")

    checked = command("record", "--check", tmp_path / "record")
    assert checked.exit_code == 1 and finding in checked.output


def test_an_earlier_record_is_kept_whole(tmp_path):
    first = record_of(tmp_path, BROKEN)
    (tmp_path / "record/notes.txt").write_text("mine")

    assert standings(record_of(tmp_path, PASSED))["CL02"] == "verified"

    assert first["sha256"] in command("record", "--check", tmp_path / "record/earlier/1").output
    assert command("record", "--check", tmp_path / "record").exit_code == 0
    assert (tmp_path / "record/notes.txt").read_text() == "mine"


def test_a_failed_write_leaves_the_earlier_record_in_place(tmp_path):
    first = record_of(tmp_path, BROKEN)
    (tmp_path / "run0/evidence/a").rename(tmp_path / "elsewhere")

    assert "is missing" in command("record", tmp_path / "run0", "--out", tmp_path / "record").output

    assert first["sha256"] in command("record", "--check", tmp_path / "record").output
    assert sorted(path.name for path in (tmp_path / "record").iterdir()) == [
        "record.json",
        "record.md",
        "sources",
    ]


@pytest.mark.parametrize("name", ["record.md", "record.json", "sources"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")

    assert command("record", saved(tmp_path / "run", PASSED), "--out", tmp_path).exit_code == 2
    assert (tmp_path / name).read_text() == "mine"


def test_chinese_says_everything_that_english_does(tmp_path):
    english, chinese = words_in("en"), words_in("zh")
    assert {name: chinese[name].keys() for name in english} == {
        name: it.keys() for name, it in english.items()
    }

    assert chinese["abilities"].keys() == {wish.text for wish in words().wishes}

    record_of(tmp_path, BROKEN, PASSED, more=["--lang", "zh"])

    page = (tmp_path / "record/record.md").read_text(encoding="utf-8")
    assert page.count("| 待验 |") == 5 and "不是签名" in page


def test_the_published_schemas_are_current_and_fit_what_is_written(tmp_path):
    attest(tmp_path, saved(tmp_path / "tried", PASSED), "--out", tmp_path / "said")
    written = {
        "record.schema.json": record_of(tmp_path, BROKEN, PASSED, more=[tmp_path / "said"]),
        "report.schema.json": json.loads((tmp_path / "run0/report.json").read_text()),
    }
    for name, current in schemas().items():
        assert (SCHEMAS / name).read_bytes() == current, (
            "run: python -m codex_compat.reporting.schemas schemas"
        )
        jsonschema.validate(written[name], json.loads(current))
        del written[name]["format"]
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(written[name], json.loads(current))
