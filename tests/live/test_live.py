import asyncio
import json
import os
import signal

import pytest

from codex_compat_upstream.replies import Gate, refuse, run_tool, say
from tests.live.faults import drops_the_labels_of_a_compacted_thread, forgets_the_label_after_the_reopen
from tests.mutants.faults.trace import attributes_every_record_to_the_first_provider
from tests.mutants.profiles import write_profile
from tests.running import COMMAND, compat


def faulty_gateway(folder, mutant):
    return "--target", write_profile(folder / "mutant.toml", [mutant])


async def test_the_procedure_passes_under_a_login_and_stays_level_p(stand_ins, tmp_path):
    tokens = {
        "access_token": stand_ins.official.key,
        "refresh_token": "never-used",
        "account_id": "acct-mine",
    }
    login = tmp_path / "auth.json"
    login.write_text(saved := json.dumps({"tokens": tokens}))

    run = await stand_ins.live("--yes", "--long-context", "5000", official=("--official-login", login))

    assert run.status == 0, run.output
    assert [(it["transport"], it["verdict"], it["level"]) for it in run.results] == [
        ("http", "pass", "P"),
        ("websocket", "pass", "P"),
        ("http", "pass", "P"),
    ]
    assert "no real-environment evidence" in run.output
    official, relay = stand_ins.official.exchanges, stand_ins.relay.exchanges
    assert [it.transport for it in official if it.purpose == "compaction"] == ["http", "websocket"]
    assert {it.headers.get("chatgpt-account-id") for it in official} == {"acct-mine"}
    assert {it.headers.get("chatgpt-account-id") for it in relay} == {None}
    assert {it.headers.get("version") for it in official if it.asks_model} == {run.report["codex_version"]}
    assert max(it.size for it in relay) > 5000 * 4
    user_words = [it.context.of_kind("user") for it in official + relay]
    assert not any(entry.markers for entries in user_words for entry in entries)
    assert login.read_text() == saved
    assert "never-used" not in str([(dict(it.headers), it.body) for it in official + relay])
    for secret in (*tokens.values(), stand_ins.relay.key):
        assert secret not in run.output + stand_ins.written()

    assert compat(tmp_path, "record", "out", "--out", "record").status == 0
    record = json.loads((tmp_path / "record/record.json").read_text())
    assert {item["status"] for item in record["real_environment"]} == {"open"}
    assert record["features"] == []


async def test_nothing_is_sent_without_consent(stand_ins):
    run = await stand_ins.live()

    assert run.status == 2
    assert stand_ins.official.url in run.output and stand_ins.relay.url in run.output
    assert "Nothing was sent" in run.output
    assert stand_ins.official.exchanges == stand_ins.relay.exchanges == []


async def test_a_gateway_that_drops_compacted_history_fails(stand_ins, tmp_path):
    run = await stand_ins.live("--yes", *faulty_gateway(tmp_path, drops_the_labels_of_a_compacted_thread))

    assert run.status == 1, run.output
    assert [it["transport"] for it in run.having("fail")] == ["http", "websocket"]
    assert all(
        "After the switch" in it["message"] and "never got" in it["message"] for it in run.having("fail")
    )


@pytest.mark.parametrize("terse", [True, False], ids=["label-unsaid", "label-already-said"])
async def test_history_that_is_lost_only_after_the_reopen_fails(stand_ins, tmp_path, terse):
    stand_ins.relay.terse = terse
    run = await stand_ins.live(
        "--yes", "--transport", "http", *faulty_gateway(tmp_path, forgets_the_label_after_the_reopen)
    )

    assert ["After the reopen" in it["message"] for it in run.having("fail")] == [True], run.output


async def test_a_trace_that_names_the_wrong_provider_fails(stand_ins, tmp_path):
    target = faulty_gateway(tmp_path, attributes_every_record_to_the_first_provider)

    run = await stand_ins.live("--yes", "--transport", "http", *target)

    assert ["Trace names official" in it["message"] for it in run.having("fail")] == [True], run.output


async def test_a_plain_synthetic_upstream_serves_for_a_rehearsal(stand_ins):
    stand_ins.relay.terse = False

    run = await stand_ins.live("--yes")

    assert [it["verdict"] for it in run.results] == ["pass", "pass", "not-run"], run.output


async def test_a_refused_key_is_not_the_gateways_fault_and_is_not_shown(stand_ins):
    stand_ins.relay.will(refuse(401, message=f"Bad key {stand_ins.relay.key}"))

    run = await stand_ins.live("--yes")

    assert run.status == 2
    assert "no gateway in the way" in run.report["error"]
    assert {it["verdict"] for it in run.results} == {"not-run"}
    assert stand_ins.relay.key not in run.output + stand_ins.written()


async def test_a_rate_limit_leaves_the_case_unjudged(stand_ins):
    stand_ins.official.will(say("ready"), refuse(429, "rate_limit_exceeded").always())

    run = await stand_ins.live("--yes", "--transport", "http")

    assert run.status == 2
    assert "'official' could not serve the run" in run.having("error")[0]["message"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupted_run_says_what_did_not_run(stand_ins, tmp_path, stop):
    stand_ins.official.will(say("ready"), say("kept").held(gate := Gate()))
    process = await asyncio.create_subprocess_exec(
        *COMMAND, *stand_ins.arguments(), "--yes", cwd=tmp_path, env=os.environ | stand_ins.keys
    )
    async with asyncio.timeout(120):
        await gate.reached.wait()
        process.send_signal(stop)
        assert await process.wait() == 2

    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["interrupted"] and {it["verdict"] for it in report["results"]} == {"not-run"}


async def test_a_providers_tool_call_never_reaches_codex(stand_ins):
    stand_ins.official.will(say("ready"), run_tool(printing="TOOL-1").always())

    run = await stand_ins.live("--yes")

    assert ["called a tool" in it["message"] for it in run.having("error")] == [True, True], run.output
    assert not any(it.context.of_kind("tool result") for it in stand_ins.official.exchanges)
