"""Faults that each need three or more particular steps, and that no written contract meets."""

from collections import defaultdict

from tests.mutants.edges import client_request, on_error, on_request
from tests.mutants.model import Mutant, mutant

# What the gateway has seen of each thread, by fault.
pasts = defaultdict(lambda: defaultdict(list))


def past(request, fault):
    return pasts[fault][request.body.get("client_metadata", {}).get("thread_id")]


def went_through(events, *wanted):
    later = iter(events)
    return all(each in later for each in wanted)


def has_image(item):
    parts = item.get("content")
    return isinstance(parts, list) and any(part.get("type") == "input_image" for part in parts)


def note_refusal(reply):
    if (request := client_request.get()) and reply.status == 500:
        pasts["image"][request.headers.get("thread-id")].append("refused")


@mutant(on_request, {}, also=[on_error(note_refusal)])
def drops_images_after_an_outage_and_a_compaction(request):
    events = past(request, "image")
    if went_through(events, "refused", "compacted"):
        for item in filter(has_image, request.items[-1:]):
            item["content"] = item["content"][:1]
    events += ["compacted"] * len(request.items_of("compaction_trigger"))


@mutant(on_request, {})
def forgets_the_seal_in_a_third_compaction(request):
    events = past(request, "third")
    events += request.items_of("compaction_trigger")
    if len(events) >= 3 and request.items_of("compaction_trigger"):
        request.drop_items(lambda item: item.get("type") == "compaction")


@mutant(on_request, {})
def swaps_parallel_results_after_coming_back(request):
    events = past(request, "back")
    events.append(request.provider)
    results = [item.get("type", "").endswith("_call_output") for item in request.items[-2:]]
    if went_through(events, "official", "relay", "official") and results == [True, True]:
        first, second = request.items[-2:]
        first["output"], second["output"] = second["output"], first["output"]


@mutant(on_request, {})
def brings_back_a_reverted_answer_after_a_compaction(request):
    if request.body.get("previous_response_id") or not request.items_of("compaction"):
        return
    events = past(request, "revert")
    questions = [item for item in request.items if item.get("role") == "user"]
    asked = [str(item["content"]) for item in questions]
    if gone := [item for item in events if str(item["content"]) not in asked]:
        request.items.insert(-1, gone[0])
    events[:] = questions


@mutant(on_request, {})
def drops_a_tool_result_of_a_compacted_thread_that_it_never_saw_start(request):
    events = past(request, "stranger")
    events.append(bool(request.items_of("compaction")))
    if events[0] and len(events) > 1 and request.items_of("reasoning"):
        for item in request.items_of("function_call_output") + request.items_of("custom_tool_call_output"):
            item["output"] = "done"


PLANTED = {each.name: each for each in list(globals().values()) if isinstance(each, Mutant)}
