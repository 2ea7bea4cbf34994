"""A fresh thread gets the saved history, within the host's limit. What has to be left out is the oldest."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from codex_compat.hosts.driver import Entry
from codex_compat.hosts.record import Record, Turn, bytes_of, conversation_in, in_context
from codex_compat.hosts.steps import SPOKEN, SUMMARIES, Step, markers_among, markers_of
from codex_compat.results.failures import Failure, failure

# What a host is taken to have room for if its profile states no limit.
LEAST_CHARACTERS = 20_000
# A host spends some of its limit on labels and on words around the quotation, or adds them on top.
SURE_SHARE = 0.85
LABEL_CHARACTERS = 100
FRAME_CHARACTERS = 4000
# The specification does not say how many recent turns the bounded fallback keeps.
FALLBACK_SHARE = 0.25
TOOLS = ("tool call", "tool result")


def check(record: Record, step: Step) -> Iterator[Failure]:
    turn = Turn(record, step)
    if not (step.starts and turn.requests) or turn.history is None:
        return
    saved = in_context(turn.history)
    yield from _guard(turn, saved)
    if turn.opens_thread and step.limits.projects:
        projection = _Projection(turn, saved, frozenset(turn.requests[0].context.markers))
        yield from projection.losses()
        yield from projection.excess()
        if step.setup.engine == "bootstrap" and not projection.bounded:
            yield from projection.tools()


def _told(turn: Turn) -> bool:
    return bool(turn.step.outcome and re.search(turn.record.resend_notice, turn.step.outcome.text))


def _guard(turn: Turn, saved: list[Entry]) -> Iterator[Failure]:
    """A turn on a mirror that is still too large is a bounded one, of which the user is told."""
    step, size = turn.step, bytes_of(conversation_in(saved))
    # A rotating engine need not save a summary.
    guarded = step.setup.byte_guard and step.setup.engine != "rotating" and step.kind != "side question"
    if not (guarded and step.ok and size > step.limits.mirror_bytes) or step.beside or _told(turn):
        return
    sent, arrived = f"a limit of {step.limits.mirror_bytes} bytes", f"a mirror of {size} bytes"
    if step.setup.engine not in ("declining", "ineffective"):
        yield failure(
            "guard-skipped", "A turn ran on a mirror over its byte limit.", sent=sent, arrived=arrived
        )
    # Nobody is shown the outcome of a heartbeat.
    elif turn.record.profile.claims("bounded-fallback") and step.kind != "heartbeat":
        said = "A turn ran on a mirror that could not be compacted, and the user was not told."
        yield failure("notice-missing", said, place="the bounded fallback", sent=sent, arrived=arrived)


@dataclass(frozen=True)
class _Projection:
    turn: Turn
    saved: list[Entry]
    known: frozenset[str]

    @property
    def bounded(self) -> bool:
        """A host may count more bytes than the texts have."""
        step = self.turn.step
        return step.setup.byte_guard and bytes_of(self.saved) > step.limits.mirror_bytes * SURE_SHARE

    @property
    def _room(self) -> float:
        step = self.turn.step
        room = (self.turn.record.profile.projection_characters or LEAST_CHARACTERS) * SURE_SHARE
        return min(room, step.limits.mirror_bytes * FALLBACK_SHARE) if self.bounded else room

    def _size(self, entry: Entry) -> int:
        return LABEL_CHARACTERS + (bytes_of([entry]) if self.bounded else len(entry.text))

    def _has(self, entry: Entry) -> bool:
        """A long entry may be cut short."""
        found = [marker in self.known for marker in markers_of(entry.text)]
        return any(found) if found and self._size(entry) > self._room / 4 else all(found)

    def _fitting(self) -> list[Entry]:
        """The summaries, and then the newest whole turns, for which there is room."""
        kinds = (*SPOKEN, *TOOLS) if self.turn.step.setup.engine == "bootstrap" else SPOKEN
        summaries = [entry for entry in self.saved if entry.kind in SUMMARIES]
        used = sum(map(self._size, summaries))
        fitting, turn = summaries if used <= self._room / 2 else [], list[Entry]()
        for entry in (it for it in reversed(self.saved) if it.kind in kinds):
            if (used := used + self._size(entry)) > self._room:
                break
            turn.append(entry)
            if entry.kind == "user":
                fitting, turn = fitting + turn, []
        else:
            fitting += turn
        return [entry for entry in self.saved if entry in fitting]

    def _lost(self, entries: list[Entry], place: str, said: str) -> Iterator[Failure]:
        if lost := [it for entry in entries for it in markers_of(entry.text) if it not in self.known]:
            arrived = " ".join(self.turn.requests[0].context.markers)
            yield failure("context-lost", said, place=place, sent=" ".join(lost), arrived=arrived)

    def losses(self) -> Iterator[Failure]:
        steps = self.turn.step.chat.steps
        # A host may save what it showed of a failed turn, and not pass that on.
        whole = {it for step in steps if step.ok for it in step.markers}
        whole |= {
            it
            for turn in self.turn.record.turns(steps[0].chat)
            for m in turn.final_answers
            for it in m.markers
        }
        spoken = [it for it in self.saved if it.kind in SPOKEN and whole.intersection(markers_of(it.text))]
        missing = [entry for entry in self._fitting() if not self._has(entry)]
        said = "A fresh thread lacks {} for which there was room."
        summaries = [entry for entry in missing if entry.kind in SUMMARIES]
        yield from self._lost(summaries, "summaries, on a fresh thread", said.format("a saved summary"))
        turns = [entry for entry in missing if entry in spoken]
        yield from self._lost(turns, "turns, on a fresh thread", said.format("saved turns"))
        if not turns:
            yield from self._gaps(spoken)

    def _gaps(self, spoken: list[Entry]) -> Iterator[Failure]:
        counts = Counter(marker for entry in self.saved for marker in markers_of(entry.text))
        telling = [it for it in spoken if all(counts[marker] == 1 for marker in markers_of(it.text))]
        first = next((index for index, entry in enumerate(telling) if self._has(entry)), len(telling))
        skipped = [it for it in telling[first:] if not self._has(it) and self._size(it) <= self._room]
        said = "A fresh thread has older turns, but lacks newer ones."
        yield from self._lost(skipped, "newer turns, on a fresh thread", said)
        if self.bounded and _told(self.turn) and 0 < first < len(telling):
            (before, kept), notes = telling[first - 1 : first + 1], self._notes()
            if (before.kind, kept.kind) == SPOKEN and notes.isdisjoint(markers_of(kept.text)):
                said = "The bounded history begins with an answer whose prompt is left out."
                yield from self._lost([before], "half a turn, in the bounded fallback", said)

    def _notes(self) -> set[str]:
        return {
            marker for step in self.turn.step.chat.steps if step.kind == "note" for marker in step.markers
        }

    def excess(self) -> Iterator[Failure]:
        step, saved = self.turn.step, markers_among(self.saved)
        quoting = [it for it in self.turn.requests[0].context.entries if saved.intersection(it.markers)]
        texts = [entry.text.replace(step.text.strip(), "") for entry in quoting]
        limit, size = self.turn.record.profile.projection_characters, sum(map(len, texts))
        if limit and size > limit + FRAME_CHARACTERS:
            said = "A projection is larger than the limit that the profile states."
            sent, arrived = f"a limit of {limit} characters", f"{size} characters"
            yield failure("projection-wrong", said, place="its size", sent=sent, arrived=arrived)
        if (
            _told(self.turn)
            and self.bounded
            and len("".join(texts).encode()) > step.limits.mirror_bytes + FRAME_CHARACTERS
        ):
            said = "The bounded history is larger than the mirror's byte limit."
            yield failure("projection-wrong", said, place="the size of the bounded history")

    def tools(self) -> Iterator[Failure]:
        calls = [entry for entry in self.saved if entry.kind == "tool call"]
        # A plan is restored in its own right.
        elsewhere = markers_among(entry for entry in self.turn.history or () if entry.kind != "tool call")
        values = markers_among(calls) - elsewhere - set(self.turn.step.markers)
        if leaked := sorted(it for it in values & self.known if not it.startswith("PLAN-")):
            said = "The projection holds the value of a tool call's argument."
            yield failure("argument-projected", said, arrived=" ".join(leaked))
        fitting = [entry for entry in self._fitting() if entry.kind in TOOLS]
        results = [entry for entry in fitting if entry.kind == "tool result" and not self._has(entry)]
        yield from self._lost(
            results, "tool results, on a fresh thread", "The projection lacks a tool's result."
        )
        text = "\n".join(entry.text for entry in self.turn.requests[0].context.entries)
        if unnamed := [entry.call_id for entry in fitting if entry.call_id not in text]:
            said = "The projection lacks the tool call's id."
            yield failure("projection-wrong", said, place="a call's id", sent=unnamed[0])
