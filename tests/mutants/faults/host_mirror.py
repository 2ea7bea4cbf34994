"""Faults of the host in its mirror: bindings, cuts, projections and what it records."""

import sys

from msgspec.structs import replace

from tests.mutants.insides import replacing, wrapping
from tests.mutants.model import host_mutant

BOUND = wrapping("host.threads.Threads.bound")
APPEND = wrapping("host.mirror.Mirror.append")
BOTH_SUMMARIES = ("fresh-thread-gets-compaction-summary", "fresh-thread-gets-branch-summary")


@host_mutant(BOUND, {"rotation-keeps-thread": "^thread-replaced after a rotation:"})
def host_adopts_no_predecessor(bound, threads):
    mirror = threads._mirror
    current = mirror.binding and mirror.binding.generation == mirror.conversation.generation
    return bound(threads) if current else None


@host_mutant(
    BOUND, {"rotation-adopts-only-predecessor": "^thread-kept one bound on other terms:.*'generation'"}
)
def host_adopts_any_generation(bound, threads):
    mirror = threads._mirror
    if mirror.binding:
        mirror.bind(replace(mirror.binding, generation=mirror.conversation.generation))
    return bound(threads)


@host_mutant(BOUND, {"rotation-adopts-only-predecessor": "^thread-kept one bound on other terms:.*'tools'"})
def host_adopts_without_the_usual_checks(bound, threads):
    mirror = threads._mirror
    if mirror.binding and mirror.binding.generation == mirror.conversation.predecessor:
        mirror.bind(threads.terms(mirror.binding.thread))
    return bound(threads)


@host_mutant(
    wrapping("host.host.Host._select"),
    {
        "rewind-erases-turns": "^erased-returns :",
        "branch-switch-erases-turns": "^erased-returns :",
        "rewind-releases-thread": "^subscription-leaked a rewind:",
    },
)
async def host_keeps_the_thread_across_a_cut(_, host, mirror, leaf):
    mirror.update(leaf=leaf)


@host_mutant(
    wrapping("host.host.Host.rewind"),
    {
        "invalid-cut-keeps-thread": "^thread-replaced for a cut that failed:",
        "rolled-back-cut-keeps-thread": "^thread-replaced for a cut that failed:",
    },
)
def host_unbinds_before_it_knows_that_a_cut_holds(rewind, host, key, entry):
    host._session(key).mirror.unbind()
    return rewind(host, key, entry)


@host_mutant(
    replacing("host.projection.QUOTED"),
    dict.fromkeys(
        [*BOTH_SUMMARIES, "engine-projection-keeps-summaries"], "^context-lost summaries, on a fresh thread:"
    ),
)
def host_projects_no_summaries(kinds):
    return tuple(kind for kind in kinds if "summary" not in kind)


@host_mutant(
    wrapping("host.projection.with_context"), dict.fromkeys(BOTH_SUMMARIES, "^projection-wrong its quoting:")
)
def host_runs_history_and_request_together(_, quoted, request):
    return f"{quoted}\n{request}" if quoted else request


@host_mutant(
    wrapping("host.projection.quote"),
    {"oversized-summary-is-cut": "^operation-failed turn:.*(exceeds|length)"},
)
def host_projects_a_summary_of_any_size(quote, entries, room, **options):
    return quote(entries, sys.maxsize, **options)


@wrapping("host.projection._line")
def masking_results(line, entry):
    return line(
        replace(entry, text=entry.text.replace("sk-proj-", "***")) if entry.kind == "tool result" else entry
    )


@host_mutant(
    wrapping("host.projection.shape_of"),
    {
        "bootstrap-hides-argument-values": "^argument-projected :",
        "bootstrap-keeps-results-unmasked": "^projection-wrong a tool's result:",
    },
    also=[masking_results],
)
def host_projects_arguments_and_masks_results(_, value):
    return value


@host_mutant(
    wrapping("host.recorder.Recorder._record_item"),
    {"persist-hook-skips-native-results": "^mirror-wrong the result of a native tool:"},
)
def host_lets_the_persist_hook_rewrite_native_results(record, recorder, item):
    if item["type"] == "commandExecution":
        item = {**item, "aggregatedOutput": recorder._as_persisted(item["aggregatedOutput"] or "")}
    record(recorder, item)


@host_mutant(APPEND, {"mirror-keeps-typed-reasoning": "^mirror-wrong reasoning:"})
def host_saves_reasoning_as_an_answer(append, mirror, entry):
    append(mirror, replace(entry, kind="assistant") if entry.kind == "thinking" else entry)


@host_mutant(
    APPEND, {"mirror-records-compaction-without-summary": "^mirror-wrong what a native compaction kept:"}
)
def host_lists_what_a_native_compaction_kept(append, mirror, entry):
    if (entry.kind, entry.text) == ("native compaction", "completed"):
        entry = replace(entry, text=f"completed {mirror.history()}")
    append(mirror, entry)


@wrapping("host.connection._about")
def hearing_every_repeat(*_):
    return None


@host_mutant(
    wrapping("host.recorder.Recorder._record_compaction"),
    {
        "repeated-completion-counts-once": "^compaction-misrecorded counted twice:",
        "repeated-completion-acts-once": "^compaction-misrecorded counted twice:",
        "compactions-are-accounted-for": "^compaction-misrecorded counted twice:",
    },
    also=[hearing_every_repeat],
)
def host_acts_on_every_completion(record, recorder, method, item_id):
    recorder._compacting.add(item_id)
    return record(recorder, method, item_id)
