"""Faults of the host that show only at a rule's edge: another position, size, ending or kind of text."""

import asyncio
import dataclasses
from contextlib import asynccontextmanager
from unittest.mock import patch

from msgspec.structs import replace

from codex_compat_reference.host.errors import Failure
from tests.mutants.insides import wrapping
from tests.mutants.model import host_mutant

PROJECTION = "projection-fits-its-limit"
THREADS = "threads-are-fenced-and-released"
QUOTE = wrapping("host.projection.quote")
SWITCH = wrapping("host.host.Host.switch_branch")
REWIND = wrapping("host.host.Host.rewind")
ENTRIES = wrapping("host.recorder.Recorder.entries_of")
BOUNDED = wrapping("host.projection.bounded_history")


@host_mutant(
    SWITCH, dict.fromkeys(("rewind-releases-thread", THREADS), "^subscription-leaked a branch switch:")
)
async def host_stays_subscribed_after_a_branch_switch(_, host, key, leaf):
    host._session(key).mirror.select(leaf)


@host_mutant(SWITCH, {"invalid-cut-keeps-thread": "^thread-replaced for a cut that failed:"})
def host_unbinds_for_an_invalid_branch_switch(switch, host, key, leaf):
    host._session(key).mirror.unbind()
    return switch(host, key, leaf)


@host_mutant(
    REWIND, {"rewind-during-turn-is-safe": "^hang the host's turn:"}, profile={"deadline_seconds": 5}
)
async def host_rewinds_under_a_running_turn(_, host, key, entry):
    mirror = host._session(key).mirror
    await host._select(mirror, max((it.id for it in mirror.history() if it.id < entry), default=None))


@host_mutant(
    wrapping("host.host.Host._select"),
    dict.fromkeys(("rewind-holds-at-each-position", "model-follows-mirror"), "^erased-returns :"),
)
async def host_unbinds_only_a_loaded_thread_for_a_cut(select, host, mirror, leaf):
    if any(mirror.binding and mirror.binding.thread in it.owned for it in host.client.connections.values()):
        return await select(host, mirror, leaf)
    return mirror.update(leaf=leaf)


@host_mutant(
    wrapping("host.threads.Threads.check_speed"),
    {"incognito-keeps-ultrafast-limit": "^limit-wrong in an inc"},
)
def host_lets_an_incognito_conversation_leave_ultrafast(check, threads, config):
    return check(threads, config) if config.token_limit else None


@host_mutant(
    wrapping("host.threads.Threads.standing_context"),
    {
        "incognito-follows-instructions": "^instructions-stale ",
        "repeated-completion-acts-once": "^plan-lost :",
    },
)
def host_has_codex_restate_nothing(*_):
    return {}


@host_mutant(
    wrapping("host.threads.Threads.resume"),
    {"settings-reach-model": "^instructions-stale after their removal:"},
)
def host_keeps_removed_instructions(resume, threads, config):
    threads._mirror.update(instructions="")
    return resume(threads, config)


@host_mutant(wrapping("host.native_turn.run_turn"), {"settings-reach-model": "^speed-wrong standard:"})
def host_leaves_the_tier_as_it_was_for_standard_speed(run_turn, *given, **options):
    return run_turn(*given, **{key: it for key, it in options.items() if it is not None})


@host_mutant(wrapping("host.records.size_of"), {"byte-guard-counts-bytes": "^guard-skipped :"})
def host_counts_characters_for_the_guard(_, entries):
    return sum(len(entry.text) for entry in entries)


@host_mutant(QUOTE, {"fresh-thread-gets-summary-and-turns": "^context-lost summaries, on a fresh thread:"})
def host_projects_a_summary_only_when_it_stands_alone(quote, entries, room, **options):
    return quote([it for it in entries if "summary" not in it.kind] or entries, room, **options)


@host_mutant(QUOTE, dict.fromkeys(("oversized-summary-is-cut", PROJECTION), "^projection-wrong its size:"))
def host_projects_five_times_its_limit(quote, entries, room, **options):
    return quote(entries, 5 * room, **options)


@host_mutant(QUOTE, {PROJECTION: "^context-lost turns, on a fresh thread:"})
def host_cuts_the_newest_history(quote, entries, room, **options):
    return quote(entries, 100 * room, **options)[:room]


@host_mutant(
    BOUNDED, {"fallback-keeps-summaries-and-last-turn": "^context-lost summaries, on a fresh thread:"}
)
def host_drops_summaries_in_the_fallback(bounded, entries, max_bytes):
    return bounded([it for it in entries if "summary" not in it.kind], max_bytes)


@host_mutant(
    wrapping("host.operations.Operation._projection"),
    {"fallback-keeps-summaries-and-last-turn": "^context-lost turns, on a fresh thread:"},
)
def host_lets_unquoted_output_use_up_the_fallback(project, operation, *, bounded):
    with patch("codex_compat_reference.host.operations.quotable", lambda entries, **_: entries):
        return project(operation, bounded=bounded)


@host_mutant(
    wrapping("host.projection.shape_of"), {"bootstrap-hides-argument-values": "^argument-projected :"}
)
def host_hides_only_flat_arguments(shape_of, value):
    return value if isinstance(value, list) else shape_of(value)


@host_mutant(
    wrapping("host.projection._line"), {"bootstrap-hides-argument-values": "^projection-wrong a tool's name:"}
)
def host_projects_no_name_for_the_shell(line, entry):
    return line(replace(entry, tool="") if entry.tool == "shell" else entry)


@host_mutant(ENTRIES, {"bootstrap-hides-argument-values": "^mirror-wrong a missing tool call:"})
def host_mirrors_no_patch(entries_of, recorder, item):
    return [] if item["type"] == "fileChange" else entries_of(recorder, item)


@host_mutant(ENTRIES, {"mirror-follows-thread": "^mirror-wrong commentary:"})
def host_mirrors_commentary_as_an_answer(entries_of, recorder, item):
    return entries_of(recorder, {**item, "phase": None})


@host_mutant(wrapping("host.native_turn._with_item"), {"reply-is-final-answer": "^reply-wrong commentary:"})
def host_replies_with_the_last_message(_, answers, item):
    return [item] if item["type"] == "agentMessage" else answers


@host_mutant(
    wrapping("host.native_compaction.NativeCompaction.run"),
    {"compactions-are-accounted-for": "^compaction-misrecorded a requested one is missing:"},
)
def host_records_no_explicit_compaction(run, compaction, cancelled):
    compaction._recorder._mirror = type(
        "Forgetful", (), {"append": staticmethod(lambda _: None), "key": "other"}
    )
    return run(compaction, cancelled)


@host_mutant(wrapping("host.threads.Threads.borrowed"), {THREADS: "^subscription-leaked a cold compaction:"})
@asynccontextmanager
async def host_stays_subscribed_after_a_failed_cold_compaction(borrowed, threads, thread):
    async with borrowed(threads, thread):
        try:
            yield
        except Failure:
            threads.connection.subscribed.discard(thread)
            raise


@host_mutant(
    wrapping("host.host.Host.compact"),
    {THREADS: "^fence-broken a compaction during a turn:"},
    profile={"deadline_seconds": 5},
)
def host_compacts_without_the_fence(compact, host, key):
    host._session(key).fence = asyncio.Lock()
    return compact(host, key)


@host_mutant(
    wrapping("host.native_compaction.NativeCompaction._stop"),
    {"terminal-event-releases-fence": "^fence-stuck :"},
)
def host_waits_for_the_reply_to_its_interrupt(stop, compaction, ending):
    return stop(compaction, asyncio.get_running_loop().create_future())


@host_mutant(ENTRIES, {"mirror-follows-thread": "^mirror-wrong a repeated final answer:"})
def host_mirrors_each_answer_twice(entries_of, recorder, item):
    return entries_of(recorder, item) * (1 + (item["type"] == "agentMessage"))


@host_mutant(
    wrapping("host.operations.Operation._synchronise"),
    {"overdue-sync-is-interrupted": "^hang no turn/interrupt:"},
    profile={"deadline_seconds": 5},
)
def host_gives_the_sync_no_timeout(synchronise, operation):
    return synchronise(
        dataclasses.replace(operation, settings=replace(operation.settings, compaction_seconds=3600))
    )
