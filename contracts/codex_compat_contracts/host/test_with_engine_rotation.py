import asyncio
from typing import get_args

from codex_compat.api import Provider, contract, expect
from codex_compat.hosts.api import COMPACT_START, BindingField, Conversation, Host
from codex_compat_contracts.host.stories import assert_remembers, begun, reached

ROTATION = ["byte-guard", "context-engine"]
USES_OF_A_THREAD = (COMPACT_START, "turn/start")


async def rotating(host: Host, official: Provider) -> tuple[Conversation, str, str]:
    """A conversation whose next turn will rotate it, with its thread and its present generation."""
    chat, thread = await begun(host, official)
    await chat.overfill()
    return chat, thread, await host.driver.generation(chat.key)


async def assert_rotated(host: Host, chat: Conversation, generation: str) -> None:
    reached(await host.driver.generation(chat.key) != generation, "The host did not rotate the conversation.")


@contract("HOST.rotation-keeps-thread", needs=ROTATION, rules=["rotation"])
async def test_rotation(host: Host, official: Provider) -> None:
    """After a rotation and a crash, a turn, a compaction and a side question each find the same thread."""
    await host.set_up(byte_guard=True, engine="rotating")
    conversations = [await rotating(host, official) for _ in range(3)]
    for method in USES_OF_A_THREAD:
        host.tap.drop(method)
    for chat, _, generation in conversations:
        since = host.tap.now()
        async with host.driver.frozen_binding(chat.key):
            stops = [
                host.meanwhile(chat.try_turn("ASK-2")),
                host.meanwhile(host.tap.wait_for(*USES_OF_A_THREAD, after=since)),
            ]
            await asyncio.wait(stops, return_when=asyncio.FIRST_COMPLETED)
        await assert_rotated(host, chat, generation)

    await host.crash_and_restart()

    since = host.tap.now()
    (chat, thread, _), (compacted, compacted_thread, _), (asked, asked_thread, _) = conversations
    expect(
        await chat.turn("ASK-3") == thread,
        "thread-replaced",
        "The turn after the rotation ran on another thread.",
        place="after a rotation",
    )
    assert_remembers(official, ["ANSWER-1"])
    await compacted.compact("user")
    expect(
        host.tap.seen(COMPACT_START, thread=compacted_thread, after=since),
        "thread-replaced",
        "Another thread was compacted.",
        place="after a rotation",
    )
    await asked.side_question("ASK-4")
    expect(
        host.tap.seen("thread/fork", "turn/start", thread=asked_thread, after=since),
        "thread-replaced",
        "The side question did not start from the conversation's thread.",
        place="after a rotation",
    )
    assert_remembers(official, ["ANSWER-1"])


@contract("HOST.rotation-adopts-only-predecessor", needs=[*ROTATION, "inspection"], rules=["rotation"])
async def test_adoption(host: Host, official: Provider) -> None:
    """A new generation adopts only its predecessor's thread, and only if the usual checks still hold."""
    await host.set_up(byte_guard=True, engine="rotating")
    chat, thread, generation = await rotating(host, official)
    expect(
        await chat.turn("ASK-2") == thread,
        "thread-replaced",
        "The predecessor's thread was not adopted.",
        place="after a rotation",
    )
    await assert_rotated(host, chat, generation)
    await chat.overfill()
    said = "The thread was not adopted in a second rotation."
    expect(await chat.turn("ASK-3") == thread, "thread-replaced", said, place="after a rotation")
    await chat.rewind(erasing="ASK-3")
    said = "The thread was adopted again after a rewind."
    expect(await chat.turn("ASK-4") != thread, "thread-kept", said, place="after a cut")

    for field in get_args(BindingField):
        chat, thread, generation = await rotating(host, official)
        await host.driver.spoil_binding(chat.key, field)
        since = host.tap.now()

        await chat.try_turn("ASK-2")

        await assert_rotated(host, chat, generation)
        expect(
            not host.tap.seen(*USES_OF_A_THREAD, thread=thread, after=since),
            "thread-kept",
            f"The host adopted a thread that was bound under another value of '{field}'.",
            place="one bound on other terms",
        )
