import pytest

from tests.reference_gateway.codex_files import message


async def records(bench):
    listed = (await bench.control("trace")).json["records"]
    return [(await bench.control(f"trace/{entry['id']}")).json for entry in listed]


@pytest.mark.parametrize("transport", ["http", "websocket"])
async def test_a_record_holds_both_requests(bench, transport):
    seal = await bench.compact("ASK-1", message("assistant", "ANSWER-1"))
    await bench.control("trace", {"enabled": True})
    await bench.switch("relay")
    if transport == "http":
        await bench.ask("ASK-1", seal, "ASK-2")
    else:
        async with bench.socket() as socket:
            await bench.frame(socket, "ASK-1", seal, "ASK-2")
    (record,) = await records(bench)
    assert (record["provider"], record["transport"]) == ("relay", transport)
    assert seal in record["request"]["body"]["input"]
    assert record["upstream"]["body"] == bench.relay.last_request.body
    assert record["output"] == bench.relay.last_request.output


async def test_a_refused_request_is_attributed_to_no_provider(bench):
    await bench.restart(trace=True)
    await bench.switch("relay")
    await bench.ask({"type": "compaction", "encrypted_content": "gAAAA"})
    (record,) = await records(bench)
    assert (record["provider"], record["upstream"]) == (None, None)
    assert record["refusal"]["code"] == "compaction_unmatched"


async def test_records_are_guarded_redacted_and_bounded(bench):
    await bench.restart(trace=True, limits={"trace_records": 2, "trace_bytes": 20_000})
    for _ in range(3):
        await bench.ask(f"{bench.relay.key} my-own-token", headers={"Authorization": "Bearer my-own-token"})
    kept = await records(bench)
    assert [record["id"] for record in kept] == ["2", "3"]
    assert "my-own-token" not in str(kept) and bench.relay.key not in str(kept)
    assert (await bench.call("GET", "/control/trace/3")).status == 401
    for _ in range(2):
        await bench.ask("x" * 12_000)
    assert [record["id"] for record in await records(bench)] == ["5"]
