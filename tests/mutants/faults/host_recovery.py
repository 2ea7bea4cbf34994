"""Faults of the host after something has gone wrong, and with two conversations at once."""

from codex_compat_reference.host.errors import Refused
from codex_compat_reference.host.records import Entry
from tests.mutants.insides import wrapping
from tests.mutants.model import host_mutant, memory

AGREED = "crash-leaves-mirror-and-thread-agreed"
RUN_TURN = wrapping("host.native_turn.run_turn")
MIRRORED_TURN = wrapping("host.operations.Operation._mirrored_turn")


@host_mutant(RUN_TURN, {"deleted-thread-is-replaced": "^not-recovered its thread is deleted:"})
async def host_clings_to_a_deleted_thread(run_turn, *given, **options):
    try:
        return await run_turn(*given, **options)
    except Refused:
        raise Refused("Codex refused the turn.") from None


@host_mutant(MIRRORED_TURN, {"refused-turn-keeps-history": "^context-lost "})
async def host_retries_on_a_fresh_thread_with_no_history(
    turn, operation, threads, thread, request, prompt, options
):
    try:
        return await turn(operation, threads, thread, request, prompt, options)
    except Refused:
        fresh = await threads.start(await threads.turn_config())
        return await turn(operation, threads, fresh, request, request, options)


@host_mutant(MIRRORED_TURN, {"refused-turn-keeps-history": "^context-lost turns, on a fresh thread:"})
def host_binds_a_thread_before_it_has_the_history(turn, operation, threads, thread, *given):
    operation.mirror.bind(threads.terms(thread))
    return turn(operation, threads, thread, *given)


@host_mutant(MIRRORED_TURN, {"refused-message-crowds-nothing-out": "^context-lost turns, on a fresh thread:"})
async def host_keeps_a_refused_message(turn, operation, threads, thread, request, *given):
    try:
        return await turn(operation, threads, thread, request, *given)
    except Refused:
        operation.mirror.append(Entry("user", request))
        raise


@host_mutant(
    wrapping("host.recovery.catch_up"), {AGREED: "^mirror-out-of-step an answer that only the thread has:"}
)
async def host_does_not_catch_up_after_a_crash(_, connection, mirror, recorder, turn):
    mirror.update(open_turn=None)


@host_mutant(
    wrapping("host.recovery.catch_up"), {AGREED: "^mirror-out-of-step a prompt that only the mirror has:"}
)
async def host_keeps_a_prompt_that_never_arrived(catch_up, connection, mirror, recorder, turn):
    await catch_up(connection, mirror, recorder, turn)
    if all(entry.text != turn.request for entry in mirror.history()):
        mirror.append(Entry("user", turn.request))


@host_mutant(wrapping("host.recovery.end_open_compaction"), {AGREED: "^compaction-misrecorded no end:"})
def host_leaves_a_compaction_open_after_a_crash(*_):
    pass


@host_mutant(
    wrapping("host.threads.Threads.bound"), {"rotation-keeps-thread": "^thread-replaced after a rotation:"}
)
def host_adopts_only_what_it_rotated_itself(bound, threads):
    mirror = threads._mirror
    if mirror.binding and mirror.binding.generation == mirror.conversation.generation:
        memory["seen", mirror.key] = True
    return bound(threads) if ("seen", mirror.key) in memory else None


@host_mutant(RUN_TURN, {"conversations-stay-apart": "^conversations-mixed the reply:"})
async def host_takes_the_first_answer_on_the_connection(run_turn, connection, *given, **options):
    heard = memory.setdefault(("answers", connection), [])
    earlier = len(heard)
    heard.append(await run_turn(connection, *given, **options))
    return heard[earlier]


@host_mutant(
    wrapping("host.host.Host.cancel"),
    {"cancelling-spares-other-conversations": "^conversations-mixed a cancel:"},
)
async def host_cancels_every_conversation(_, host, key):
    for session in host._sessions.values():
        session.cancelled.set()


@host_mutant(
    wrapping("host.native_compaction.NativeCompaction._is_ours"),
    {"late-events-end-nothing": "^late-event-taken a compaction:"},
)
def host_ends_a_compaction_on_any_turns_end(*_):
    return True


@host_mutant(
    wrapping("host.threads.Threads._load"), {"ultrafast-caps-compaction": "^limit-wrong after a failed turn:"}
)
def host_trusts_a_resume_after_a_failed_turn(_, threads, thread, config):
    return threads.connection.subscribe(
        "thread/resume", threadId=thread, excludeTurns=True, **config.as_params()
    )


@host_mutant(
    wrapping("host.operations.Operation.compact"),
    {"settings-reach-model": "^instructions-stale after a compaction:"},
)
async def host_loses_the_instructions_in_a_cold_compaction(compact, operation):
    before = operation.mirror.conversation.reinstructed
    await compact(operation)
    operation.mirror.update(reinstructed=before)
