"""The steps that a host's profile allows."""

from codex_compat.explore.repertoire import Choices, Repertoire
from codex_compat.hosts.answers import ANSWERS
from codex_compat.hosts.mishaps import MISHAPS
from codex_compat.hosts.user import SET_UPS, HostUser, other_turns
from codex_compat.profiles.model import Profile

# A turn on a cold thread, with a tool and a compaction, has about this many messages that count.
_POSITIONS = (*range(4), *range(8), *range(18))


def host_repertoire(profile: Profile) -> Repertoire:
    set_ups = [name for name, (_, needs) in SET_UPS.items() if all(map(profile.claims, needs))]
    speeds = ["", "fast", *["ultrafast"] * profile.claims("ultrafast")]
    kinds = other_turns(profile.claims)
    steps: dict[str, Choices] = {
        "ask": {"answer": ("", "", *ANSWERS)},
        "ask_through": {"mishap": tuple(MISHAPS), "at": _POSITIONS, "answer": ("", "", *ANSWERS)},
        "ask_beside_another": {},
        "cancel": {"during": ("", "compaction")},
        "overlap": {"during": ("", "compaction"), "then": ("", "turn", "rewind", *kinds)},
        "compact": {"refused": (False, False, False, True), "mishap": ("", "", *MISHAPS), "at": range(8)},
        "rewind": {"further": (0, 0, 1, 9), "mishap": (*[""] * 12, *MISHAPS)},
        "switch_branch": {},
        "instruct": {"removed": (False, False, False, True)},
        "lose": {"what": ("", "host", "thread")},
    }
    if kinds:
        steps["ask_as"] = {"kind": kinds, "answer": ("", "", *ANSWERS)}
    if profile.claims("speed-tiers"):
        steps["change_speed"] = {"speed": speeds}
    if profile.claims("byte-guard") or profile.claims("context-engine"):
        steps["grow"] = {}
    return Repertoire(
        actor=HostUser,
        given="host",
        module="codex_compat.hosts.api",
        fixtures={("codex",): "host: Host"},
        steps=steps,
        opening=(
            "begin",
            {"set_up": set_ups, "purpose": ("", "", "", *["incognito"] * profile.claims("incognito"))},
        ),
        often=("ask_through",),
        asking=frozenset({"ask", "ask_as", "ask_through", "ask_beside_another"}),
        shared=frozenset({"lose", "begin"}),
        costly=(),
        costly_every=1,
        client="codex",
        transports=(None,),
        shrink_seconds=120,
        patience=profile.deadline_seconds,
    )
