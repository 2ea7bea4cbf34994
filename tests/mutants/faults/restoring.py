"""Faults in putting compacted history in place of a seal."""

import uuid

from msgspec.structs import replace

from codex_compat_reference.gateway.history import compaction_seal, is_instruction
from tests.mutants.insides import after, replacing, wrapping
from tests.mutants.model import memory, mutant

SOURCE = after("gateway.restore.Restorer._source")


@mutant(
    wrapping("gateway.restore.Restorer._restored"),
    dict.fromkeys(
        ("CL02.history-never-lost-silently", "CL02.older-history-never-lost-silently"),
        "^history-lost compacted history, after a switch:",
    ),
)
def deletes_a_foreign_seal(_, restorer, items):
    foreign = restorer._foreign(filter(None, map(compaction_seal, items)))
    return [item for item in items if compaction_seal(item) not in foreign]


@mutant(
    after("gateway.history.without_reasoning"),
    {"CL02.foreign-reasoning-costs-no-history": "^history-lost (assistant messages|the history behind)"},
)
def drops_the_answer_along_with_foreign_reasoning(items):
    return [item for item in items if item.get("role") != "assistant"]


@mutant(
    wrapping("gateway.history.without_reasoning"),
    {"TR05.foreign-reasoning-is-removed": "^history-lost reasoning:"},
)
def removes_all_reasoning(without_reasoning, items, is_foreign):
    return without_reasoning(items, lambda seal: True)


@mutant(
    SOURCE,
    dict.fromkeys(
        ("TR05.native-compaction", "TR05.mid-turn-compaction"),
        "^history-lost compacted history, after a switch:",
    ),
)
def restores_messages_without_tool_calls(source):
    return [item for item in source if "call_id" not in item]


@mutant(SOURCE, {"TR05.images-and-tools-return": "^history-wrong items in another form:"})
def drops_images_from_tool_results(source):
    def without_image(item):
        return {**item, "output": [part for part in item["output"] if part["type"] != "input_image"]}

    return [without_image(item) if isinstance(item.get("output"), list) else item for item in source]


@mutant(SOURCE, {"CL02.threads-never-cross": "^history-lost compacted history, after a switch:"})
def reuses_the_first_source_for_every_seal(source):
    return memory.setdefault("first source", source)


@mutant(
    wrapping("gateway.history.splice"),
    {"TR05.gateway-compaction": "^refused-by-provider duplicate_item input:"},
)
def keeps_codexs_copies_of_the_restored_questions(_, items, at, source):
    return [*items[:at], *source, *items[at + 1 :]]


@mutant(
    wrapping("gateway.history.splice"),
    {"CL02.compact-again-after-switch": "^history-lost compacted history, after a switch:"},
    cases="http",
)
def compacts_without_the_restored_history(splice, items, at, source):
    return splice(items, at, [] if items[-1].get("type") == "compaction_trigger" else source)


@mutant(
    wrapping("gateway.history.is_history"),
    dict.fromkeys(
        ("TR05.gateway-compaction", "TR05.old-instructions-stay-out"), "^history-wrong old instructions:"
    ),
    cases="http",
)
def restores_old_instructions(is_history, item):
    return is_history(item) or (is_instruction(item) and "tools" not in item)


@mutant(
    replacing("gateway.history._CONTEXT_OPENINGS"),
    {"TR05.old-instructions-stay-out": "^history-wrong old instructions:"},
)
def takes_an_old_agents_file_for_conversation(openings):
    return tuple(each for each in openings if "AGENTS.md" not in each and "environment" not in each)


@mutant(
    wrapping("gateway.history.paired"),
    {"TR05.unanswered-call-stays-out": "^restore-failed a call that has no result:"},
)
def restores_calls_that_have_no_result(_, items):
    return items


@mutant(
    wrapping("gateway.restore.Restorer._foreign"),
    dict.fromkeys(
        ("CL02.there-and-back", "CL02.there-and-back-reopened"), "^history-wrong items in another form:"
    ),
)
def restores_a_seal_for_its_own_issuer_too(_, restorer, seals):
    return set(seals)


@mutant(
    wrapping("gateway.store.Store.__init__"),
    {"TR05.source-survives-restart": "^request-failed a turn gets status 400 before the provider is asked:"},
)
def loses_its_records_at_a_restart(open_store, store, folder, *rest):
    open_store(store, folder / uuid.uuid4().hex, *rest)


@mutant(
    wrapping("gateway.store.Store.add_source"),
    {"TR05.record-builds-on-native-history": "^history-lost compacted history, after a switch:"},
)
def drops_an_older_seal_from_its_record(add_source, store, seal, thread, items):
    add_source(store, seal, thread, [item for item in items if not compaction_seal(item)])


@wrapping("gateway.store.Store.add_source")
def recording_under_no_thread(add_source, store, seal, thread, items):
    add_source(store, seal, "", items)


@mutant(
    wrapping("gateway.store.Store.source"),
    {"TR05.seal-under-wrong-thread": "^restore-unchecked another thread's recorded seal:"},
    also=[recording_under_no_thread],
)
def gives_a_recorded_source_to_any_thread(source, store, seal, thread):
    return source(store, seal, "")


@mutant(
    after("gateway.config.parse_config"),
    {
        "TR05.history-size-limit": "^restore-unchecked a file just over the limit:",
        "TR05.context-size-limit": "^restore-unchecked context just over the limit:",
    },
)
def has_no_limits_on_restoring(config):
    return replace(config, limits=replace(config.limits, history_bytes=2**30, context_bytes=2**30))
