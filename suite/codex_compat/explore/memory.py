"""What the model must know of one thread: the judge of generated conversations."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from codex_compat.errors import Broken
from codex_compat_upstream.conversation import Context


@dataclass(frozen=True)
class Memory:
    # The markers of all that was said, in order.
    said: tuple[str, ...] = ()
    # Those that a client may or may not have kept, such as the question of a turn that failed.
    doubtful: frozenset[str] = frozenset()
    # This many lie under a compaction, so they may come in any form, and a question also beside the seal.
    compacted: int = 0
    # The providers whose seals the thread holds.
    issuers: frozenset[str] = frozenset()

    def adding(self, markers: Iterable[str], *, doubtful: bool = False) -> "Memory":
        added = tuple(markers)
        return replace(self, said=self.said + added, doubtful=self.doubtful.union(added if doubtful else ()))

    def sealed_by(self, provider: str) -> "Memory":
        return replace(self, issuers=self.issuers | {provider})

    def compacted_by(self, provider: str) -> "Memory":
        return replace(self, compacted=len(self.said), issuers=frozenset({provider}))

    def check(self, context: Context) -> None:
        entries = [entry for entry in context.entries if entry.kind not in ("instructions", "reasoning")]
        seen = [marker for entry in entries for marker in entry.markers]
        wanted = [marker for marker in self.said if marker in seen or marker not in self.doubtful]
        # What came after the last compaction, and whatever is restored as it was, comes once and in order.
        exact = set(self.said[self.compacted :])
        exact.update(
            it for entry in entries if entry.kind in ("assistant", "tool result") for it in entry.markers
        )
        in_order = [marker for marker in seen if marker in exact] == [
            marker for marker in wanted if marker in exact
        ]
        if set(seen) != set(wanted) or not in_order:
            raise Broken(
                f"The model saw {' '.join(seen)} in place of {' '.join(wanted)}.",
                code="history-wrong",
                sent=" ".join(wanted),
                arrived=" ".join(seen),
                seen=context.transcript(),
            )
