"""Whatever a subject does in one scenario, that one gets its verdict and the next is still judged."""

from pathlib import Path

import pytest

from codex_compat.sandbox.process import LOG_BYTES, Log
from tests.running import verify

CONTRACTS = '''
from codex_compat.api import contract

@contract("OWN.first", transports=["http"])
async def test_first(client, gateway, relay):
    """The subject misbehaves here."""
    thread = await client.start_thread(via=gateway)
    await thread.turn("MISBEHAVE-1")
    await gateway.switch_to(relay)
    await thread.turn("ASK-1")

@contract("OWN.second", transports=["http"])
async def test_second(scripted, gateway):
    """This one must not suffer."""
    await (await scripted.start_thread(via=gateway)).turn("ASK-1")
'''


def run_with(habit, folder, client="scripted", deadline=15):
    (folder / "contracts").mkdir()
    (folder / "contracts/test_own.py").write_text(CONTRACTS)
    script = Path(__file__).with_name("unruly_gateway.py")
    (folder / "unruly.toml").write_text(f"""
        name = "unruly"
        command = ["${{python}}", "{script}", "${{port}}", "${{provider.url}}", "{habit}"]
        base_url = "http://127.0.0.1:${{port}}/v1"
        env.UPSTREAM_KEY = "${{provider.key}}"
        deadline_seconds = {deadline}
    """)
    run = verify(folder, "--target", "unruly.toml", "-k", f"OWN.first:{client} or OWN.second")
    first, second = (
        result
        for result in run.results
        if result["contract"].startswith("OWN") and result["verdict"] != "not-run"
    )
    assert second["verdict"] == "pass", run.output
    return run, first


@pytest.mark.parametrize(
    ("habit", "client", "cause"),
    [
        ("hang", "codex", "did not end within 3 s"),
        ("crash", "codex", "exited with status 7"),
        ("leave-children", "scripted", "exited with status 7"),
        ("stream-for-ever", "scripted", "kept sending"),
        ("stream-for-ever", "codex", "kept sending"),
        ("rest", "scripted", "429"),
    ],
)
def test_a_fault_fails_its_own_case_alone(tmp_path, habit, client, cause):
    run, first = run_with(habit, tmp_path, client, deadline=3 if habit == "hang" else 15)

    assert (run.status, first["verdict"]) == (1, "fail"), run.output
    assert cause in first["message"]
    assert "\x1b[2J" not in run.output
    assert sum(file.stat().st_size for file in run.out.rglob("*")) < 5 * 2**20


@pytest.mark.parametrize("habit", ["flood-log", "ignore-sigterm"])
def test_bad_manners_alone_fail_nothing(tmp_path, habit):
    run, first = run_with(habit, tmp_path)

    assert (run.status, first["verdict"]) == (0, "pass"), run.output


def test_a_flooded_log_is_not_kept_in_memory():
    log = Log()
    for _ in range(300):
        log.data_received(b"x" * 2**20)
    log.data_received(b"end")

    assert len(log.text()) == LOG_BYTES
    assert log.text().endswith("xend")
