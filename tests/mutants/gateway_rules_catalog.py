"""Faults in the catalog, the window and Codex's config.toml."""

from tests.mutants.model import Mutant

CATALOG, WINDOWS, CONFIG = "gateway/catalog.py", "gateway/windows.py", "gateway/codex_config.py"
FINISH = "    return _with_instructions(record)"
SNAPSHOT = "differs from the contract's snapshot"


def publishing(code):
    """`code` changes each finished `record`."""
    return [(CATALOG, FINISH, f"    record = _with_instructions(record)\n    {code}\n    return record")]


def on_connect(code):
    line = '        provider_id = document.get("model_provider", "openai")'
    return [(CONFIG, line, f"        {code}\n{line}")]


MUTANTS = [
    Mutant(
        "deletes model_messages from cached records",
        publishing("record.pop('model_messages', None)"),
        {
            "MO01.codex-loads-catalog": "is missing both `base_instructions` and `model_messages",
            "MO01.instructions-survive": "no instructions",
        },
    ),
    Mutant(
        "flattens templates to text",
        publishing(
            "record.setdefault('base_instructions', record.pop('model_messages', {}).get('instructions_template'))"
        ),
        {"MO01.instructions-survive": SNAPSHOT},
    ),
    Mutant(
        "replaces old-format instructions with the fallback",
        [(CATALOG, 'if not _has_text(record.get("base_instructions")):', "if True:")],
        {"MO01.instructions-survive": SNAPSHOT},
    ),
    Mutant(
        "publishes an empty template",
        publishing("record['model_messages'] = {'instructions_template': ''}"),
        {"MO01.instructions-reach-model": "no instructions"},
    ),
    Mutant(
        "leaves hidden models out",
        [(CATALOG, "(service.declared or client), *hidden]", "(service.declared or client)]")],
        {"MO01.records-are-copied": "no record for 'codex-auto-review'"},
    ),
    Mutant(
        "copies a look-alike's record",
        [(CATALOG, "client.get(slug) or", "{**client.get(slug.removesuffix('-mini'), {}), 'slug': slug} or")],
        {"MO01.records-are-copied": "gpt-6.1-sol-mini.truncation_policy"},
    ),
    Mutant(
        "prefers models.dev to the service",
        [(WINDOWS, "declared.capacity or published.capacity", "published.capacity or declared.capacity")],
        {"MO01.service-limit-wins": SNAPSHOT},
    ),
    Mutant(
        "guesses 128K for every service",
        [(CATALOG, "return Facts(capacity,", "return Facts(128_000,")],
        {"MO01.service-limit-wins": SNAPSHOT},
    ),
    Mutant(
        "keeps the first service's declaration",
        [
            (
                CATALOG,
                "service.declared.get(slug, Facts()),",
                "(found := service.declared.get(slug, Facts())).capacity"
                " and vars(generate).setdefault(slug, found) or found,",
            )
        ],
        {"MO01.limit-stays-with-its-service": SNAPSHOT},
    ),
    Mutant(
        "takes true for a window",
        [(WINDOWS, "type(value) is int", "isinstance(value, int)")],
        {"MO01.invalid-limit-is-ignored": "The service declared True"},
    ),
    Mutant(
        "ignores models.dev's inputs",
        [(CATALOG, "declared.modalities or published.modalities", "declared.modalities")],
        {"MO01.models-dev-fills-the-rest": SNAPSHOT},
    ),
    Mutant(
        "publishes a default above the capacity",
        publishing("record['max_context_window'] = window.default // 2"),
        {"MO01.codex-uses-catalog-window": "over the capacity"},
    ),
    Mutant(
        "takes a constant for the default",
        [(WINDOWS, "default = usual or largest or capacity", "default = 500_000")],
        {"CL01.client-default-refreshes": SNAPSHOT, "CL01.picker-default-is-live": SNAPSHOT},
    ),
    Mutant(
        "saves the default as an override",
        [
            (
                CONFIG,
                "document.pop(_OVERRIDE, None)",
                "document[_OVERRIDE] = _current_model(document.unwrap(), records)[1].default",
            )
        ],
        {"CL01.client-default-refreshes": SNAPSHOT, "CL01.picker-default-is-live": SNAPSHOT},
    ),
    Mutant(
        "removes the user's saved window",
        on_connect("document.pop(_OVERRIDE, None)"),
        {"CL01.saved-window-survives": "now has None"},
    ),
    Mutant(
        "caps a chosen window at the default",
        [(CONFIG, "document[_OVERRIDE] = choice", "document[_OVERRIDE] = min(choice, window.default)")],
        {"CL01.long-window-can-be-chosen": "Codex uses 500000"},
    ),
    Mutant(
        "changes the user's model",
        on_connect("document['model'] = 'codex-auto-review'"),
        {"CL01.client-files-agree": "the providers were asked for"},
    ),
    Mutant(
        "rewrites config.toml without its comments",
        [(CONFIG, "document.as_string().encode()", "tomlkit.dumps(document.unwrap()).encode()")],
        {"CL01.picker-default-is-live": "lost the user's own lines"},
    ),
]
