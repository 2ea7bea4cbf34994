"""The model knows what the mirror's selected history holds, in that order, and nothing of any other."""

from collections import Counter
from collections.abc import Iterator

from codex_compat.hosts.driver import Entry
from codex_compat.hosts.record import Record, Turn, conversation_in, in_context
from codex_compat.hosts.steps import SPOKEN, SUMMARIES, TURNS, Step, markers_among, markers_of
from codex_compat.results.failures import Failure, failure
from codex_compat_upstream.conversation import Context


def check(record: Record, step: Step) -> Iterator[Failure]:
    turn = Turn(record, step)
    if not (step.starts and turn.requests):
        return
    erased, foreign = record.strangers(step)
    # The last request follows any compaction within the turn.
    for request in dict.fromkeys((turn.requests[0], turn.requests[-1])):
        known = request.context.markers
        if found := sorted(erased.intersection(known)):
            said = "The model was sent turns that a rewind or a branch switch had erased."
            yield failure("erased-returns", said, sent=f"erased: {' '.join(found)}", arrived=" ".join(known))
        if found := sorted(foreign.intersection(known)):
            said = "The model was sent a part of another conversation."
            yield failure(
                "conversations-mixed",
                said,
                place="the context",
                sent=" ".join(found),
                arrived=" ".join(known),
            )
        if turn.history is not None:
            yield from _losses(turn, request.context)
    if turn.history is not None:
        yield from _disorder(turn, turn.requests[0].context)
    if not any(step.text.strip() in entry.text for entry in turn.requests[0].context.of_kind("user")):
        said = "The model did not get the user's request as it was written."
        yield failure("request-changed", said, sent=step.text[:400])


def _losses(turn: Turn, context: Context) -> Iterator[Failure]:
    """What a fresh thread is owed is for the projection's invariant to say."""
    opening, history = turn.opening, turn.history or []
    if opening.history is None:
        return
    # A continued thread is owed what it began with and what was said on it, but no note or later summary.
    at_first = markers_among(conversation_in(opening.history)).intersection(
        opening.requests[0].context.markers
    )
    turns = [it for it in turn.record.turns(turn.step.chat) if it.step.began >= opening.step.began]
    answers = {marker for it in turns for answer in it.final_answers for marker in answer.markers}
    steps = [it for it in turn.step.earlier if it.kind in TURNS and it.began >= opening.step.began]
    prompts = {marker for it in steps if it.ok for marker in it.markers}
    unsent = {marker for it in steps if not it.ok for marker in it.markers} - prompts

    lost = [
        marker
        for entry in conversation_in(history)
        for marker in markers_of(entry.text)
        if marker not in context.markers
    ]
    arrived = " ".join(context.markers)
    if owed := [marker for marker in lost if marker in at_first | answers | prompts]:
        said = "A continued thread lacks turns that the mirror holds."
        yield failure("context-lost", said, place="a continued thread", sent=" ".join(owed), arrived=arrived)
    if owed := [marker for marker in lost if marker in unsent]:
        yield failure(
            "mirror-out-of-step",
            "The mirror holds the prompt of a failed turn, which the model gets only once the thread is replaced.",
            place="a prompt that only the mirror has",
            severity="minor",
            sent=" ".join(owed),
            arrived=arrived,
        )


def _disorder(turn: Turn, context: Context) -> Iterator[Failure]:
    """Codex keeps the user's messages beside a compaction that repeats them, and so may a summary."""
    history = turn.history or []
    summarised = markers_among(entry for entry in history if entry.kind not in SPOKEN)
    saved = [marker for marker in _in_order(in_context(history)) if marker not in summarised]
    saved += [marker for marker in turn.step.markers if marker not in summarised]
    retried = {
        marker for it in turn.step.chat.steps if len(it.starts) > 1 or not it.ok for marker in it.markers
    }
    once = {
        marker for marker, count in Counter([*_in_order(history), *turn.step.markers]).items() if count == 1
    }
    single = once.intersection(saved) - retried
    plain = (entry for entry in context.entries if entry.kind in ("instructions", *SPOKEN))
    seen = [marker for entry in plain for marker in entry.markers if marker in single]
    sent, arrived = " ".join(marker for marker in saved if marker in seen), " ".join(seen)
    if len(set(seen)) < len(seen):
        said = "The model was sent turns twice that the mirror holds once."
        yield failure("context-disordered", said, place="twice", severity="major", sent=sent, arrived=arrived)
    elif sent != arrived:
        said = "The model was sent the turns in another order than the mirror's."
        yield failure("context-disordered", said, place="out of order", sent=sent, arrived=arrived)


def _in_order(entries: list[Entry]) -> list[str]:
    return [
        it
        for entry in conversation_in(entries)
        if entry.kind not in SUMMARIES
        for it in markers_of(entry.text)
    ]
