"""Each native compaction has one recorded start and end, and the host starts one only where it may."""

from collections.abc import Iterator

from codex_compat.hosts.messages import COMPACT_START, COMPACTION_ITEM, Message
from codex_compat.hosts.record import Record, bytes_of, in_context
from codex_compat.hosts.steps import CUTS, TURNS, Step
from codex_compat.results.failures import Failure, failure


def check(record: Record, step: Step) -> Iterator[Failure]:
    yield from _unasked(record, step)
    if step.kind == "compaction" and step.ok and step.chat.threads:
        yield from _success(record, step)
    if step.after and all(it.ended < step.after.asked_at or it.began > step.after.at for it in step.beside):
        yield from _ends(record, step, step.after.compactions)
        if step.before and step.kind not in CUTS and not any(it.kind in CUTS for it in step.beside):
            yield from _counts(record, step, step.before.compactions, step.after.compactions)


def _items(record: Record, step: Step, method: str, start: float, end: float) -> list[Message]:
    seen, threads = record.tap.seen(method, item=COMPACTION_ITEM, after=start), step.chat.threads
    return [it for it in seen if it.thread in threads and it.at <= end]


def _unasked(record: Record, step: Step) -> Iterator[Failure]:
    chat = step.chat
    for request in (it for it in record.tap.seen(COMPACT_START) if it.thread in chat.threads):
        begun = [it for it in chat.steps if it.began <= request.at]
        running = [it for it in begun if request.at <= it.ended]
        # A host may queue the user's request, and may synchronise after the turn has ended.
        if any(it.kind == "compaction" for it in (*running, *begun[-1:])):
            continue
        turn = next((it for it in reversed(begun) if it.kind in TURNS), None)
        if turn is None or not _may_have_compacted_mirror(turn):
            place, occasion = "with no request", "though nobody had asked for it"
        elif chat.purpose == "restricted":
            place, occasion = "for a restricted thread", "for a restricted thread"
        elif turn.kind == "isolated turn":
            place, occasion = "for a host-isolated turn", "for a host-isolated turn"
        else:
            continue
        yield failure("compaction-unasked", f"The host sent {COMPACT_START} {occasion}.", place=place)


def _may_have_compacted_mirror(step: Step) -> bool:
    if not (step.setup.byte_guard and step.before and step.after):
        return step.setup.byte_guard
    if step.setup.engine == "rotating":
        return bytes_of(in_context(step.before.entries)) > step.limits.mirror_bytes / 2
    before, after = (sum(it.kind == "summary" for it in each.entries) for each in (step.before, step.after))
    return after > before


def _success(record: Record, step: Step) -> Iterator[Failure]:
    """A conversation whose thread was given up has nothing native to compact."""
    asked = [it for it in record.tap.seen(COMPACT_START, after=step.began) if it.thread in step.chat.threads]
    if asked and not _items(record, step, "item/completed", step.began, step.ended):
        said = "The host reported success for a compaction that Codex did not complete."
        yield failure("failure-hidden", said, place="a compaction")


def _ends(record: Record, step: Step, recorded: list[str]) -> Iterator[Failure]:
    # After a crash, a host may leave it to the conversation's next turn.
    crash = max(record.crashes, default=0)
    due = not crash or any(it.ok and it.starts and it.began > crash for it in step.chat.steps)
    started, arrived = recorded.count("started"), ", ".join(recorded)
    if due and started > len(recorded) - started:
        said = "A compaction is recorded as started, with no end."
        yield failure("compaction-misrecorded", said, place="no end", arrived=arrived)


def _counts(record: Record, step: Step, before: list[str], after: list[str]) -> Iterator[Failure]:
    assert step.before and step.after
    start, end = step.before.at, step.after.asked_at
    if after[: len(before)] != before or record.crashed(start, end) or step.beside:
        return
    new = after[len(before) :]
    begun, ended = (_items(record, step, it, start, end) for it in ("item/started", "item/completed"))
    sent = ", ".join(["started"] * len(begun) + ["completed"] * len(ended))
    asked = any(it.thread in step.chat.threads for it in record.tap.seen(COMPACT_START, after=start))
    kind = "a requested" if asked else "an automatic"

    def wrong(place: str, said: str) -> Failure:
        return failure(
            "compaction-misrecorded", said, place=place, sent=sent, arrived=", ".join(new) or "nothing"
        )

    # A host may list its own compactions of the mirror too, and those of a turn that it caught up on.
    own = step.setup.byte_guard or any(not it.ok for it in step.earlier[-1:])
    if not own and (
        new.count("started") > len(begun)
        or len(new) - new.count("started") > len(begun) + len(ended) * (not begun)
    ):
        yield wrong("counted twice", "More compactions, or more ends, are recorded than took place.")
    elif not own and new.count("completed") > len(ended):
        yield wrong("a false end", "A compaction that Codex did not complete is recorded as completed.")
    # A side question may run on a fork, whose compaction the conversation never meets.
    elif step.kind != "side question" and not record.cut_off(start, end):
        if new.count("started") < len(begun):
            yield wrong(f"{kind} one is missing", f"The start of {kind} compaction is not recorded.")
        elif step.ok and new.count("completed") < len(ended):
            yield wrong("a false end", "A compaction that Codex completed is not recorded as completed.")
