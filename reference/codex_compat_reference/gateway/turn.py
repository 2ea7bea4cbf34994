"""One request and its reply, the same over HTTP and WebSocket."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile

import msgspec

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import Failure, read_failure
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.history import absent_from, compaction_seal, is_history, kind_of
from codex_compat_reference.gateway.repairs import REVIEWER, with_plain_tasks
from codex_compat_reference.gateway.restore import Restorer
from codex_compat_reference.gateway.trace import Record
from codex_compat_reference.gateway.wire import (
    COMPACTIONS,
    ENDINGS,
    Event,
    ItemHead,
    Json,
    Request,
    Response,
    input_items,
    parse_reply,
    parse_request,
)

FAILURES = ("response.failed", "error")


@dataclass(frozen=True)
class Chain:
    """A finished response and all that led to it, unparsed until a switch or a compaction needs the items."""

    response_id: str | None
    earlier: "Chain | None"
    request: bytes
    output: list[bytes]
    size: int

    def items(self) -> list[Json]:
        links: list[Chain] = [self]
        while earlier := links[-1].earlier:
            links.append(earlier)
        items: list[Json] = []
        for link in reversed(links):
            items += input_items(parse_request(link.request, Json))
            items += [parse_reply(item, dict) for item in link.output]
        return [item for item in items if kind_of(item) != "compaction_trigger"]


class Turn:
    def __init__(self, gateway: Gateway, transport: str, headers: Mapping[str, str], raw: bytes) -> None:
        self.request = parse_request(raw, Request)
        self.headers = headers
        self.provider = gateway.provider
        # What `previous_response_id` stands for, where the gateway knows it.
        self.earlier: Chain | None = None
        self.response_id: str | None = None
        # Whether the output that it has seen is surely its own, and all of it.
        self.whole = True
        self._gateway = gateway
        self._raw = raw
        self._thread = self.request.thread_id(headers)
        self._threads = [self._thread, *self.request.ancestors(headers)]
        self._output: list[bytes] = []
        self._size = len(raw)
        self._seals: set[str] = set()
        self._tried: set[str] = set()
        self._began = False
        self._stood_in = False
        self._relabel = False
        self._restorer = Restorer(gateway.config, gateway.store, self.provider, self._threads)
        self.record = Record(transport, self._thread, headers, raw, output=self._output)
        gateway.trace.add(self.record)
        gateway.stand_ins.saw(self._thread, self.request.model)

    async def choose_account(self) -> None:
        gateway = self._gateway
        provider = gateway.config.providers[self.provider.name]
        with self._noting_refusal():
            self.provider = await gateway.account(provider, self.headers, self.request, self._tried)
        self._restorer = Restorer(gateway.config, gateway.store, self.provider, self._threads)

    async def outgoing(self, *, replay: bool = False) -> bytes:
        """What to send. With `replay`, the provider gets the whole chain in place of its id."""
        body, seals = self._raw, self.request.seals
        with self._noting_refusal():
            if replay:
                body, seals = await asyncio.to_thread(self._unchained)
            if seals:
                body = await asyncio.to_thread(self._restorer.outgoing, body, seals)
        body = self._repaired(body)
        self.record.provider = self.provider.name
        self._gateway.trace.sent(self.record, body)
        return body

    def failure_in(self, event: bytes) -> Failure:
        return read_failure(self._gateway.secrets.hide_in_error(event))

    async def try_again(self, failure: Failure) -> bool:
        """Whether a different attempt is worth making. Never after output, which it would repeat."""
        if await self._gateway.rest(self.provider, failure):
            self._tried.add(self.provider.issuer)
            return not self._began
        if self._began:
            return False
        stand_ins = self._gateway.stand_ins
        if self.request.model == REVIEWER and not self._stood_in and failure.lacks(REVIEWER):
            stand_ins.lacking.add(self.provider.name)
            return stand_ins.model(self._threads) is not None
        if failure.error.get("code") == "invalid_encrypted_content" and not self._relabel:
            sent = parse_request(self.record.upstream_request or self._raw, Json)
            self._relabel = input_items(with_plain_tasks(sent)) != input_items(sent)
            return self._relabel
        return False

    async def saw_event(self, event: Event, raw: bytes) -> None:
        """Call before the client gets the event: a seal that Codex has must be on record."""
        self._began |= event.delta is not None or event.type.startswith("response.output")
        if event.response and event.response.id:
            self.response_id = event.response.id
        if event.type == "response.output_item.done":
            await self._saw_item(bytes(event.item))
        elif event.type in ENDINGS:
            await self.saw_ending(event.response or Response(error=event.error), raw)

    async def saw_ending(self, response: Response, raw: bytes) -> None:
        """The end of a stream, or a whole reply that was not streamed."""
        self.record.ending = raw
        self._gateway.trace.grew(self.record, len(raw))
        # An item that a stream began but never finished, as after an interrupt, is not in Codex's history.
        streamed = self._began
        for item in map(bytes, response.output or ()):
            # A provider may seal the same item anew for the final response.
            await (self._saw_seal(item) if streamed else self._saw_item(item))
        if response.error and response.error.code == "invalid_encrypted_content":
            await asyncio.to_thread(self._restorer.presumption_failed)

    def chain(self, response_id: str | None = None) -> Chain | None:
        """None if the gateway does not have all of it."""
        if not self.whole or (self.request.previous_response_id and not self.earlier):
            return None
        size = self._size + (self.earlier.size if self.earlier else 0)
        if size > self._gateway.config.limits.message_bytes:
            return None
        return Chain(response_id, self.earlier, self._raw, self._output, size)

    async def _saw_item(self, item: bytes) -> None:
        await self._saw_seal(item)
        self._size += len(item)
        if self._size - len(self._raw) <= self._gateway.config.limits.message_bytes:
            # As the client gets it, since a replay may take it to another provider.
            self._output.append(self._gateway.secrets.hide(item))
            self._gateway.trace.grew(self.record, len(item))

    async def _saw_seal(self, item: bytes) -> None:
        head = parse_reply(item, ItemHead)
        if head.seal and head.seal not in self._seals:
            self._seals.add(head.seal)
            await asyncio.to_thread(self._remember, head.seal, head.type in COMPACTIONS)

    def _remember(self, seal: str, compacts: bool) -> None:
        store = self._gateway.store
        store.add_seals([seal], self.provider.issuer)
        if compacts and (chain := self.chain()):
            store.add_source(seal, self._thread, _source(chain))

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.record.refusal = refusal.error
            raise

    def _repaired(self, raw: bytes) -> bytes:
        stand_ins = self._gateway.stand_ins
        lacking = self.request.model == REVIEWER and self.provider.name in stand_ins.lacking
        if lacking and (model := stand_ins.model(self._threads)):
            self._stood_in = True
            raw = msgspec.json.encode({**parse_request(raw, Json), "model": model})
        return msgspec.json.encode(with_plain_tasks(parse_request(raw, Json))) if self._relabel else raw

    def _unchained(self) -> tuple[bytes, list[str]]:
        body = parse_request(self._raw, Json)
        del body["previous_response_id"]
        body["input"] = [*(self.earlier.items() if self.earlier else ()), *input_items(body)]
        whole = msgspec.json.encode(body)
        return whole, parse_request(whole, Request).seals


def _source(chain: Chain) -> list[Json]:
    """What a compaction in this reply stands for: the input, and what the model added before it.

    The compact route first repeats the user's messages, and a final response repeats the seal.
    """
    asked = replace(chain, output=[]).items()
    output = (parse_reply(item, dict) for item in chain.output)
    added = takewhile(lambda item: not compaction_seal(item), output)
    return [item for item in (*asked, *absent_from(asked, added)) if is_history(item)]
