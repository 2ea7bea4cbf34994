"""What a gateway remembers of a provider's bad moment, and does to the thread's next request."""

from codex_compat.api import Gateway, Provider, Reply, Scripted, contract, expect, say
from codex_compat_contracts.stories import opening_turn
from codex_compat_contracts.wire.refusing import require_reached


@contract("WIRE.retry-is-answered-or-refused", protocol="responses", rules=["errors"])
async def test_retry_is_answered_or_refused(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """After an overload or a broken stream, the thread's retry gets its answer or an error, and not an empty 200.

    A gateway may rest the provider, if it says so.
    """
    for outage in (Reply().ended("failed", code="server_is_overloaded"), say("ANSWER-0").ended("cut")):
        thread = await scripted.start_thread(via=gateway)
        await opening_turn(thread, official)
        retry, earlier = thread.request(*thread.history, thread.ask("ASK-2")), len(official.requests)
        official.will(outage.always())
        failed = await thread.send(retry)
        require_reached(len(official.requests) > earlier, failed)
        await thread.disconnect()
        official.clear_script()
        official.will(say("ANSWER-2"))

        answer = await thread.send(retry)

        expect(
            answer.completed or answer.status >= 400 or answer.error,
            "request-failed",
            f"The provider had recovered, but the retry got neither an answer nor an error: {answer}",
            place="a retry after an outage",
        )
        await thread.disconnect()
        official.clear_script()
        if not answer.completed:
            await gateway.start_afresh()
