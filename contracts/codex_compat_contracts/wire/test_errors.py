from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Reply,
    Scenario,
    Scripted,
    assert_knows,
    contract,
    expect,
    known_errors,
    premise,
    refuse,
    say,
)
from codex_compat_contracts.stories import assert_answered, first_turn, opening_turn
from codex_compat_contracts.wire.refusing import (
    assert_detail,
    assert_explained,
    assert_final,
    assert_kept,
    assert_meanings_kept,
    assert_read_as,
    attempt,
    failed_answer,
    failed_turn,
)

# Codex stops on these codes in `response.failed`, each with its own advice; on any other it retries.
FINAL_CODES = ("invalid_prompt", "cyber_policy", "context_length_exceeded")


def failing(code: str, message: str = "") -> Reply:
    return Reply().ended("failed", code=code, message=message)


@contract("WIRE.stream-errors-keep-their-meaning", protocol="responses", rules=["errors"])
async def test_stream_errors_keep_their_meaning(scenario: Scenario) -> None:
    """Each failure in a stream that Codex tells apart arrives in a form that Codex reads alike.

    Otherwise it retries what cannot work, or gives the user the wrong advice.
    """
    errors = [failing(known.name, "REASON-1") for known in known_errors() if known.in_stream]
    cut_short = say("ANSWER-1").ended("incomplete", code="max_output_tokens")
    await assert_meanings_kept(scenario, [cut_short, *errors, failing("slow_down"), failing("server_error")])


@contract("WIRE.refusals-keep-their-meaning", protocol="responses", rules=["errors"])
async def test_refusals_keep_their_meaning(scenario: Scenario) -> None:
    """Each refusal that Codex tells apart by its status, code or type arrives in a form that Codex reads alike."""
    forms = sorted((status, known.name, known.keys) for known in known_errors() for status in known.statuses)
    refusals = (
        refuse(
            status,
            name if "code" in keys else None,
            "REASON-1",
            type=name if "type" in keys else "invalid_request_error",
        )
        for status, name, keys in forms
    )
    await assert_meanings_kept(scenario, [refuse(400, "invalid_value", "REASON-1 é汉字"), *refusals])


@contract("WIRE.other-refusal-forms", protocol="responses", rules=["errors"])
async def test_other_refusal_forms(codex: Codex, gateway: Gateway) -> None:
    """A 400 is final and explained in its other forms too: a bare `detail`, or a frame with `status_code`."""
    refusal = refuse(400, "invalid_value", "REASON-1 is why.").in_form("detail", "status-code")

    turn = await failed_turn(codex, gateway, refusal)

    assert_final(turn)
    assert_explained(turn)


@contract("WIRE.overflow-is-recognised", protocol="responses", rules=["errors"])
async def test_overflow_is_recognised(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Codex recognises a context overflow, which makes it compact, and nobody retries the request."""
    thread = await codex.start_thread(via=gateway, retries=1)
    await first_turn(thread, official)
    # A shorter retry would succeed, and cost the user the history that Codex would have compacted.
    official.will(failing("context_length_exceeded"))

    turn = await thread.try_turn("ASK-2")

    attempts = [request for request in official.requests if "ASK-2" in request.context.markers]
    said = "An overflow was retried, where Codex should have been told."
    assert_kept(len(attempts) <= 1, "context_length_exceeded", said, sent="an overflow", arrived=turn.status)
    assert_read_as(turn, "context_length_exceeded")


@contract("WIRE.usage-limit-is-recognised", protocol="responses", rules=["errors"])
async def test_usage_limit_is_recognised(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises a used-up plan, and can tell the user when it resets."""
    limit = refuse(
        429, type="usage_limit_reached", plan_type="pro", resets_at=4102488000, resets_in_seconds=60
    )

    turn = await failed_turn(codex, gateway, limit)

    assert_read_as(turn, "usage_limit_reached")
    said = f"Codex could not tell when the limit resets.\n{turn.error:.400}"
    assert_detail(
        "2100" in turn.error,
        "error[usage_limit_reached].resets_at",
        said,
        sent=4102488000,
        arrived=turn.error,
    )


@contract("WIRE.quota-is-recognised", protocol="responses", rules=["errors"])
async def test_quota_is_recognised(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises an empty balance, and says so in place of retrying."""
    assert_read_as(await failed_turn(codex, gateway, failing("insufficient_quota")), "insufficient_quota")


@contract("WIRE.overload-is-recognised", protocol="responses", rules=["errors"])
async def test_overload_is_recognised(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises an overloaded model, and advises the user to try another."""
    assert_read_as(await failed_turn(codex, gateway, failing("server_is_overloaded")), "server_is_overloaded")


@contract("WIRE.failure-after-error-event", protocol="responses", rules=["errors"])
async def test_failure_after_error_event(codex: Codex, gateway: Gateway) -> None:
    """Codex recognises a failure that comes as an `error` event and then `response.failed`, as the backend sends it.

    Codex reads only the second, so a gateway that stops at the first leaves it to retry with no reason.
    """
    overflow = failing("context_length_exceeded").in_form("error-first")

    assert_read_as(await failed_turn(codex, gateway, overflow), "context_length_exceeded")


@contract("WIRE.bad-request-is-final", rules=["errors"])
async def test_bad_request_is_final(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """A 400 stops the turn at once and shows the provider's reason. As another status, Codex retries it."""
    turn = await failed_turn(codex, gateway, refuse(400, "invalid_value", "REASON-1 is why."))

    assert_final(turn)
    # A bridge may mend its request, since vendors differ in what they take.
    bodies = [request.body for request in official.requests]
    tries = max(map(bodies.count, bodies)) if official.bridged else len(bodies)
    said = "The gateway repeated a request that can never succeed."
    expect(tries == 1, "repeated", said, place="a refused request", sent=1, arrived=tries, severity="minor")
    if not official.bridged:
        assert_explained(turn)


@contract("WIRE.refusal-code-survives", protocol="responses", rules=["errors"])
async def test_refusal_code_survives(scripted: Scripted, gateway: Gateway) -> None:
    """The code of a 400 stays in `error.code`, where Codex looks for it to choose its advice."""
    answer = await failed_answer(scripted, gateway, refuse(400, "cyber_policy"))

    code = answer.error.get("code")
    said = f"The provider's error code was cyber_policy, but the client got {code!r}."
    assert_kept(code == "cyber_policy", "cyber_policy", said, sent="cyber_policy", arrived=code)


@contract("WIRE.failure-codes-survive", protocol="responses", rules=["errors"])
async def test_failure_codes_survive(scripted: Scripted, gateway: Gateway) -> None:
    """A failure in mid-stream arrives as `response.failed` with its code, which tells Codex to stop."""
    for code in FINAL_CODES:
        answer = await failed_answer(
            scripted, gateway, say("ANSWER-1").ended("failed", code=code, message="REASON-1")
        )

        seen = (answer.ending.get("type"), answer.error.get("code"))
        said = f"The provider failed with {code}, but the client got {seen}."
        assert_kept(seen == ("response.failed", code), code, said, sent=code, arrived=answer)
        reason, said = str(answer.error.get("message")), "The provider's reason did not reach the client."
        assert_detail("REASON-1" in reason, f"error[{code}].message", said, sent="REASON-1", arrived=reason)


@contract("WIRE.error-event-is-explained", protocol="responses", rules=["errors"])
async def test_error_event_is_explained(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """An `error` event in mid-stream reaches the client with its code, not as an unexplained end.

    Codex reads a socket's error frame but not the same event in SSE, so a bridge must send `response.failed`.
    """
    answer = await failed_answer(
        scripted, gateway, say("ANSWER-1").ended("error-event", code="invalid_prompt")
    )

    code, said = answer.error.get("code"), f"The error's code did not reach the client: {answer}"
    expect(
        code == "invalid_prompt", "lost", said, place="events[error]", sent="invalid_prompt", arrived=answer
    )
    if (official.requests[-1].transport, scripted.transport) == ("websocket", "http"):
        failed, said = (
            answer.ending.get("type") == "response.failed",
            "The error frame did not become response.failed.",
        )
        expect(failed, "lost", said, place="events[error]", sent="an error frame", arrived=answer)


async def assert_recovers(codex: Codex, gateway: Gateway, passing_fault: Reply) -> None:
    codex.allow_fallback()
    gateway.provider.will(passing_fault, say("ANSWER-1"))

    turn = await (await codex.start_thread(via=gateway, retries=2)).turn("ASK-1")

    assert_answered(turn, "ANSWER-1")
    first, last = gateway.provider.requests[0].context, gateway.provider.last_context
    for place, asked, again in (
        ("input", first.markers, last.markers),
        ("instructions", first.instructions, last.instructions),
        ("tools", first.tools, last.tools),
    ):
        said = f"The request that was tried again had other {place} than the first."
        expect(asked == again, "changed", said, place=place, sent=asked, arrived=again, severity="critical")


@contract("WIRE.server-error-is-retryable", rules=["errors"])
async def test_server_error_is_retryable(codex: Codex, gateway: Gateway) -> None:
    """After one 500 the turn still succeeds, whoever retries. As a 400, a passing fault would end it."""
    await assert_recovers(codex, gateway, refuse(500, "server_error", type="server_error"))


@contract("WIRE.passing-404-is-retryable", protocol="responses", rules=["errors"])
async def test_passing_404_is_retryable(codex: Codex, gateway: Gateway) -> None:
    """After one 404 that names no cause the turn still succeeds. Resting the only key for it stops all work."""
    await assert_recovers(codex, gateway, refuse(404, message="Not Found").in_form("detail"))


@contract("WIRE.outage-is-retryable", transports=["http"], rules=["errors"])
async def test_outage_is_retryable(scripted: Scripted, gateway: Gateway) -> None:
    """A 502, 503 or 504 never arrives as a 400, the one status on which Codex gives up at once."""
    for status in (502, 503, 504):
        answer = await attempt(scripted, gateway, refuse(status, type="server_error"))

        said = f"The provider's {status} arrived as a 400."
        assert_kept(answer.status != 400, status, said, sent=f"status {status}", arrived=answer)


@contract("WIRE.rate-limit-is-retryable", protocol="responses", rules=["errors"])
async def test_rate_limit_is_retryable(codex: Codex, gateway: Gateway) -> None:
    """After a short rate limit in the stream the turn still succeeds. As a bare 429, Codex would give up."""
    await assert_recovers(codex, gateway, failing("rate_limit_exceeded", "Please try again in 1ms."))


@contract("WIRE.retry-after-survives", transports=["http"], rules=["errors"])
async def test_retry_after_survives(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A 429 keeps its Retry-After header, unless the gateway waits and retries by itself.

    Codex waits and goes on where the header is present, and gives the turn up where it is not.
    """
    limit = refuse(429, "rate_limit_exceeded", type="requests").with_headers({"Retry-After": "1"})

    answer = await attempt(scripted, gateway, limit)

    retried = answer.completed and len(official.requests) > 1
    # A bridge may have begun its stream, in which Codex retries every failure that it does not know.
    in_stream = answer.ending.get("type") == "response.failed"
    retried |= (
        official.bridged and in_stream and all(it.name != answer.error.get("code") for it in known_errors())
    )
    said = "The provider's 429 arrived without its Retry-After."
    assert_kept(retried or "retry-after" in answer.headers, 429, said, sent="Retry-After: 1", arrived=answer)


@contract("WIRE.rejected-key-is-visible", rules=["errors"])
async def test_rejected_key_is_visible(scripted: Scripted, gateway: Gateway) -> None:
    """When the provider rejects the key, the client gets an error, and not an answer or an empty stream."""
    answer = await failed_answer(
        scripted, gateway, refuse(401, "invalid_api_key", "Incorrect API key provided.")
    )

    visible = answer.status >= 400 or answer.error
    expect(
        visible,
        "lost",
        f"The client got no error: {answer}",
        place="error",
        sent="status 401",
        arrived=answer,
    )


@contract("WIRE.turn-after-error", rules=["errors"])
async def test_turn_after_error(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """One refused turn does not end a thread: the next one works, with the history."""
    codex.allow_fallback()
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official)
    official.will(say("ANSWER-3", to="ASK-3"), refuse(400, "invalid_value").always())
    with premise():
        completed, said = (
            (await thread.try_turn("ASK-2")).completed,
            "The provider refused a turn, but it completed.",
        )
        expect(not completed, "broken-shown-complete", said, place="an error")

    assert_answered(await thread.turn("ASK-3"), "ANSWER-3")

    assert_knows(official, ["ASK-1", "ANSWER-1", "ASK-3"])
