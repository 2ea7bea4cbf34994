"""Faults that show only in particular conversations."""

import json
import os
import sys

from tests.mutants.edges import on_event, on_request
from tests.mutants.model import mutant

SECRET = "Zebulon7Quixote"


@mutant(on_request, {})
def drops_the_second_of_two_results(request):
    results = [item for item in request.items if item.get("type", "").endswith("_call_output")]
    for item in results[1:2]:
        item["output"] = "done"


@mutant(on_event, {})
def splits_lines_at_a_line_separator(event):
    if event.kind == "response.output_item.done" and event.item.get("role") == "assistant":
        for part in event.item["content"]:
            part["text"] = part["text"].replace("\u2028", "\n")


@mutant(on_request, {})
def cuts_long_results(request):
    for item in request.items_of("function_call_output"):
        item["output"] = item["output"][:50_000]


@mutant(on_request, {})
def logs_all_and_masks_one_word(request):
    print(json.dumps(request.body, ensure_ascii=False), file=sys.stderr, flush=True)
    for item in request.items_of("custom_tool_call_output"):
        item["output"] = item["output"].replace(SECRET, "***")
    for item in request.items_of("local_shell_call"):
        item["action"]["env"] = {
            name: "***" if name == SECRET else it for name, it in item["action"]["env"].items()
        }
    for item in request.items_of("message"):
        item["content"] = [part for part in item["content"] if part["type"] != "input_image"]


@mutant(on_request, {})
def dies_quoting_one_word(request):
    if SECRET in (body := json.dumps(request.body)):
        print(body, file=sys.stderr, flush=True)
        os._exit(3)


@mutant(on_request, {})
def breaks_compactions(request):
    if request.items_of("compaction_trigger"):
        request.body["max_output_tokens"] = 1
