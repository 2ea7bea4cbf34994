"""All that the invariants know of one case: the steps, the tap and the provider's journal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import orjson

from codex_compat.hosts.driver import Entry
from codex_compat.hosts.messages import CLOSED, DROPPED, Message
from codex_compat.hosts.steps import CUTS, SPOKEN, SUMMARIES, TURNS, Chat, Step, markers_among, markers_of
from codex_compat.hosts.tap import Tap
from codex_compat.profiles.model import Profile
from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in

# Any other item of a turn is the use of a tool.
_NO_TOOLS = ("userMessage", "agentMessage", "reasoning", "contextCompaction", "plan", "hookPrompt")


@dataclass
class Record:
    tap: Tap
    profile: Profile
    exchanges: Callable[[], list[Exchange]]
    resend_notice: str
    chats: list[Chat] = field(default_factory=list)
    # When the host was killed.
    crashes: list[float] = field(default_factory=list)

    def starts_of(self, step: Step) -> list[Message]:
        """Markers are what ties a step to its native thread. One that another conversation shares ties nothing."""
        if step.kind not in TURNS or not step.markers:
            return []
        others, marker = [chat for chat in self.chats if chat is not step.chat], step.markers[-1]
        taken = {thread for chat in others for thread in chat.threads}
        shared = any(
            marker in it.markers and it.began < step.ended and it.ended > step.began
            for chat in others
            for it in chat.steps
        )
        given = {
            start: markers_in(orjson.dumps(start.params.get("input")).decode())
            for start in self.tap.seen("turn/start", after=step.began)
            if start.at <= step.ended and start.thread not in taken
            if not shared or start.thread in step.chat.threads
        }
        # The request comes after any history that is quoted with it.
        last = [start for start, markers in given.items() if markers[-1:] == (marker,)]
        return last or [start for start, markers in given.items() if marker in markers]

    def reply_to(self, request: Message) -> Message | None:
        replies = self.tap.seen(f"{request.method} reply", after=request.at)
        asked = request.link, request.body.get("id")
        return next((reply for reply in replies if (reply.link, reply.body.get("id")) == asked), None)

    def crashed(self, start: float, end: float) -> bool:
        return any(start <= at <= end for at in self.crashes)

    def cut_off(self, start: float, end: float) -> bool:
        """The host may have missed something that Codex sent in this time."""
        missed = (it for it in self.tap.messages if it.method == CLOSED or not it.delivered)
        return self.crashed(start, end) or any(start <= it.at <= end for it in missed)

    def items(self, chat: Chat, *, after: float = 0) -> list[Message]:
        """Codex's reports of the items of this conversation, other than its echoes of a prompt."""
        threads, reports = chat.threads, self.tap.seen("item/started", "item/completed", after=after)
        return [it for it in reports if it.thread in threads and it.item.get("type") != "userMessage"]

    def said_in(self, chat: Chat) -> set[str]:
        """The markers of all its branches."""
        snapshots = filter(None, (it for step in chat.steps for it in (step.before, step.after)))
        answers = (it for it in self.items(chat) if it.item.get("type") == "agentMessage")
        return {
            *markers_among(entry for snapshot in snapshots for entry in snapshot.entries),
            *(marker for step in chat.steps for marker in step.markers),
            *(marker for answer in answers for marker in answer.markers),
        }

    def selected(self, step: Step) -> set[str]:
        """The markers that belong to the step's branch: what the last cut kept, and all that was said since."""
        chat, threads = step.chat, step.chat.threads
        cuts = (it for it in step.earlier if it.kind in CUTS and (it.ok or self.cut_off(it.began, it.ended)))
        cut = max(cuts, key=lambda it: it.ended, default=None)
        if cut and cut.after and not any(it.kind in CUTS for it in step.beside):
            kept, since = markers_among(cut.after.entries), cut.ended
            # A kept turn may have said more than the mirror holds.
            whole = [
                it for it in self.turns(chat) if it.step.ended < since and kept.issuperset(it.step.markers)
            ]
            said = (event for it in whole for event in it.events if event.item.get("type") == "agentMessage")
            kept |= {marker for event in said for marker in event.markers}
        else:
            kept, since = self.said_in(chat), 0
        steps = (it for it in chat.steps if it.began >= since or it is step or it.kind == "instructions")
        outputs = (it.said for it in self.exchanges() if it.thread in threads and it.at >= since)
        return {
            *kept,
            *(marker for it in steps for marker in it.markers),
            *(marker for it in self.items(chat, after=since) for marker in it.markers),
            # A compaction repeats whatever the thread held, erased or not.
            *(
                marker
                for said in outputs
                for it in said.entries
                if it.kind != "compaction"
                for marker in it.markers
            ),
        }

    def strangers(self, step: Step) -> tuple[set[str], set[str]]:
        """The markers that were erased from the step's conversation, and those of other conversations."""
        selected, own = self.selected(step), self.said_in(step.chat)
        others = {marker for chat in self.chats if chat is not step.chat for marker in self.said_in(chat)}
        return own - selected, others - own - selected

    def turns(self, chat: Chat) -> Iterator["Turn"]:
        return (Turn(self, step) for step in chat.steps if step.starts)

    def origin(self, thread: str) -> str:
        """The thread from which this one was forked, or else itself."""
        forks = (it for it in self.tap.seen("thread/fork reply") if it.subscribed == thread)
        return self.origin(fork.thread) if (fork := next(forks, None)) else thread


@dataclass(frozen=True)
class Turn:
    """A step that the host sent to Codex, as Codex and the model met its last attempt."""

    record: Record
    step: Step

    @property
    def thread(self) -> str:
        return self.step.starts[-1].thread

    @cached_property
    def events(self) -> list[Message]:
        reply = self.record.reply_to(start := self.step.starts[-1])
        seen = self.record.tap.seen("item/completed", "turn/completed", thread=self.thread, after=start.at)
        return [it for it in seen if reply and reply.turn and it.turn == reply.turn]

    @property
    def status(self) -> str:
        """Empty if Codex has not ended it."""
        ends = (object_in(it.params.get("turn")) for it in self.events if it.method == "turn/completed")
        return str(next(ends, {}).get("status", ""))

    @cached_property
    def final_answers(self) -> list[Message]:
        """A message without a phase is one unless the model went on to use a tool."""
        answers: list[Message] = []
        for event in (it for it in self.events if it.item):
            if event.item.get("type") not in _NO_TOOLS:
                answers = [it for it in answers if it.item.get("phase")]
            elif event.item["type"] == "agentMessage" and event.item.get("phase") != "commentary":
                answers.append(event)
        return answers

    @property
    def heard_answers(self) -> list[Message]:
        return [it for it in self.final_answers if it.fate != DROPPED]

    @property
    def commentary(self) -> set[str]:
        said = {marker for it in self.events if it.item.get("phase") == "commentary" for marker in it.markers}
        return said - {marker for it in self.final_answers for marker in it.markers}

    @cached_property
    def requests(self) -> list[Exchange]:
        """Those in which the model saw the prompt."""
        step = self.step
        return [
            it
            for it in self.record.exchanges()
            if it.purpose == "turn" and it.thread == self.thread and it.response_id
            if step.starts[-1].at <= it.at <= step.ended
            and not set(step.markers).isdisjoint(it.context.markers)
        ]

    @cached_property
    def history(self) -> list[Entry] | None:
        """What the mirror holds before this turn. None if that cannot be told."""
        step = self.step
        if step.after is None or any(it.kind in CUTS for it in step.beside):
            return None
        old = {entry.id for entry in step.before.entries} if step.before else set()
        own = {*step.markers, *(marker for it in self.final_answers for marker in it.markers)}
        for index, entry in enumerate(step.after.entries):
            if entry.id not in old and entry.kind in SPOKEN and own.intersection(markers_of(entry.text)):
                return step.after.entries[:index]
        return None if step.beside and not step.before else step.after.entries

    @cached_property
    def opening(self) -> "Turn":
        """The first turn that reached the model on this thread."""
        record, origin = self.record, self.record.origin(self.thread)
        alike = (it for it in record.turns(self.step.chat) if record.origin(it.thread) == origin)
        return next((it for it in alike if it.requests), self)

    @property
    def opens_thread(self) -> bool:
        started = (it.subscribed for it in self.record.tap.seen("thread/start reply"))
        return self.opening.step is self.step and self.thread in started


def in_context(history: list[Entry]) -> list[Entry]:
    """A summary stands for all that precedes it."""
    start = max((index for index, entry in enumerate(history) if entry.kind == "summary"), default=0)
    return history[start:]


def conversation_in(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.kind in (*SPOKEN, *SUMMARIES)]


def bytes_of(entries: list[Entry]) -> int:
    return sum(len(entry.text.encode(errors="replace")) for entry in entries)
