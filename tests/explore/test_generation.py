import asyncio
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from codex_compat.errors import Broken
from codex_compat.explore.conversations import Step, positions
from codex_compat.explore.gateway_steps import gateway_repertoire
from codex_compat.explore.generation import Generator
from codex_compat.explore.memory import Memory
from codex_compat.explore.shrinking import plainer_steps
from codex_compat.profiles.loading import load_target
from codex_compat.reproducing.contracts import literal
from codex_compat.reproducing.shrinking import shrunk
from codex_compat_upstream.conversation import Context, ContextItem

PROFILE = load_target("reference", None).profile
REPERTOIRE = gateway_repertoire(PROFILE)


def first(count, seed=1, repertoire=REPERTOIRE):
    return list(itertools.islice(Generator(repertoire, seed), count))


def test_a_seed_gives_its_own_conversations():
    assert first(60) == first(60) != first(60, seed=2)


def test_every_pair_comes_early_and_then_every_triple():
    def in_a_row(conversations, length):
        kinds = ([step.name for step in each.steps] for each in conversations if each.transport == "http")
        runs = (tuple(names[at : at + length]) for names in kinds for at in range(len(names) - length + 1))
        return {run for run in runs if "restart" not in run}

    conversations, kinds = first(1300), len(REPERTOIRE.steps) - 1

    assert len(in_a_row(conversations[:100], 2)) == kinds**2
    assert len(in_a_row(conversations, 3)) == kinds**3


def test_switches_are_rationed_where_they_take_a_restart():
    conversations = first(150, repertoire=gateway_repertoire(replace(PROFILE, switch=())))

    switching = [each for each in conversations if any(step.name == "switch" for step in each.steps)]

    assert 5 <= len(switching) <= 12


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["ask", "compact", "switch", "fork"]), min_size=3, max_size=25), st.data())
def test_shrinking_leaves_just_the_steps_that_matter(names, data):
    steps = tuple(Step(name, {"think": True}) for name in names)
    needed = sorted(data.draw(st.sets(st.sampled_from(range(len(names))), min_size=1, max_size=3)))
    pattern = tuple(Step(names[index]) for index in needed)

    async def still_fails(candidate):
        return bool(positions(pattern, candidate, (), ()))

    assert asyncio.run(shrunk(steps, still_fails, plainer_steps, 10)) == pattern


@settings(max_examples=100, derandomize=True)
@given(st.text())
def test_a_place_stays_text_in_a_contract(place):
    assert eval(literal(place)) == place


MEMORY = (
    Memory()
    .adding(["ASK-1", "ANSWER-1"])
    .compacted_by("official")
    .adding(["ASK-2"], doubtful=True)
    .adding(["ASK-3"])
)


def context(words):
    kinds = {"ASK": "user", "ANSWER": "assistant"}
    return Context.of(
        ContextItem("compaction" if "+" in it else kinds[it.partition("-")[0]], it) for it in words.split()
    )


@pytest.mark.parametrize("words", ["ASK-1 ASK-1+ANSWER-1 ASK-2 ASK-3", "ASK-1 ANSWER-1 ASK-3"])
def test_compacted_history_may_come_in_any_form(words):
    assert MEMORY.check(context(words)) is None


@pytest.mark.parametrize(
    "words",
    [
        "ASK-1 ASK-3",
        "ASK-1 ANSWER-1 ANSWER-1 ASK-3",
        "ASK-1 ANSWER-1 ASK-3 ASK-2",
        "ASK-1 ANSWER-1 ASK-9 ASK-3",
    ],
    ids=["lost", "repeated", "reordered", "foreign"],
)
def test_another_conversation_is_refused(words):
    with pytest.raises(Broken):
        MEMORY.check(context(words))
