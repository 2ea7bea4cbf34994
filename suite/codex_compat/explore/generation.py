"""An endless series of conversations, which is the same for the same seed and profile."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st

from codex_compat.explore.conversations import ASK, Conversation, Options, Step, renumbered
from codex_compat.explore.repertoire import Choices, Repertoire
from codex_compat.results.model import Transport

T = TypeVar("T")

# A question in another thread, between two steps of this one.
ASIDE = "aside"
# Short conversations try young threads. A long one holds thousands of triples with other steps between.
STEPS_IN_A_ROW = (2, 3, 4, 3, 2, 3, 30)
# Threads that share the costly steps of one conversation, so that each restart meets many pasts.
BRAIDED_THREADS = 8
CODEX_EVERY = 300
FREE_EVERY = 6
# The chance that one of a repertoire's frequent steps follows any other.
OFTEN = 1 / 3
_BATCH = 32


class Coverage:
    """Chooses each next step so that every pair, and then every triple, of steps in a row comes early."""

    def __init__(self, kinds: Sequence[str], chance: random.Random) -> None:
        self._kinds, self._chance = kinds, chance
        self._pairs: set[tuple[str, ...]] = set()
        self._followers: defaultdict[tuple[str, ...], set[str]] = defaultdict(lambda: set(kinds))
        self._left = self.triples = len(kinds) ** 3
        self._rounds = 0

    @property
    def covered(self) -> int:
        return self.triples if self._rounds else self.triples - self._left

    def after(self, earlier: Sequence[str]) -> str:
        def worth(kind: str) -> tuple[bool, bool, int, float]:
            pair, new_triple = (
                (earlier[-1], kind),
                len(earlier) > 1 and kind in self._followers[tuple(earlier[-2:])],
            )
            return pair not in self._pairs, new_triple, len(self._followers[pair]), self._chance.random()

        kind, last_two = max(self._kinds, key=worth), tuple(earlier[-2:])
        self._pairs.add((earlier[-1], kind))
        if len(last_two) == 2 and kind in self._followers[last_two]:
            self._followers[last_two].remove(kind)
            self._left -= all(each in self._kinds for each in last_two)
        if not self._left:
            # The next round meets the same triples with other options.
            self._followers.clear()
            self._left, self._rounds = self.triples, self._rounds + 1
        return kind


class Generator:
    def __init__(self, repertoire: Repertoire, seed: int) -> None:
        self._repertoire, self._chance = repertoire, random.Random(seed)
        kinds = [*(name for name in repertoire.steps if name not in repertoire.costly), ASIDE]
        self.coverage = {each: Coverage(kinds, self._chance) for each in repertoire.transports}
        self._braid_coverage = Coverage(kinds, self._chance)
        self._options = {
            name: self._drawn(_options(choices)) if choices else itertools.repeat({})
            for name, choices in repertoire.steps.items()
        }
        self._free, self._free_with_costly = (
            self._drawn(_few_kinds(it), 1) for it in (kinds, [*repertoire.steps])
        )
        self._opening = [(name, self._drawn(_options(it))) for name, it in filter(None, [repertoire.opening])]
        self._threads = itertools.count(1)
        self._lengths = itertools.cycle(STEPS_IN_A_ROW)

    def __iter__(self) -> Iterator[Conversation]:
        repertoire = self._repertoire
        usual, costly, with_codex = (itertools.cycle(repertoire.transports) for _ in range(3))
        for number in itertools.count(1):
            if repertoire.costly and number % repertoire.costly_every == 10:
                yield Conversation(renumbered(self._braid()), repertoire.client, next(costly))
            elif repertoire.client != "codex" and number % CODEX_EVERY == 31:
                # Only Codex writes the files from which a gateway restores history.
                kinds = [ASK, *next(self._free_with_costly)[:4], "compact", "switch", *next(self._free)[:2]]
                yield Conversation(renumbered(self._single(kinds)), "codex", next(with_codex))
            else:
                transport = next(usual)
                free = number // len(repertoire.transports) % FREE_EVERY == FREE_EVERY - 1
                kinds = [ASK, *next(self._free)] if free else self._covering(transport)
                yield Conversation(renumbered(self._single(kinds)), repertoire.client, transport)

    def _covering(self, transport: Transport | None) -> list[str]:
        kinds = [ASK]
        for _ in range(next(self._lengths)):
            kinds.append(self.coverage[transport].after(kinds))
        return kinds

    def _single(self, kinds: Sequence[str]) -> list[Step]:
        threads = [next(self._threads)]
        opening = [Step(name, next(options), threads[0]) for name, options in self._opening]
        if often := self._repertoire.often:
            kinds = [
                it
                for kind in kinds
                for it in (kind, *self._chance.sample(often, self._chance.random() < OFTEN))
            ]
        return opening + self._steps([*[ASK] * ("revert" in kinds), *kinds], threads) + self._closing(threads)

    def _braid(self) -> list[Step]:
        lanes = [([ASK], [next(self._threads)]) for _ in range(BRAIDED_THREADS)]
        steps = [step for kinds, threads in lanes for step in self._steps(kinds, threads)]
        for costly in (*self._chance.choices(self._repertoire.costly, k=2), None):
            for kinds, threads in lanes:
                for _ in range(2):
                    kinds.append(self._braid_coverage.after(kinds))
                steps += self._steps(kinds[-2:], threads) + ([] if costly else self._closing(threads))
                kinds += [costly] if costly else []
            steps += [Step(costly, next(self._options[costly]))] if costly else []
        return steps

    def _steps(self, kinds: Sequence[str], threads: list[int]) -> list[Step]:
        """They go to the first of `threads`, to which a fork or an aside adds one."""
        steps = []
        for kind in kinds:
            name, thread = ASK if kind == ASIDE else kind, threads[0]
            options = next(self._options[name])
            if kind == ASIDE:
                threads += [next(self._threads)] * (len(threads) == 1)
                thread = threads[-1]
            elif kind == "fork":
                threads.insert(self._chance.randrange(2), child := next(self._threads))
                options = options | {"into": child}
            steps.append(Step(name, options, thread))
        return steps

    def _closing(self, threads: Sequence[int]) -> list[Step]:
        """Most faults show only in what the model sees next, and more of them in a rich question."""
        options = self._options[ASK]
        return [Step(ASK, next(options) | next(options), thread) for thread in threads]

    def _drawn(self, strategy: st.SearchStrategy[T], at_once: int = 8) -> Iterator[T]:
        """Hypothesis's examples without end. Small values come many to an example, since each has its cost."""
        seeds = random.Random(self._chance.random())
        examples: list[list[T]] = []

        @hypothesis.settings(
            max_examples=_BATCH,
            phases=[hypothesis.Phase.generate],
            database=None,
            deadline=None,
            derandomize=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(st.lists(strategy, min_size=at_once, max_size=at_once))
        def collect(example: list[T]) -> None:
            examples.append(example)

        def batches() -> Iterator[T]:
            while True:
                examples.clear()
                hypothesis.seed(seeds.getrandbits(64))(collect)()
                # Hypothesis begins with the plainest examples, and repeats itself within one.
                values = [value for example in examples for value in example]
                yield from seeds.sample(values, len(values))

        return batches()


def _options(choices: Choices) -> st.SearchStrategy[Options]:
    combinations = (zip(choices, values, strict=True) for values in itertools.product(*choices.values()))
    return st.sampled_from([{key: value for key, value in each if value} for each in combinations])


def _few_kinds(kinds: Sequence[str]) -> st.SearchStrategy[list[str]]:
    """Of a few kinds only, so that a step comes several times, as compaction does in a long thread."""
    few = st.lists(st.sampled_from(kinds), min_size=2, max_size=4, unique=True)
    return few.flatmap(
        lambda some: st.lists(st.sampled_from([ASK, "compact", *some]), min_size=5, max_size=9)
    )
