"""What providers have handed out in a scenario, and so expect back: seals and turn states."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from codex_compat.comparison.pairs import Pair, spoken_markers
from codex_compat.recording.sse import Json
from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import text_of
from codex_compat_upstream.responses.items import COMPACTIONS

TURN_STATE = "x-codex-turn-state"


def is_compaction(item: Json) -> bool:
    return str(item.get("type")) in COMPACTIONS


class Issued:
    def __init__(self, exchanges: Sequence[Exchange], *, knows_history: bool) -> None:
        """`exchanges` are all of the scenario's, also those that no gateway saw."""
        self._exchanges = exchanges
        self._knows_history = knows_history
        self._sealers = {exchange.sealer for exchange in exchanges}
        # By the seal that the client got: the provider's own, and the markers of what was compacted.
        self._originals: dict[str, str] = {}
        self._compacted: dict[str, list[str]] = {}
        self._undisturbed: dict[Exchange, bool] = {}
        # Those compactions for which no provider gave an answer.
        self.made_up: set[str] = set()
        self._called_final: set[str] = set()

    def learn(self, pair: Pair) -> None:
        got = _sealed(pair.output)
        for exchange in pair.attempts[-1:]:
            self._called_final |= _final_answers(pair.output) - _final_answers(exchange.output)
        for kind in {str(item.get("type")) for item in got}:
            given = _sealed(pair.attempts[-1].output) if pair.attempts else []
            sides = (
                [item["encrypted_content"] for item in side if item.get("type") == kind]
                for side in (got, given)
            )
            self._originals.update(zip(*sides, strict=False))
        for item in filter(is_compaction, got):
            self._compacted[item["encrypted_content"]] = self.markers_of(pair.items)
            # The gateway's own request for a summary is not one of the pair's attempts.
            asked = [each for each in self._exchanges if pair.call.at <= each.at <= pair.call.answered_at]
            if asked and all(each.rejection for each in asked):
                self.made_up.add(item["encrypted_content"])

    def original(self, seal: str) -> str:
        return self._originals.get(seal, seal)

    def has_gateways_phase(self, item: Json) -> bool:
        """A gateway may call an answer final. The model loses nothing if it gets its own words back without that."""
        return not self._called_final.isdisjoint(_final_answers([item]))

    def is_own(self, seal: object, exchange: Exchange) -> bool:
        return isinstance(seal, str) and exchange.sealer.open(self.original(seal)) is not None

    def is_foreign(self, seal: object, exchange: Exchange) -> bool:
        others = self._sealers - {exchange.sealer}
        sealed = isinstance(seal, str) and any(sealer.open(self.original(seal)) for sealer in others)
        return sealed and not self.is_own(seal, exchange)

    def owes_reasoning(self, item: Json, exchange: Exchange) -> bool:
        """Once a thread has met another issuer or model, a gateway may drop all reasoning to be safe."""
        seal = item.get("encrypted_content")
        if not (isinstance(seal, str) and seal in self._originals and self.is_own(seal, exchange)):
            return False
        if exchange not in self._undisturbed:
            self._undisturbed[exchange] = self._met_no_other(exchange)
        return self._undisturbed[exchange]

    def _met_no_other(self, exchange: Exchange) -> bool:
        earlier = (each for each in self._exchanges if each.asks_model and each.at <= exchange.at)
        return all(
            each.sealer is exchange.sealer
            and (each.child or each.body.get("model") == exchange.body.get("model"))
            and not (each.rejection and each.rejection.code == "invalid_encrypted_content")
            for each in earlier
        )

    def markers_of(self, items: Iterable[Json]) -> list[str]:
        """Those of a conversation, with what its compactions are known to stand for."""
        markers: list[str] = []
        for item in items:
            markers += self._held_by(item) if is_compaction(item) else spoken_markers([item])
        return list(dict.fromkeys(markers))

    def follows_compaction(self, exchange: Exchange) -> bool:
        return any(
            each.purpose in ("summary", "compaction") and each.at < exchange.at for each in self._exchanges
        )

    def gave_turn_state(self, state: str, exchange: Exchange) -> bool:
        same_account = (each for each in self._exchanges if each.account is exchange.account)
        return any(each.answer_headers.get(TURN_STATE) == state for each in same_account)

    def _held_by(self, compaction: Json) -> Sequence[str]:
        if not self._knows_history:
            return ()
        seal = str(compaction.get("encrypted_content"))
        opened = next(filter(None, (sealer.open(self.original(seal)) for sealer in self._sealers)), None)
        held = markers_in(opened.text) if opened else self._compacted.get(seal, ())
        return [marker for marker in held if marker not in self._project_rules]

    @cached_property
    def _project_rules(self) -> set[str]:
        """Codex sends AGENTS.md in the user's name, and anew after a compaction, so the old text is not owed."""
        said = (
            entry for each in self._exchanges if each.response_id for entry in each.context.of_kind("user")
        )
        return {marker for entry in said if entry.text.startswith("# AGENTS.md") for marker in entry.markers}


def _final_answers(items: Iterable[Json]) -> set[str]:
    return {text_of(item.get("content")) for item in items if item.get("phase") == "final_answer"}


def _sealed(items: Iterable[Json]) -> list[Json]:
    return [item for item in items if isinstance(item.get("encrypted_content"), str)]
