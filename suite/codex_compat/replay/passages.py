"""Which requests are sent with how much history.

Every request repeats the history, so a long conversation played whole costs the square of its size. Its start
is played whole. After that every answer still crosses the gateway, in short passages, and each history still
crosses whole at its longest: before a compaction, and at the end.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from codex_compat.clients.scripted import message
from codex_compat.replay.conversation import Conversation, Step
from codex_compat.replay.reading import is_question
from codex_compat_upstream.replies import Json

# The start is played whole up to this many requests, or this many bytes of history in all of them.
WHOLE_REQUESTS = 200
WHOLE_BYTES = 32 * 2**20
# The same for each later passage. It opens with the tools, the instructions and the last question, where they fit.
PASSAGE_REQUESTS = 8
PASSAGE_BYTES = 2 * 2**20
OPENING_BYTES = 128 * 2**10
_OPENING_STEPS = 12
# To judge an item costs about as much as to judge this many bytes.
_STEP_BYTES = 2000


def passages(whole: Conversation) -> list[Conversation]:
    steps, sizes = whole.steps, [step.size + _STEP_BYTES for step in whole.steps]
    start = _end_of_passage(steps, sizes, 0, 0, WHOLE_REQUESTS, WHOLE_BYTES)
    found, past = [steps[:start]], _Past()
    for index in range(start):
        past.take(steps[index], sizes[index])
    while start < len(steps):
        opening = past.opening()
        held = sum(step.size for step in opening)
        end = _end_of_passage(steps, sizes, start, held, PASSAGE_REQUESTS, PASSAGE_BYTES)
        found.append((*opening, *steps[start:end]))
        for index in range(start, end):
            if steps[index].name == "forget" and not steps[index].arguments:
                found += past.longest_request()
            past.take(steps[index], sizes[index])
            past.unsent |= steps[index].asks
        start = end
    found += past.longest_request()
    return [passage for each in found if (passage := replace(whole, steps=each)).requests]


def rest_of(passage: Conversation, played: int) -> Conversation:
    """What follows the first steps, whose answers are now only history."""
    earlier: list[Step] = []
    for step in passage.steps[:played]:
        earlier += (Step("add", (item,), step.line) for item in step.kept) if step.asks else [step]
    return replace(passage, steps=(*earlier, *passage.steps[played:]))


def _end_of_passage(
    steps: Sequence[Step], sizes: Sequence[int], start: int, held: int, requests: int, budget: int
) -> int:
    """It ends before a request, which the next passage then makes. It has at least one."""
    made = 0
    for index in range(start, len(steps)):
        step = steps[index]
        held = 0 if step.name == "forget" and not step.arguments else held + sizes[index]
        if step.asks:
            if made and (made == requests or budget < 0):
                return index
            made, budget = made + 1, budget - held
    return len(steps)


class _Past:
    """The history so far, as steps that make no request."""

    def __init__(self) -> None:
        self._fields: Json = {}
        self._history: list[tuple[Step, int]] = []
        self._question = Step("add", (message("user", "Go on."),))
        # The last request, with the length of the history that it had.
        self._request: tuple[Step, int] | None = None
        # Whether there has been a request since the last compaction that went out with less than its history.
        self.unsent = False

    def take(self, step: Step, size: int) -> None:
        if step.asks:
            self._request = step, len(self._history)
        if step.name == "configure":
            self._fields = self._fields | step.arguments[0]
        elif step.name == "forget":
            del self._history[max(0, len(self._history) - step.arguments[0]) if step.arguments else 0 :]
        for item in step.kept:
            self._history.append((Step("add", (item,), step.line), size))
            if is_question(item) and size < OPENING_BYTES:
                self._question = self._history[-1][0]

    def opening(self) -> tuple[Step, ...]:
        kept, room = [], OPENING_BYTES
        for step, size in self._history[:_OPENING_STEPS]:
            if step.arguments[0].get("role") == "developer" and size <= room:
                kept.append(step)
                room -= size
        question = {key: value for key, value in self._question.arguments[0].items() if key != "id"}
        return (*self._configured(), *kept, replace(self._question, arguments=(question,)))

    def longest_request(self) -> Iterator[tuple[Step, ...]]:
        if self.unsent and self._request:
            step, length = self._request
            yield (*self._configured(), *(added for added, _ in self._history[:length]), step)
        self.unsent = False

    def _configured(self) -> list[Step]:
        return [Step("configure", (self._fields,))] * bool(self._fields)
