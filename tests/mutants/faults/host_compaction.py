"""Faults of the host in a compaction that the user asks for, on a cold thread or a warm one."""

import asyncio
from contextlib import asynccontextmanager, suppress

from codex_compat_reference.host.errors import Disconnected, Failure
from tests.mutants.insides import wrapping
from tests.mutants.model import host_mutant

COMPACTED = {"answer": "", "notice": "Compacted."}
RESUME = wrapping("host.threads.Threads.resume")
BORROW = wrapping("host.threads.Threads.borrowed")


@host_mutant(
    wrapping("host.host.Host.send"), {"explicit-compaction-is-native": "^compaction-skipped on request:"}
)
async def host_answers_the_compact_command_by_itself(send, host, key, text, isolated):
    return COMPACTED if text.strip() == "/compact" else await send(host, key, text, isolated)


@host_mutant(
    wrapping("host.native_compaction.NativeCompaction._follow"),
    {"compaction-needs-its-completion": "^failure-hidden a compaction:"},
)
def host_takes_the_end_of_the_turn_for_a_completion(follow, compaction, events):
    record = compaction._recorder.record
    compaction._recorder.record = lambda event: record(event) or event["method"] == "turn/completed"
    return follow(compaction, events)


@host_mutant(
    wrapping("host.host.Host.compact"),
    {
        "failed-turn-fails-compaction": "^failure-hidden a compaction:",
        "closed-client-fails-compaction": "^failure-hidden a compaction:",
        "cancelling-fails-compaction": "^failure-hidden a compaction:",
    },
)
async def host_reports_every_compaction_as_done(compact, host, key):
    with suppress(Failure):
        await compact(host, key)
    return COMPACTED


@host_mutant(
    wrapping("host.connection.Connection.request"),
    {"timeout-interrupts-compaction": "^interrupt-wrong another turn:"},
)
def host_interrupts_the_wrong_turn(request, connection, method, **params):
    if method == "turn/interrupt":
        params["turnId"] = params["threadId"]
    return request(connection, method, **params)


@host_mutant(
    wrapping("host.native_compaction.NativeCompaction._stop"),
    {
        "fence-holds-until-terminal": "^fence-broken a turn during a compaction:",
        "unconfirmed-interrupt-retires-connection": "^fence-broken the connection is not retired:",
    },
)
async def host_releases_the_fence_as_soon_as_it_interrupts(stop, compaction, ending):
    with suppress(TimeoutError):
        await asyncio.wait_for(stop(compaction, ending), 0.1)


@host_mutant(
    wrapping("host.native_compaction.NativeCompaction._interrupt"),
    {"confirmed-interrupt-releases-fence": "^fence-held :"},
)
async def host_ignores_the_reply_to_its_interrupt(interrupt, compaction, ending):
    await interrupt(compaction, ending)
    await asyncio.wait([ending])


@host_mutant(
    wrapping("host.native_turn.run_turn"), {"retirement-fails-other-turns": "^failure-hidden a turn:"}
)
async def host_takes_a_lost_connection_for_the_end_of_a_turn(run_turn, *given, **options):
    with suppress(Disconnected):
        return await run_turn(*given, **options)
    return ""


@host_mutant(RESUME, {"retry-uses-new-client": "^context-lost turns, on a fresh thread:"})
def host_forgets_the_history_on_a_new_client(resume, threads, config):
    binding = threads.bound()
    cold = binding and binding.thread not in threads.connection.owned
    return threads.start(config) if cold else resume(threads, config)


@host_mutant(
    wrapping("host.operations.Operation.compact"),
    {"remote-retirement-detaches-thread": "^thread-kept one that may still be compacting:"},
)
async def host_keeps_a_remote_thread_after_retiring(compact, operation):
    binding = operation.mirror.binding
    try:
        await compact(operation)
    except Disconnected:
        operation.mirror.bind(binding)
        raise


@host_mutant(
    BORROW,
    {
        "cold-compaction-sets-nothing-up": "^ownership-wrong a prompt hook:",
        "cold-compaction-releases-thread": "^hang no thread/unsubscribe:",
    },
    profile={"deadline_seconds": 6},
)
@asynccontextmanager
async def host_treats_a_cold_compaction_as_a_turn(borrowed, threads, thread):
    if thread not in threads.connection.owned:
        await threads.resume(await threads.turn_config())
    async with borrowed(threads, thread):
        yield


@host_mutant(
    wrapping("host.threads.Threads.standing_context"),
    dict.fromkeys(
        ("warm-compaction-returns-what-it-took", "cold-compaction-releases-thread"),
        "^context-lost a continued thread:",
    ),
)
def host_resumes_with_a_stale_policy(*_):
    return {}


@host_mutant(BORROW, {"warm-compaction-returns-what-it-took": "^ownership-wrong the ownership handed back:"})
@asynccontextmanager
async def host_claims_the_newest_config_after_a_warm_compaction(borrowed, threads, thread):
    async with borrowed(threads, thread):
        yield
    if thread in threads.connection.owned:
        threads.connection.owned[thread] = await threads.turn_config()
