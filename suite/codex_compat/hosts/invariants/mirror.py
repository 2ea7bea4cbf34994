"""The mirror holds each prompt and final answer once, in its own conversation, and changes only as a cut says."""

from collections import Counter
from collections.abc import Iterator

from codex_compat.hosts.driver import Entry
from codex_compat.hosts.messages import DROPPED
from codex_compat.hosts.record import Record, Turn, conversation_in
from codex_compat.hosts.steps import CUTS, SPOKEN, Step, markers_among, markers_of
from codex_compat.results.failures import Failure, Severity, failure
from codex_compat_upstream.reading import text_of

# A host may leave a heartbeat or a side question out of the mirror, or save it in words of its own.
MUST_BE_SAVED = ("turn", "isolated turn")


def check(record: Record, step: Step) -> Iterator[Failure]:
    if not (step.before and step.after) or any(it.kind in CUTS for it in step.beside):
        return
    before, after = step.before.entries, step.after.entries
    if step.kind in CUTS and (step.ok or record.cut_off(step.began, step.ended)):
        yield from _cut(step, before, after) if step.ok and not step.beside else ()
        return
    old = {entry.id for entry in before}
    new = [entry for entry in after if entry.id not in old]
    erased, foreign = record.strangers(step)
    if found := sorted(foreign & markers_among(new)):
        said = "The mirror holds a part of another conversation."
        yield failure("conversations-mixed", said, place="the mirror", arrived=" ".join(found))
    if found := sorted(erased & markers_among(conversation_in(new))):
        yield failure("erased-returns", "Erased turns came back into the mirror.", arrived=" ".join(found))
    yield from _additions(step, before, new)
    # A new generation may start an empty transcript.
    if step.setup.engine != "rotating":
        yield from _kept(step, before, after)
    if step.starts:
        turn = Turn(record, step)
        yield from _kinds(turn, new)
        if step.ok and turn.status == "completed":
            yield from _once(turn, new)
        if turn.requests and step.kind in MUST_BE_SAVED and step.setup.engine != "rotating":
            yield from _unsaved(turn, after)


def _wrong(
    place: str, said: str, entries: list[Entry], sent: str = "", severity: Severity | None = None
) -> Failure:
    return failure("mirror-wrong", said, place=place, sent=sent, arrived=_listed(entries), severity=severity)


def _listed(entries: list[Entry]) -> str:
    return " | ".join(f"{it.kind}: {' '.join(markers_of(it.text)) or it.text[:30]}" for it in entries)


def _spoken(entries: list[Entry]) -> list[tuple[str, str]]:
    return [(entry.kind, entry.text) for entry in entries if entry.kind in SPOKEN]


def _cut(step: Step, before: list[Entry], after: list[Entry]) -> Iterator[Failure]:
    seen = (
        it.entries
        for each in step.chat.steps
        for it in (each.before, each.after)
        if it and it.at < step.began
    )
    for entries in (before, *seen):
        if places := [index for index, entry in enumerate(entries) if entry.id == step.text]:
            wanted = entries[: places[0]] if step.kind == "rewind" else entries[: places[-1] + 1]
            # A switch may go on to the end of the branch.
            got = _spoken(after) if step.kind == "rewind" else _spoken(after)[: len(_spoken(wanted))]
            if got != _spoken(wanted):
                said = f"After a {step.kind} the mirror holds another history than the selected one."
                yield _wrong(f"a {step.kind}", said, after, _listed(wanted), "critical")
            return


def _kept(step: Step, before: list[Entry], after: list[Entry]) -> Iterator[Failure]:
    """A host may take back what it had saved of a turn that failed."""
    failed = {marker for it in step.chat.steps if not it.ok for marker in it.markers}
    remaining = iter((entry.kind, entry.text) for entry in after)
    for entry in conversation_in(before):
        if failed.isdisjoint(markers_of(entry.text)) and (entry.kind, entry.text) not in remaining:
            said = "Saved history was lost or rewritten, though nothing was cut."
            yield _wrong("saved history", said, after, _listed(before), "critical")
            return


def _additions(step: Step, before: list[Entry], new: list[Entry]) -> Iterator[Failure]:
    if step.kind in ("summary", "note") or step.beside:
        return
    calls = Counter((it.kind, it.call_id) for it in (*before, *new) if it.call_id)
    if any(calls[it.kind, it.call_id] > 1 for it in new):
        yield _wrong("a repeated tool call", "The mirror holds a tool's call or result twice.", new)
    if step.kind == "compaction" and markers_among(it for it in new if it.kind == "other") & markers_among(
        conversation_in(before)
    ):
        yield _wrong("what a native compaction kept", "The mirror lists what a native compaction kept.", new)
    if (
        any(it.kind == "summary" for it in new)
        and step.setup.engine == "default"
        and not step.setup.byte_guard
    ):
        said = "The mirror got a summary, though its byte guard is off and Codex's own is sealed."
        yield _wrong("what a native compaction kept", said, new)


def _once(turn: Turn, new: list[Entry]) -> Iterator[Failure]:
    prompts = [it for it in turn.events if it.item.get("type") == "userMessage"]
    answers = [str(it.item.get("text", "")) for it in turn.heard_answers]
    owed = [("assistant", "final answer", text, answers.count(text)) for text in answers if markers_of(text)]
    if not any(it.fate == DROPPED for it in prompts):
        owed.insert(0, ("user", "prompt", turn.step.text, 1))
    places = []
    for kind, name, text, times in owed:
        marker = markers_of(text)[0]
        holding = [entry for entry in new if entry.kind == kind and marker in markers_of(entry.text)]
        if turn.step.kind not in MUST_BE_SAVED:
            if len(holding) > times:
                yield _wrong(f"a repeated {name}", f"The mirror holds a {name} twice.", new, text)
        elif not holding:
            several = kind == "assistant" and text != answers[-1]
            place = "one of several final answers" if several else f"a missing {name}"
            yield _wrong(place, f"The mirror lacks a {name} of a completed turn.", new, text)
        elif sum(markers_of(it.text).count(marker) for it in holding) > times * markers_of(text).count(
            marker
        ):
            yield _wrong(f"a repeated {name}", f"The mirror holds a {name} twice.", new, text)
        elif text.strip() not in holding[0].text:
            yield _wrong(f"a changed {name}", f"The mirror holds a {name} in part, or changed.", new, text)
        elif kind == "user" and markers_among(holding) - set(turn.step.markers):
            yield _wrong(
                "a projection", "The mirror holds the projection as a part of the prompt.", new, text
            )
        else:
            places.append(new.index(holding[0]))
    if places != sorted(places):
        yield _wrong("the order", "The mirror holds a turn's prompt and answers out of order.", new)


def _kinds(turn: Turn, new: list[Entry]) -> Iterator[Failure]:
    if turn.commentary & markers_among(entry for entry in new if entry.kind == "assistant"):
        yield _wrong("commentary", "The mirror holds commentary as an answer.", new, severity="minor")
    owed = turn.step.ok and turn.step.kind in MUST_BE_SAVED
    for event in (it for it in turn.events if it.item.get("type") == "reasoning"):
        for thought in filter(None, map(text_of, event.item.get("summary") or ())):
            kinds = {entry.kind for entry in new if thought.strip() in entry.text}
            if kinds - {"thinking"} or (not kinds and owed and event.delivered):
                said = f"The mirror keeps the reasoning as {' and '.join(sorted(kinds)) or 'nothing'}."
                yield _wrong("reasoning", said, new, thought, None if kinds else "minor")


def _unsaved(turn: Turn, after: list[Entry]) -> Iterator[Failure]:
    """What the thread has and the mirror lacks is lost with the next rewind."""
    record, step = turn.record, turn.step
    unsaved = set(turn.requests[0].context.markers) & record.selected(step) - markers_among(after)
    for earlier in (
        it for it in record.turns(step.chat) if it.step in step.earlier and it.step.kind == "turn"
    ):
        if earlier.step.ok or any(it.fate == DROPPED for it in earlier.events):
            continue
        answers = {marker for answer in earlier.final_answers for marker in answer.markers}
        for name, markers in (("a prompt", set(earlier.step.markers)), ("an answer", answers)):
            if found := sorted(markers & unsaved):
                said = f"The model knows {name} of a turn that was cut short, and the mirror does not."
                place, sent = f"{name} that only the thread has", " ".join(found)
                yield failure("mirror-out-of-step", said, place=place, sent=sent, arrived=_listed(after))
