from codex_compat.api import Codex, Gateway, Provider, Scenario, Scripted, contract, expect, premise
from codex_compat_contracts.restore_stories import continue_on_relay, native_thread


@contract("TR05.trace-shows-both", needs=["restore", "trace"], rules=["R5", "T2"])
async def test_trace_shows_both(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """Trace keeps the client's request with its seal, and apart from it the restored one that the relay got."""
    await gateway.trace.turn_on()
    thread = await native_thread(scenario)
    seal = official.requests[-1].output[0]["encrypted_content"]

    with premise():
        await continue_on_relay(scenario, thread)

    record = await gateway.trace.record_of("ASK-2")
    expect(
        record.providers == ("relay",),
        "trace-wrong",
        f"The relay answered, but Trace names {list(record.providers)}.",
        place="the provider",
        sent="relay",
        arrived=list(record.providers),
    )
    # On a WebSocket, Codex may send the history in a warm-up, and the question in the next frame.
    sealed = [record for record in await gateway.trace.records() if seal in record.client_request]
    expect(
        sealed,
        "trace-wrong",
        "No record of a client's request keeps the encrypted item.",
        place="the client's request",
    )
    for record in sealed:
        expect(
            "ANSWER-1" not in record.client_request,
            "trace-wrong",
            "The client's request is shown with restored content.",
            place="the client's request",
        )
        expect(
            seal not in record.upstream_request,
            "trace-wrong",
            "The upstream request is shown with a seal that it did not have.",
            place="the upstream request",
        )
        expect(
            "TOOL-1" in record.upstream_request and "ANSWER-1" in record.upstream_request,
            "trace-wrong",
            "The upstream request is shown without the restored content.",
            place="the upstream request",
        )


@contract("TR05.trace-hides-credentials", needs=["trace"], rules=["T2"])
async def test_trace_hides_credentials(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """No record holds a provider's key or the client's, since users attach traces to bug reports."""
    await gateway.trace.turn_on()
    thread = await scripted.start_thread(via=gateway)
    with premise():
        await thread.turn("ASK-1")
        record = await gateway.trace.record_of("ASK-1")

    shown = gateway.credentials_in(record.whole)
    expect(
        not shown,
        "credential-leaked",
        f"Trace shows the {' and the '.join(shown)}.",
        place="in Trace",
        arrived=", ".join(shown),
    )
