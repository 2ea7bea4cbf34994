from codex_compat.api import Codex, Gateway, Provider, Scenario, Scripted, contract
from codex_compat_contracts.restore_stories import continue_on_relay, native_thread


@contract("TR05.trace-shows-both", needs=["restore", "trace"])
async def test_trace_shows_both(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """Trace keeps the client's request with its seal, and apart from it the restored one that the relay got."""
    await gateway.trace.turn_on()
    thread = await native_thread(scenario)
    seal = official.requests[-1].output[0]["encrypted_content"]

    await continue_on_relay(scenario, thread)

    record = await gateway.trace.record_of("ASK-2")
    assert record.providers == ("relay",), f"The relay answered, but Trace names {list(record.providers)}."
    # On a WebSocket, Codex may send the history in a warm-up, and the question in the next frame.
    sealed = [record for record in await gateway.trace.records() if seal in record.client_request]
    assert sealed, "No record of a client's request keeps the encrypted item."
    for record in sealed:
        assert "ANSWER-1" not in record.client_request, "The client's request is shown with restored content."
        assert seal not in record.upstream_request, (
            "The upstream request is shown with a seal that it did not have."
        )
        assert "TOOL-1" in record.upstream_request and "ANSWER-1" in record.upstream_request, (
            "The upstream request is shown without the restored content."
        )


@contract("TR05.trace-hides-credentials", needs=["trace"])
async def test_trace_hides_credentials(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """No record holds a provider's key or the client's, since users attach traces to bug reports."""
    await gateway.trace.turn_on()
    thread = await scripted.start_thread(via=gateway)

    await thread.turn("ASK-1")

    record = await gateway.trace.record_of("ASK-1")
    shown = gateway.credentials_in(record.whole)
    assert not shown, f"Trace shows the {' and the '.join(shown)}."
