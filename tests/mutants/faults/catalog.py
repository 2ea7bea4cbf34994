"""Faults in the catalog and in a model's window."""

from dataclasses import replace

from tests.mutants.insides import after, wrapping
from tests.mutants.model import memory, mutant

GENERATE = "gateway.catalog.generate"


def on_record(fault):
    """`fault(record)` changes each record that is about to be published."""

    def change(records):
        for record in records:
            fault(record)
        return records

    return after(GENERATE)(change)


@mutant(
    on_record,
    {"MO01.codex-loads-catalog": "^catalog-unusable ", "MO01.instructions-survive": "^instructions-empty "},
)
def deletes_model_messages_from_cached_records(record):
    record.pop("model_messages", None)


@mutant(on_record, {"MO01.instructions-survive": "^catalog-wrong instructions:"})
def flattens_templates_to_text(record):
    record.setdefault("base_instructions", record.pop("model_messages", {}).get("instructions_template"))


@mutant(wrapping(GENERATE), {"MO01.instructions-survive": "^catalog-wrong instructions:"})
def replaces_old_format_instructions_with_the_fallback(generate, client, *rest):
    without = {
        slug: {name: value for name, value in record.items() if name != "base_instructions"}
        for slug, record in client.items()
    }
    return generate(without, *rest)


@mutant(on_record, {"MO01.instructions-reach-model": "^instructions-empty "})
def publishes_an_empty_template(record):
    record["model_messages"] = {"instructions_template": ""}


@mutant(after(GENERATE), {"MO01.records-are-copied": "^catalog-wrong no record for codex-auto-review"})
def leaves_hidden_models_out(records):
    return [record for record in records if record["visibility"] == "list"]


@mutant(wrapping(GENERATE), {"MO01.records-are-copied": "^catalog-wrong not the client's record:"})
def copies_the_record_of_a_look_alike(generate, client, service, *rest):
    alike = {
        slug: {**record, "slug": slug}
        for slug in client
        if (record := client.get(slug.removesuffix("-mini")))
    }
    return generate(client | alike, service, *rest)


@mutant(
    wrapping("gateway.windows.window_of"), {"MO01.service-limit-wins": "^window-wrong the service's limit:"}
)
def prefers_models_dev_to_the_service(window_of, record, declared, published):
    return window_of(record, published, declared)


@mutant(
    after("gateway.catalog._declaration"), {"MO01.service-limit-wins": "^window-wrong the service's limit:"}
)
def guesses_128k_for_every_service(declared):
    return replace(declared, capacity=128_000)


@mutant(
    after("gateway.catalog.read_service"),
    {"MO01.limit-stays-with-its-service": "^window-wrong the service's limit:"},
)
def keeps_the_first_services_declaration(service):
    first = memory.setdefault("first declarations", {})
    kept = {slug: first.setdefault(slug, facts) for slug, facts in service.declared.items() if facts.capacity}
    return replace(service, declared={**service.declared, **kept})


@mutant(
    wrapping("gateway.windows.tokens"), {"MO01.invalid-limit-is-ignored": "^window-wrong valid limits alone:"}
)
def takes_true_for_a_window(tokens, value):
    return value if value is True else tokens(value)


@mutant(after("gateway.models_dev.load"), {"MO01.models-dev-fills-the-rest": "^window-wrong models.dev:"})
def ignores_the_inputs_that_models_dev_lists(published):
    return {slug: replace(facts, modalities=None) for slug, facts in published.items()}


@mutant(on_record, {"MO01.codex-uses-catalog-window": "^window-wrong the capacity:"})
def publishes_a_default_above_the_capacity(record):
    record["max_context_window"] = record["context_window"] // 2


@mutant(
    on_record,
    dict.fromkeys(
        ("CL01.client-default-refreshes", "CL01.picker-default-is-live"),
        "^window-wrong the client's default:",
    ),
)
def takes_a_constant_for_the_default(record):
    record["context_window"] = min(500_000, record["max_context_window"])
