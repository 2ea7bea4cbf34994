import base64
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.adoption.examples import blocks
from tests.mutants.profiles import write_profile
from tests.replay import made_up, planted
from tests.replay.made_up import saved
from tests.replay.planted import SECRET
from tests.replay.recording import record
from tests.running import COMMAND, compat, verify

REWRITING = Path(__file__).parents[1] / "wire/rewriting.toml"
CANARIES = [
    SECRET,
    SECRET[:7],
    SECRET[8:].lower(),
    SECRET.encode().hex()[:12],
    *(base64.b64encode((SECRET * 3)[start:].encode()).decode()[4:16] for start in range(3)),
    "".join(f"u{ord(each):04x}\\" for each in SECRET[:3]),
    "".join(chr(0xE0000 + ord(each)) for each in SECRET[:3]),
    *"秘密計画",
    "u79d8",
    "11111111111",
]


def replay(folder, rollout, *faults, options=()):
    target = ["--target", write_profile(folder / "planted.toml", faults)] if faults else []
    return compat(folder, "replay", rollout, "--out", "out", *target, *options)


def leaks(run):
    texts = {str(path): path.read_text() for path in run.out.rglob("*") if path.is_file()} | {
        "terminal": run.output
    }
    plain = {name: text.replace("\\\\", "\\").lower() for name, text in texts.items()}
    return [
        (name, canary) for name, text in plain.items() for canary in CANARIES if canary.lower() in text + name
    ]


def contracts(run):
    return {
        result["failures"][0]["place"]: run.out / result["notes"]["contract"] for result in run.having("fail")
    }


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    [recorded] = record(tmp_path_factory.mktemp("real"), ["tools and compaction"]).values()
    return recorded.rollouts[0]


@pytest.fixture
def private(tmp_path):
    return saved(tmp_path, made_up.of_every_kind(SECRET), f"rollout-{SECRET}.jsonl")


def test_the_pages_examples_pass_on_the_reference(tmp_path, real):
    (command,), (contract,) = blocks("replay.md", "sh"), blocks("replay.md", "python")
    shutil.copy(real, tmp_path / "rollout.jsonl")
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "test_found.py").write_text(contract)

    run = compat(tmp_path, *shlex.split(command)[1:])

    assert run.status == 0, run.output
    assert len(verify(tmp_path, "-k", "REPLAY").having("pass")) == 2


@pytest.mark.parametrize(
    "options",
    [[], ["--variant", "chat"], ["--variant", "anthropic"], ["--target", REWRITING]],
    ids=["reference", "chat", "anthropic", "rewriting"],
)
def test_no_false_alarm_on_items_of_every_kind(tmp_path, private, options):
    run = replay(tmp_path, private, options=options)

    assert (run.status, leaks(run)) == (0, []), run.output
    assert "Left out: 1 item of an unknown type or form (line 21)." in run.output


def test_a_rollout_of_real_codex_reproduces_planted_faults(tmp_path, real):
    run = replay(
        tmp_path, real, planted.drops_the_second_of_two_results, planted.splits_lines_at_a_line_separator
    )

    written = contracts(run)
    assert run.status == 1, run.output
    assert {
        "input[custom_tool_call_output].output[text].text",
        "output[assistant message].content[output_text].text",
    } <= written.keys()
    assert max(len(file.read_text()) for file in written.values()) < 3000
    rerun = run.having("fail")[0]["rerun"].replace("codex-compat", shlex.join(COMMAND), 1)
    assert subprocess.run(["sh", "-c", rerun], cwd=tmp_path, capture_output=True).returncode == 1
    shutil.copytree(run.out / "contracts", tmp_path / "mended/contracts")
    assert len(verify(tmp_path / "mended", "-k", "REPLAY").having("pass")) == 2 * len(written)


def test_a_fault_late_in_a_long_conversation_is_found_and_its_length_kept(tmp_path):
    lines = [*made_up.long_rollout(105, 20, 5), *made_up.turn(999, 80_000), *made_up.turn(1000)]

    run = replay(tmp_path, saved(tmp_path, lines), planted.cuts_long_results)

    [contract] = contracts(run).values()
    assert '"x" * 5' in contract.read_text()
    assert len(contract.read_text()) < 2000


def test_it_goes_on_after_a_failed_request_and_honours_a_baseline(tmp_path):
    rollout = saved(tmp_path, [*made_up.long_rollout(1, 20, 1), *made_up.turn(2), *made_up.turn(3)])
    faults = planted.breaks_compactions, planted.drops_the_second_of_two_results

    run = replay(tmp_path, rollout, *faults)

    assert "input[function_call_output].output[text].text" in contracts(run), run.output
    assert any("replay.compact(" in file.read_text() for file in contracts(run).values())
    compat(tmp_path, "baseline", "out", "--out", "known.toml", "--reason", "Planted.")
    again = replay(tmp_path, rollout, *faults, options=["--baseline", "known.toml"])
    assert (again.status, list(again.out.glob("contracts/*.py"))) == (0, []), again.output


def test_nothing_private_comes_out(tmp_path, private):
    run = replay(tmp_path, private, planted.logs_all_and_masks_one_word)

    kept_out = {
        result["failures"][0]["place"]: result["message"]
        for result in run.having("fail")
        if not result["rerun"]
    }
    assert (run.status, leaks(run)) == (1, []), run.output
    assert kept_out.keys() == {
        "input[custom_tool_call_output].output[text].text",
        "input[local_shell_call].action.env.…",
    }
    assert "needs the rollout's own content" in kept_out["input[custom_tool_call_output].output[text].text"]
    assert "10, 11 of the rollout" in kept_out["input[custom_tool_call_output].output[text].text"]
    assert any("input_image" in log.read_text() for log in run.out.rglob("subject.log"))


def test_a_gateway_that_dies_quoting_the_user_is_not_quoted(tmp_path):
    rollout = saved(tmp_path, [made_up.meta(), made_up.said("user", SECRET)])

    run = replay(tmp_path, rollout, planted.dies_quoting_one_word)

    assert (run.status, leaks(run)) == (1, []), run.output
    assert [result["failures"][0]["code"] for result in run.having("fail")] == ["subject-crashed"]


def test_the_content_is_kept_only_when_asked(tmp_path):
    lines = made_up.of_every_kind(SECRET)

    run = replay(
        tmp_path,
        saved(tmp_path, [lines[0], made_up.said("user", "Go."), lines[7], lines[9]]),
        planted.logs_all_and_masks_one_word,
        options=["--keep-content"],
    )

    assert SECRET in contracts(run)["input[custom_tool_call_output].output[text].text"].read_text()
    assert leaks(run)


def test_a_file_that_is_refused_is_not_quoted(tmp_path):
    (tmp_path / "notes.txt").write_text(f"{SECRET}\n{SECRET}\n")

    run = replay(tmp_path, "notes.txt")

    assert (run.status, run.out.exists(), SECRET in run.output) == (2, False, False)
