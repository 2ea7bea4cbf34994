"""The stories of a live run. A real model follows no script, so they rest on labels that it cannot guess."""

import secrets
import time
from typing import Any

import orjson

from codex_compat.clients.base import Turn, Via
from codex_compat.clients.codex import CodexThread
from codex_compat.clients.codex_setup import PROVIDER_ID
from codex_compat.errors import Broken, HarnessError
from codex_compat.live.forwarded import holds_seal, input_text
from codex_compat.recording.sse import Json
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.provider import Provider

NO_TOOLS = {
    "sandbox_mode": "read-only",
    "web_search": "disabled",
    "features.shell_tool": False,
    "features.unified_exec": False,
}
GREETING = "This is an automated test. Use no tool. Reply with the one word: ready."
KEEP = "I will ask for both labels later, so keep them exactly. Use no tool. Reply with the one word: kept."
# "Recap" also makes a synthetic stand-in answer with the markers that it knows.
QUESTION = "Recap {what} that you gave earlier, exactly as written, and nothing else. Use no tool."
# Short, common words, which are about one token each.
FILLER = "the and for but not you all can her was one our out day get has him his how man new now".split()  # noqa: SIM905
LONG_PARTS = 20


class Live:
    """A scenario whose providers are real."""

    def __init__(self, scenario: Scenario, *, login: bool) -> None:
        self.codex, self.gateway, self.note = scenario.codex, scenario.gateway, scenario.note
        self.official, self.relay = scenario.providers
        self._login = login
        self._version = scenario.codex_version

    async def start_thread(self, via: Via, **config: Any) -> CodexThread:
        """Any login that Codex gets is synthetic. Under one it sends zstd, which not every gateway reads."""
        config, gateway = NO_TOOLS | config, via is self.gateway
        if self._login and gateway and self.gateway.claims("login"):
            return await self.codex.start_thread(via=via, config=config, subscription=True)
        if self._login:
            # Only the built-in provider sends it, and the subscription refuses newer models without it.
            config[f"model_providers.{PROVIDER_ID}.http_headers.version"] = self._version
        login = self._login and gateway and self.gateway.claims("zstd")
        return await self.codex.start_thread(via=via, config=config, login=login)

    def exchanges(self, since: float = 0) -> list[Exchange]:
        both = self.official.exchanges + self.relay.exchanges
        return sorted((it for it in both if it.at >= since), key=lambda it: it.at)

    def sent_to_relay(self, since: float) -> list[Exchange]:
        return [it for it in self.relay.exchanges if it.at >= since]

    def answered_by(self, question: str, since: float) -> str | None:
        """The provider that last completed a request which held the question."""
        answers = (
            it for it in reversed(self.exchanges(since)) if it.asks_model and it.outcome == "completed"
        )
        return next((it.provider for it in answers if question in input_text(it)), None)


async def check_accounts(live: Live) -> None:
    """With no gateway in the way, so that a wrong key or model is never blamed on it."""
    for provider in (live.official, live.relay):
        thread = await live.start_thread(provider)
        if not (turn := await thread.try_turn(GREETING)).completed:
            raise HarnessError(f"A turn on '{provider.name}' failed with no gateway in the way: {turn.error}")


async def switch_after_compaction(live: Live) -> None:
    build, release = _label("BUILD"), _label("RELEASE")
    await _turn_trace_on(live)
    thread = await live.start_thread(live.gateway)
    # Codex keeps user messages through a compaction, so the labels go in as the assistant's words.
    labels = f"The build label is {build}. The release label is {release}."
    await _inject(
        thread, ("user", "Give this work a build label and a release label."), ("assistant", labels)
    )
    await _answered_turn(live, live.official, thread, KEEP)
    await _check_trace(live, live.official, KEEP)
    compacting = time.monotonic()
    await thread.compact()
    if live.answered_by("", compacting) != live.official.name:
        raise Broken(
            "Codex reported a compaction, but the official provider did not make it.", code="wrong-provider"
        )

    switched = time.monotonic()
    await live.gateway.switch_to(live.relay)
    if not live.gateway.claims("hot-switch"):
        await _turn_trace_on(live)
    first = await _recall(live, thread, "the build label", build, "After the switch", switched)
    thread_id, reopened = thread.id, time.monotonic()
    await thread.resume()
    if thread.id != thread_id:
        raise HarnessError("Codex reopened another thread than the one that was compacted.")
    said_since = release in "".join(first.answers)
    await _recall(
        live, thread, "the release label", release, "After the reopen", reopened, said_since=said_since
    )


async def long_context(live: Live, words: int) -> None:
    await live.gateway.switch_to(live.relay)
    limits = {"model_context_window": 2 * words + 100_000, "model_auto_compact_token_limit": 10**9}
    thread = await live.start_thread(live.gateway, **limits)
    labels = {0: _label("FIRST"), LONG_PARTS // 2: _label("MIDDLE"), LONG_PARTS - 1: _label("LAST")}
    for part in range(LONG_PARTS):
        filler = " ".join(secrets.choice(FILLER) for _ in range(words // LONG_PARTS))
        label = f"A label is {labels[part]}.\n" if part in labels else ""
        await _inject(thread, ("assistant", label + filler))
    since = time.monotonic()
    turn = await _answered_turn(live, live.relay, thread, QUESTION.format(what="all three labels"))
    live.note("words sent", str(words))
    live.note("input tokens, as reported", str(turn.usage.get("inputTokens", "none")))
    if turn.compactions:
        raise HarnessError("Codex compacted the input first, as it is over the model's window. Send less.")
    if missing := [label for label in labels.values() if label not in "".join(turn.answers)]:
        sent = "".join(map(input_text, live.sent_to_relay(since)))
        who = "the relay got them" if all(label in sent for label in missing) else "the gateway left them out"
        raise Broken(
            f"The answer lacks {len(missing)} of the 3 labels in the long input; {who}.",
            code="history-lost",
            place="a long input",
        )


async def _recall(
    live: Live,
    thread: CodexThread,
    what: str,
    label: str,
    when: str,
    since: float,
    *,
    said_since: bool = False,
) -> Turn:
    """`said_since` means that an answer after the compaction has already put the label in clear."""
    question = QUESTION.format(what=what)
    turn = await _answered_turn(live, live.relay, thread, question)
    from_client = [call.body for call in live.gateway.calls if call.at >= since]
    to_relay = live.sent_to_relay(since)
    sealed = any(holds_seal(call.body) for call in live.gateway.calls)
    in_clear = max((orjson.dumps(body).decode().count(label) for body in from_client), default=0)
    restored = max(input_text(it).count(label) for it in to_relay) >= max(1, in_clear + sealed)
    sent_sealed = any(holds_seal(it.body) and it.outcome == "completed" for it in to_relay)
    live.note("compaction", "encrypted" if sealed else "a summary in clear, made by Codex")
    live.note("history reached the relay", "in clear" if restored else "sealed" if sent_sealed else "no")
    if sealed and in_clear and not said_since:
        raise HarnessError(f"{when}, Codex sent {what} in clear, so recalling it would prove nothing.")
    recalled = label in "".join(turn.answers)
    if recalled and (restored or sent_sealed or not said_since):
        await _check_trace(live, live.relay, question)
        return turn
    if restored:
        raise HarnessError(f"{when}, the relay got {what}, but its model did not say it. Run again.")
    if not sealed and not in_clear:
        raise HarnessError(f"{when}, Codex's own summary lacked {what}. Run again.")
    how = "got only the encrypted item, and its model did not know" if sent_sealed else "never got"
    raise Broken(
        f"{when}, the turn completed, but the relay {how} {what} from the compacted history.",
        code="history-lost",
        place=what,
    )


async def _answered_turn(live: Live, provider: Provider, thread: CodexThread, text: str) -> Turn:
    since = time.monotonic()
    turn = await thread.turn(text)
    if (answerer := live.answered_by(text, since)) != provider.name:
        by = f"'{answerer}'" if answerer else "neither provider"
        raise Broken(f"A turn for '{provider.name}' was answered by {by}.", code="wrong-provider")
    return turn


async def _turn_trace_on(live: Live) -> None:
    if live.gateway.claims("trace"):
        await live.gateway.trace.turn_on()
    live.note("trace", "on" if live.gateway.claims("trace") else "not claimed, so not checked")


async def _check_trace(live: Live, provider: Provider, question: str) -> None:
    """Call before the next turn, which repeats the question."""
    if not live.gateway.claims("trace"):
        return
    await live.gateway.trace.record_of(question)
    records = (record for record in await live.gateway.trace.records() if question in record.client_request)
    if (named := sorted({name for record in records for name in record.providers})) != [provider.name]:
        raise Broken(
            f"'{provider.name}' answered a turn, but Trace names {' and '.join(named) or 'nobody'}.",
            code="trace-wrong",
        )


async def _inject(thread: CodexThread, *messages: tuple[str, str]) -> None:
    kinds = {"user": "input_text", "assistant": "output_text"}
    items: list[Json] = [
        {"type": "message", "role": role, "content": [{"type": kinds[role], "text": text}]}
        for role, text in messages
    ]
    await thread.request("thread/inject_items", items=items)


def _label(word: str) -> str:
    return f"{word}-{secrets.randbelow(9 * 10**9) + 10**9}"
