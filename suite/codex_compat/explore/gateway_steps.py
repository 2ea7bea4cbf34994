"""The steps that a gateway's profile allows."""

from codex_compat.explore.repertoire import Choices, Repertoire
from codex_compat.explore.user import BREAKS, ERRORS, User
from codex_compat.profiles.model import Profile
from codex_compat.profiles.steps import Restart

_QUESTION: Choices = {
    "tools": (0, 0, 0, 1, 2),
    "think": (False, True),
    "image": (False, False, True),
    "text": (*[""] * 36, *["awkward"] * 12, "large"),
}
_STEPS: dict[str, Choices] = {
    "ask": _QUESTION,
    "steer": _QUESTION,
    "interrupt": {**_QUESTION, "early": (False, False, True)},
    "meet_error": {**_QUESTION, "error": tuple(ERRORS)},
    "meet_broken_stream": {**_QUESTION, "ending": BREAKS},
    "ask_beside_another_thread": {},
    "compact": {"refused": (*[False] * 5, True)},
    "switch": {},
    "reopen": {},
    "fork": {},
    "revert": {},
    "lose_sockets": {},
    "restart": {},
}


def gateway_repertoire(profile: Profile) -> Repertoire:
    restarts_to_switch = not profile.switch or any(isinstance(step, Restart) for step in profile.switch)
    # The suite cannot restart a gateway to which it is attached.
    steps = {name: choices for name, choices in _STEPS.items() if name != "restart" or not profile.attach}
    costly = [*["switch"] * 3 * restarts_to_switch, "restart"]
    return Repertoire(
        actor=User,
        module="codex_compat.api",
        fixtures={
            ("codex", "scripted"): "client: Client",
            ("codex",): "codex: Codex",
            ("scripted",): "scripted: Scripted",
        },
        steps=steps,
        asking=frozenset(
            name for name, choices in steps.items() if "tools" in choices or name.startswith("ask")
        ),
        shared=frozenset({"switch", "restart", "lose_sockets"}),
        costly=tuple(name for name in costly if name in steps),
        costly_every=15 if restarts_to_switch else 300,
        client="scripted",
        transports=("http", "websocket") if profile.claims("websocket") else ("http",),
        patience=3,
    )
