"""Faults of the host around an ordinary turn: ownership, speeds, the byte guard and its fallback."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.records import Entry
from tests.mutants.insides import replacing, wrapping
from tests.mutants.model import host_mutant

TURN = wrapping("host.operations.Operation.turn")
SYNC = wrapping("host.operations.Operation._synchronise")
TOKEN_LIMIT = wrapping("host.thread_config.token_limit")
HEARTBEAT = wrapping("host.host.Host.heartbeat")
UNBOUNDED = {"fallback-bounds-native-thread": "^projection-wrong the size of the bounded history:"}


def guarded_by(check, operation):
    return replace(operation, guard=SimpleNamespace(check=check))


async def always_fits(*_):
    return "fits"


@host_mutant(
    TURN,
    {
        "codex-owns-token-pressure": "^compaction-unasked with no request:",
        "no-unrequested-compaction": "^compaction-unasked with no request:",
    },
)
async def host_compacts_after_every_turn(turn, operation, request, **options):
    reply = await turn(operation, request, **options)
    await operation.compact()
    return reply


@host_mutant(
    wrapping("host.threads.Threads.resume"), {"ultrafast-caps-compaction": "^limit-wrong at Ultrafast:"}
)
def host_sets_the_cap_on_a_subscribed_thread(resume, threads, config):
    binding, owned = threads.bound(), threads.connection.owned
    if binding and owned.get(binding.thread) != config and not threads._mirror.conversation.incognito:
        threads.connection.subscribed.discard(binding.thread)
    return resume(threads, config)


@host_mutant(TOKEN_LIMIT, {"ultrafast-keeps-lower-limit": "^limit-wrong at Ultrafast:"})
def host_raises_a_lower_limit_to_the_cap(token_limit, speed, configured):
    return token_limit(speed, None)


@host_mutant(
    TOKEN_LIMIT,
    {
        "other-speeds-keep-limit": "^limit-wrong at another speed:",
        "leaving-ultrafast-restores-limit": "^limit-wrong at another speed:",
        "incognito-allows-same-limit": "^operation-failed turn:",
    },
)
def host_caps_fast_speed_too(token_limit, speed, configured):
    return token_limit("ultrafast" if speed == "fast" else speed, configured)


@host_mutant(
    wrapping("host.threads.Threads.check_speed"),
    {"incognito-refuses-other-limit": "^limit-wrong in an incognito conversation:"},
)
def host_sends_an_incognito_turn_under_the_wrong_limit(*_):
    pass


@host_mutant(TURN, {"byte-guard-precedes-turn": "^guard-skipped :"})
async def host_guards_the_mirror_only_after_the_turn(turn, operation, request, **options):
    reply = await turn(guarded_by(always_fits, operation), request, **options)
    await operation.guard.check(operation.settings, operation._engine, operation._ask_model)
    return reply


@host_mutant(TURN, {"byte-guard-precedes-heartbeat": "^guard-skipped :"})
def host_skips_the_guard_for_heartbeats(turn, operation, request, **options):
    return turn(
        guarded_by(always_fits, operation) if options.get("heartbeat") else operation, request, **options
    )


@host_mutant(HEARTBEAT, {"mirror-follows-thread": "^mirror-wrong a repeated prompt:"})
def host_mirrors_a_heartbeat_twice(heartbeat, host, key, text):
    host._session(key).mirror.append(Entry("user", text))
    return heartbeat(host, key, text)


@host_mutant(HEARTBEAT, {"settings-reach-model": "^limit-wrong at Ultrafast:"})
async def host_sets_no_cap_for_a_heartbeat(heartbeat, host, key, text):
    with patch("codex_compat_reference.host.threads.token_limit", lambda *_: None):
        return await heartbeat(host, key, text)


@host_mutant(SYNC, {"host-compaction-keeps-thread": "^thread-replaced when the mirror is compacted:"})
async def host_replaces_the_thread_when_it_compacts_the_mirror(synchronise, operation):
    await synchronise(operation)
    operation.mirror.unbind()


@host_mutant(TURN, {"sync-follows-commit": "^guard-wrong the sync precedes the commit:"})
async def host_syncs_before_it_commits(turn, operation, request, **options):
    await operation._synchronise()
    return await turn(operation, request, **options)


@host_mutant(
    TURN,
    {
        "no-sync-when-restricted": "^compaction-unasked for a restricted thread:",
        "no-sync-when-isolated": "^compaction-unasked for a host-isolated turn:",
    },
)
def host_syncs_whatever_the_permissions(turn, operation, request, **options):
    async def check_and_sync(*given):
        if (size := await operation.guard.check(*given)) != "compacted":
            return size
        with suppress(Failure):
            await operation.compact()
        return "fits"

    return turn(guarded_by(check_and_sync, operation), request, **options)


@host_mutant(SYNC, {"failed-sync-undoes-nothing": "^guard-wrong a failed sync undoes it:"})
async def host_rolls_back_after_a_failed_sync(_, operation):
    try:
        await operation.compact()
    except Failure:
        operation.mirror.update(leaf=operation.mirror.history()[-2].id)


@host_mutant(
    wrapping("host.projection.whole_turns"),
    {"fallback-runs-on-whole-turns": "^context-lost half a turn, in the bounded fallback:"},
)
def host_bounds_history_in_the_middle_of_a_turn(whole_turns, entries, max_bytes):
    fitting = whole_turns([msgspec.structs.replace(entry, kind="user") for entry in entries], max_bytes)
    return entries[len(entries) - len(fitting) :]


@host_mutant(wrapping("host.threads.Threads.start"), UNBOUNDED)
async def host_keeps_the_native_thread_under_the_fallback(start, threads, config):
    return await threads.resume(config) or await start(threads, config)


@host_mutant(wrapping("host.byte_guard.ByteGuard.check"), UNBOUNDED)
async def host_sends_everything_on_a_suppressed_retry(check, guard, *given):
    if time.monotonic() >= guard._retry_at:
        return await check(guard, *given)
    guard._mirror.unbind()
    return "fits"


@replacing("host.byte_guard.log")
def logging_no_warning(log):
    log.setLevel(logging.ERROR)
    return log


@host_mutant(
    replacing("host.operations.RESEND_NOTICE"),
    {
        "fallback-tells-user": "^notice-missing the bounded fallback:",
        "failed-compaction-is-logged-not-counted": "^notice-missing the engine's refusal:",
    },
    also=[logging_no_warning],
)
def host_falls_back_in_silence(notice):
    return ""


@host_mutant(
    wrapping("host.projection.with_context"), {"fallback-changes-nothing-else": "^request-changed :"}
)
def host_cuts_the_request_under_the_fallback(with_context, quoted, request):
    return with_context(quoted, request[:5000])
