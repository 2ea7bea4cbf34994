"""Whatever is in a file, a reader gives its content or names the cause."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_compat.errors import HarnessError
from codex_compat.reporting import documents
from codex_compat.reporting.baseline import load_baseline
from codex_compat.reporting.run_folder import load_run, write_run
from codex_compat.results.model import Moment
from tests.reporting.samples import case, command, run_of, saved

BASELINE = (
    'format = 1\nsubject = "网关"\n[[known]]\ncase = "CL02.a [codex]"\nway = "drops"\nreason = "Known."\n'
)
FAILURE = case("CL02.a", "fail", "drops", seen=("1 a",), timeline=(Moment(0, "client", "subject", "turn"),))
REPORT = documents.to_json(run_of(FAILURE, case("TR05.b"), shard="1/2")).decode()
READERS = pytest.mark.parametrize(
    ("load", "text"), [(load_baseline, BASELINE), (load_run, REPORT)], ids=["baseline", "report"]
)


@READERS
def test_a_bom_and_crlf_change_nothing(tmp_path, load, text):
    (tmp_path / "clean").write_text(text, encoding="utf-8")
    (tmp_path / "windows").write_text(text, encoding="utf-8-sig", newline="\r\n")

    assert load(tmp_path / "windows") == load(tmp_path / "clean")


@pytest.mark.parametrize(
    ("load", "content", "cause"),
    [
        (load_baseline, BASELINE.encode("utf-16"), "not UTF-8"),
        (load_baseline, BASELINE.replace("format = 1", "format = 3").encode(), "has format 3"),
        (load_baseline, BASELINE.replace("reason", "raeson").encode(), "raeson"),
        (load_baseline, BASELINE.replace(" [codex]", "").encode(), "not of the form"),
        (load_baseline, b"a = " + b"[" * 100_000, "nested too deeply"),
        (load_run, b'{"a":' + b"[" * 100_000, "nested too deeply"),
        (load_run, b"{}", "no `format`"),
        (load_run, REPORT[:-30].encode(), "truncated"),
        (load_run, REPORT.replace("TR05.b", "CL02.a").encode(), "2 times"),
        (load_run, REPORT.replace('"evidence": null', '"evidence": "evidence/../.."').encode(), "not inside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(tmp_path, load, content, cause):
    (tmp_path / "file").write_bytes(content)

    with pytest.raises(HarnessError, match=cause):
        load(tmp_path / "file")


@READERS
def test_an_oversized_file_is_refused_unread(tmp_path, load, text):
    with (tmp_path / "file").open("wb") as file:
        file.truncate(2**40)

    with pytest.raises(HarnessError, match="larger than the limit"):
        load(tmp_path / "file")


@READERS
@given(st.data())
def test_damaged_text_never_crashes_a_reader(tmp_path_factory, load, text, data):
    start = data.draw(st.integers(0, len(text)))
    damage = data.draw(st.binary(max_size=8) | st.text('[]{}",=\n\\0e-', max_size=8).map(str.encode))
    file = tmp_path_factory.getbasetemp() / "damaged"
    file.write_bytes(text[:start].encode() + damage + text[start + data.draw(st.integers(0, 20)) :].encode())

    with contextlib.suppress(HarnessError):
        assert load(file).format in (1, 2)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@given(st.data(), st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from([[], {}, "9999/1"]))
def test_a_report_that_loads_works_in_every_command(tmp_path_factory, data, value):
    report, folder = json.loads(REPORT), tmp_path_factory.mktemp("odd")
    holder, key = data.draw(st.sampled_from(list(places(report))))
    holder[key] = value
    (file := folder / "report.json").write_text(json.dumps(report))

    with contextlib.suppress(HarnessError):
        write_run(load_run(file), folder / "again")
        for name in ("record", "merge", "matrix", "baseline"):
            assert command(name, file, "--out", folder / name).exit_code in (0, 1, 2)


def test_evidence_behind_a_link_is_never_copied(tmp_path):
    run = saved(tmp_path / "run", run_of(case("CL02.a", "fail", "drops", evidence="evidence/a")))
    (tmp_path / "private").write_text("mine")
    (run / "evidence/a/link").symlink_to(tmp_path / "private")

    for name in ("record", "merge"):
        assert "symbolic link" in command(name, run, "--out", tmp_path / name).output
        assert not list((tmp_path / name).rglob("link"))
