"""Faults in editing Codex's config.toml."""

import tomlkit

from codex_compat_reference.gateway.codex_config import window_choices
from tests.mutants.insides import after, wrapping
from tests.mutants.model import mutant

CHOOSING = wrapping("gateway.codex_config.choose_window")


def on_connect(fault):
    """`fault(document)` changes config.toml whenever the gateway connects Codex."""

    def connect(original, config, store, **options):
        original(config, store, **options)
        file = config.codex_home / "config.toml"
        fault(document := tomlkit.parse(file.read_text()))
        file.write_text(document.as_string())

    return wrapping("gateway.connection.connect")(connect)


@mutant(
    CHOOSING,
    dict.fromkeys(
        ("CL01.client-default-refreshes", "CL01.picker-default-is-live"),
        "^window-wrong the client's default:",
    ),
)
def saves_the_default_as_an_override(choose, home, records, choice):
    choose(home, records, choice or window_choices(home, records)["default"])


@mutant(CHOOSING, {"CL01.long-window-can-be-chosen": "^window-wrong the user's choice:"})
def caps_a_chosen_window_at_the_default(choose, home, records, choice):
    choose(home, records, choice and min(choice, window_choices(home, records)["default"]))


@mutant(on_connect, {"CL01.saved-window-survives": "^config-damaged model_context_window:"})
def removes_the_users_saved_window(document):
    document.pop("model_context_window", None)


@mutant(on_connect, {"CL01.client-files-agree": "^config-damaged model:"})
def changes_the_users_model(document):
    document["model"] = "codex-auto-review"


@mutant(
    after("gateway.codex_config._load"),
    {"CL01.picker-default-is-live": "^config-damaged the user's own lines:"},
)
def rewrites_the_config_without_its_comments(document):
    return tomlkit.parse(tomlkit.dumps(document.unwrap()))
