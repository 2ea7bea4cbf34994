"""Making the mirror and the native thread agree again, after a turn or a compaction whose end was not heard."""

from collections import Counter

from codex_compat_reference.host.connection import Connection
from codex_compat_reference.host.errors import Refused
from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.recorder import Recorder
from codex_compat_reference.host.records import Entry, Json, OpenTurn


def end_open_compaction(mirror: Mirror) -> None:
    """For a conversation that an earlier run of the host has left."""
    recorded = [entry.text for entry in mirror.history() if entry.kind == "native compaction"]
    if recorded[-1:] == ["started"]:
        mirror.append(Entry("native compaction", "failed"))


async def catch_up(connection: Connection, mirror: Mirror, recorder: Recorder, turn: OpenTurn) -> None:
    """The mirror gets what the thread kept of the turn. A thread that may know less, or learn more, is left."""
    items = await _items_of(connection, turn)
    kept = [Entry("user", turn.request)] if items else []
    kept += [entry for item in items or () for entry in recorder.entries_of(item)]
    saved = Counter(_identity(entry) for entry in mirror.history() if entry.id > turn.after)
    spoken = {each for each in saved if each[0] in ("user", "assistant")}
    # A remote app-server outlives its connection, and may still be running the turn.
    trusted = items is not None and not connection.remote and spoken <= set(map(_identity, kept))
    with mirror.transaction():
        for entry in kept:
            saved[_identity(entry)] -= 1
            if saved[_identity(entry)] < 0:
                mirror.append(entry)
        if not trusted:
            mirror.unbind()
        mirror.update(open_turn=None)
    if mirror.binding is None:
        await connection.release(turn.thread)


async def _items_of(connection: Connection, turn: OpenTurn) -> list[Json] | None:
    """Empty if the prompt never reached the thread, and None if Codex cannot say."""
    try:
        page = await connection.request("thread/turns/list", threadId=turn.thread, limit=1, itemsView="full")
    except Refused:
        return None
    items: list[Json] = [item for last in page["data"] for item in last["items"]]
    # Codex may have been killed between saving the prompt and listing it.
    if page["data"] and not items:
        return None
    return items if any(item.get("clientId") == turn.message for item in items) else []


def _identity(entry: Entry) -> tuple[str, str]:
    return entry.kind, entry.call_id or entry.text
