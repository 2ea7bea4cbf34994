from codex_compat.api import (
    Answer,
    Codex,
    Gateway,
    Provider,
    Reply,
    Scripted,
    Turn,
    assert_knows,
    contract,
    refuse,
    say,
)
from codex_compat_contracts.stories import assert_answered, first_turn
from codex_compat_contracts.wire.meaning import assert_intact

# Codex stops on these codes in `response.failed`, each with its own advice; on any other it retries.
FINAL_CODES = ("invalid_prompt", "cyber_policy", "context_length_exceeded")


def failing(code: str, message: str = "") -> Reply:
    return Reply().ended("failed", code=code, message=message)


async def failed_turn(codex: Codex, gateway: Gateway, reply: Reply) -> Turn:
    gateway.provider.will(reply.always())
    turn = await (await codex.start_thread(via=gateway, retries=1)).try_turn("ASK-1")
    assert gateway.provider.requests, f"The request never reached the provider: {turn.error}"
    assert not turn.completed, (
        "The provider answered with an error, but Codex was told that the turn succeeded."
    )
    return turn


async def failed_answer(scripted: Scripted, gateway: Gateway, reply: Reply) -> Answer:
    gateway.provider.clear_script()
    gateway.provider.will(reply.always())
    thread = await scripted.start_thread(via=gateway)
    answer = await thread.send(thread.request(thread.ask("ASK-1")))
    assert gateway.provider.requests, f"The request never reached the provider: {answer}"
    assert not answer.completed, (
        "The provider answered with an error, but the client got a complete response."
    )
    return answer


def assert_read_as(turn: Turn, kind: str) -> None:
    assert turn.error_kind == kind, (
        f"Codex read the error as '{turn.error_kind}', not '{kind}'.\n{turn.error:.400}"
    )


@contract("WIRE.overflow-is-recognised", rules=["errors"])
async def test_overflow_is_recognised(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Codex recognises a context overflow, which makes it compact, and nobody retries the request."""
    thread = await codex.start_thread(via=gateway, retries=1)
    await first_turn(thread, official)
    # A shorter retry would succeed, and cost the user the history that Codex would have compacted.
    official.will(failing("context_length_exceeded"))

    turn = await thread.try_turn("ASK-2")

    attempts = [request for request in official.requests if "ASK-2" in request.context.markers]
    assert len(attempts) <= 1, "An overflow was retried, where Codex should have been told."
    assert_read_as(turn, "contextWindowExceeded")


@contract("WIRE.usage-limit-is-recognised", rules=["errors"])
async def test_usage_limit_is_recognised(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises a used-up plan, and can tell the user when it resets."""
    limit = refuse(
        429, type="usage_limit_reached", plan_type="pro", resets_at=4102488000, resets_in_seconds=60
    )

    turn = await failed_turn(codex, gateway, limit)

    assert_read_as(turn, "usageLimitExceeded")
    assert "2100" in turn.error, f"Codex could not tell when the limit resets.\n{turn.error:.400}"


@contract("WIRE.quota-is-recognised", rules=["errors"])
async def test_quota_is_recognised(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises an empty balance, and says so in place of retrying."""
    assert_read_as(await failed_turn(codex, gateway, failing("insufficient_quota")), "usageLimitExceeded")


@contract("WIRE.overload-is-recognised", rules=["errors"])
async def test_overload_is_recognised(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises an overloaded model, and advises the user to try another."""
    codex.allow_fallback()
    assert_read_as(await failed_turn(codex, gateway, failing("server_is_overloaded")), "serverOverloaded")


@contract("WIRE.bad-request-is-final", rules=["errors"])
async def test_bad_request_is_final(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """A 400 stops the turn at once and shows the provider's reason. As another status, Codex retries it."""
    turn = await failed_turn(codex, gateway, refuse(400, "invalid_value", "REASON-1 is why."))

    assert not turn.retries, f"Codex took a final error for a passing one, and retried.\n{turn.error:.400}"
    assert len(official.requests) == 1, "The gateway repeated a request that can never succeed."
    assert "REASON-1" in turn.error, f"The provider's reason did not reach the user.\n{turn.error:.400}"


@contract("WIRE.refusal-code-survives", rules=["errors"])
async def test_refusal_code_survives(scripted: Scripted, gateway: Gateway) -> None:
    """The code of a 400 stays in `error.code`, where Codex looks for it to choose its advice."""
    answer = await failed_answer(scripted, gateway, refuse(400, "cyber_policy"))

    code = answer.error.get("code")
    assert code == "cyber_policy", f"The provider's error code was cyber_policy, but the client got {code!r}."


@contract("WIRE.failure-codes-survive", rules=["errors"])
async def test_failure_codes_survive(scripted: Scripted, gateway: Gateway) -> None:
    """A failure in mid-stream arrives as `response.failed` with its code, which tells Codex to stop."""
    for code in FINAL_CODES:
        answer = await failed_answer(
            scripted, gateway, say("ANSWER-1").ended("failed", code=code, message="REASON-1")
        )

        seen = (answer.ending.get("type"), answer.error.get("code"))
        assert seen == ("response.failed", code), (
            f"The provider failed with {code}, but the client got {seen}."
        )
        assert "REASON-1" in str(answer.error.get("message")), (
            "The provider's reason did not reach the client."
        )


@contract("WIRE.error-event-is-explained", rules=["errors"])
async def test_error_event_is_explained(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """An `error` event in mid-stream reaches the client with its code, not as an unexplained end.

    Codex reads a socket's error frame but not the same event in SSE, so a bridge must send `response.failed`.
    """
    answer = await failed_answer(
        scripted, gateway, say("ANSWER-1").ended("error-event", code="invalid_prompt")
    )

    assert answer.error.get("code") == "invalid_prompt", (
        f"The error's code did not reach the client: {answer}"
    )
    if (official.requests[-1].transport, scripted.transport) == ("websocket", "http"):
        assert answer.ending.get("type") == "response.failed", (
            "The error frame did not become response.failed."
        )


async def assert_recovers(codex: Codex, gateway: Gateway, passing_fault: Reply) -> None:
    codex.allow_fallback()
    gateway.provider.will(passing_fault, say("ANSWER-1"))

    turn = await (await codex.start_thread(via=gateway, retries=2)).turn("ASK-1")

    first = gateway.provider.requests[0]
    assert_answered(turn, "ANSWER-1")
    assert_intact({**first.body, "input": first.items}, gateway.provider.last_request)


@contract("WIRE.server-error-is-retryable", rules=["errors"])
async def test_server_error_is_retryable(codex: Codex, gateway: Gateway) -> None:
    """After one 500 the turn still succeeds, whoever retries. As a 400, a passing fault would end it."""
    await assert_recovers(codex, gateway, refuse(500, "server_error", type="server_error"))


@contract("WIRE.outage-is-retryable", transports=["http"], rules=["errors"])
async def test_outage_is_retryable(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A 502, 503 or 504 never arrives as a 400, the one status on which Codex gives up at once."""
    thread = await scripted.start_thread(via=gateway)
    for status in (502, 503, 504):
        official.will(refuse(status, type="server_error"))

        answer = await thread.send(thread.request(thread.ask("ASK-1")))

        assert official.requests, f"The request never reached the provider: {answer}"
        assert answer.status != 400, f"The provider's {status} arrived as a 400."


@contract("WIRE.rate-limit-is-retryable", rules=["errors"])
async def test_rate_limit_is_retryable(codex: Codex, gateway: Gateway) -> None:
    """After a short rate limit in the stream the turn still succeeds. As a bare 429, Codex would give up."""
    await assert_recovers(codex, gateway, failing("rate_limit_exceeded", "Please try again in 1ms."))


@contract("WIRE.retry-after-survives", transports=["http"], rules=["errors"])
async def test_retry_after_survives(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A 429 keeps its Retry-After header, unless the gateway waits and retries by itself.

    Codex waits and goes on where the header is present, and gives the turn up where it is not.
    """
    official.will(refuse(429, "rate_limit_exceeded", type="requests").with_headers({"Retry-After": "1"}))
    thread = await scripted.start_thread(via=gateway)

    answer = await thread.send(thread.request(thread.ask("ASK-1")))

    assert official.requests, f"The request never reached the provider: {answer}"
    retried = answer.completed and len(official.requests) > 1
    assert retried or "retry-after" in answer.headers, "The provider's 429 arrived without its Retry-After."


@contract("WIRE.rejected-key-is-visible", rules=["errors"])
async def test_rejected_key_is_visible(scripted: Scripted, gateway: Gateway) -> None:
    """When the provider rejects the key, the client gets an error, and not an answer or an empty stream."""
    answer = await failed_answer(
        scripted, gateway, refuse(401, "invalid_api_key", "Incorrect API key provided.")
    )

    assert answer.status >= 400 or answer.error, f"The client got no error: {answer}"


@contract("WIRE.turn-after-error", rules=["errors"])
async def test_turn_after_error(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """One refused turn does not end a thread: the next one works, with the history."""
    official.will(say("ANSWER-1"), say("ANSWER-3", to="ASK-3"), refuse(400, "invalid_value").always())
    thread = await codex.start_thread(via=gateway)
    await thread.turn("ASK-1")
    assert not (await thread.try_turn("ASK-2")).completed, "The provider refused a turn, but it completed."

    assert_answered(await thread.turn("ASK-3"), "ANSWER-3")

    assert_knows(official, ["ASK-1", "ANSWER-1", "ASK-3"])
