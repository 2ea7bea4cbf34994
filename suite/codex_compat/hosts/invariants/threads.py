"""Nothing overlaps a thread while the host has it compacted, and no subscription outlives its binding."""

from collections.abc import Iterator

from codex_compat.hosts.messages import CLOSED, COMPACT_START, Link, Message
from codex_compat.hosts.record import Record
from codex_compat.hosts.steps import CUTS, Step
from codex_compat.results.failures import Failure, failure

_RELEASES = ("thread/unsubscribe", "thread/archive", "thread/delete", "thread/closed")
_OVERLAPS = {
    (COMPACT_START, "turn/start"): "A turn started while the compaction was running.",
    (COMPACT_START, COMPACT_START): "A compaction started while another was running.",
    ("turn/start", COMPACT_START): "A compaction started while a turn was running, which Codex then drops.",
}
_NAMES = {COMPACT_START: "a compaction", "turn/start": "a turn"}


def check(record: Record, step: Step) -> Iterator[Failure]:
    yield from _overlaps(record, step.chat.threads)
    if step.outcome and step.chat.idle and step is max(step.chat.steps, key=lambda it: it.ended):
        yield from _subscriptions(record, step)


def _overlaps(record: Record, threads: set[str]) -> Iterator[Failure]:
    running: dict[tuple[Link, str], Message] = {}
    for message in (it for it in record.tap.messages if it.thread in threads):
        key = message.link, message.thread
        first = running.get(key)
        if message.method in _NAMES:
            if first and (said := _OVERLAPS.get((first.method, message.method))):
                yield failure(
                    "fence-broken", said, place=f"{_NAMES[message.method]} during {_NAMES[first.method]}"
                )
            if message.delivered:
                running[key] = message
        elif first and _ends(first, message):
            del running[key]


def _ends(request: Message, message: Message) -> bool:
    if message.method == "turn/interrupt reply":
        return "result" in message.body or "no active turn" in str(message.body.get("error"))
    refused = message.method == f"{request.method} reply" and "error" in message.body
    return refused or message.method == "turn/completed"


def subscribed(record: Record, until: float) -> dict[str, Message]:
    """The threads that the host follows, each with the reply that began it. To have asked to leave is enough."""
    held: dict[tuple[Link, str], Message] = {}
    for message in (it for it in record.tap.messages if it.at <= until):
        if message.subscribed and message.delivered:
            held.setdefault((message.link, message.subscribed), message)
        elif message.method in _RELEASES:
            held.pop((message.link, message.thread), None)
        elif message.method == CLOSED:
            held = {key: reply for key, reply in held.items() if key[0] is not message.link}
    return {thread: reply for (_, thread), reply in held.items()}


def _subscriptions(record: Record, step: Step) -> Iterator[Failure]:
    chat = step.chat
    # A cut must have released its thread by the time that it returns.
    held = subscribed(record, step.ended if step.kind in CUTS else record.tap.now())
    own = {thread: reply for thread, reply in held.items() if thread in chat.threads}
    turns = [it for it in chat.steps if it.starts and it.kind != "side question"]
    bound = {it.starts[-1].thread for it in turns[-1:] + [each for each in turns if each.kind == "turn"][-1:]}

    def leaked(place: str, said: str, threads: set[str]) -> Iterator[Failure]:
        if threads:
            yield failure(
                "subscription-leaked", said, place=place, arrived=f"still subscribed: {min(threads)}"
            )

    if step.kind in CUTS:
        # A switch to the branch that is selected already need not change anything.
        if step.ok and step.before and step.after and step.before.entries != step.after.entries:
            said = f"The {step.kind} returned with the old thread still subscribed."
            yield from leaked(f"a {step.kind}", said, bound & own.keys())
    elif step.kind == "compaction" and not step.beside:
        taken = {thread for thread, reply in own.items() if reply.at > step.began}
        yield from leaked("a cold compaction", "A cold compaction left its thread subscribed.", taken)
    elif step.starts and step.ok:
        asides = {
            it.thread for each in chat.steps if each.kind == "side question" for it in each.starts
        } - bound
        yield from leaked(
            "a side question", "The thread of a side question stays subscribed.", asides & own.keys()
        )
        said = "A thread that the conversation has left stays subscribed."
        yield from leaked("a replaced thread", said, own.keys() - bound - asides)
