"""The test proxy: the reference gateway, with faults at its edges that are switched while it runs.

It reads its orders from a file, and logs what it struck, or else all that it could have struck.
"""

import json
import os
import traceback
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path

import msgspec
from aiohttp import web
from msgspec import Struct

from tests.mutants import edges
from tests.mutants.model import mutant
from tests.sweep import faults, places
from tests.sweep.faults import COMPACTED, FIRST, LATER, Fault, Order, Situation

# ORDERS is a link, to a new file for each play.
FOLDER_VARIABLE, ORDERS, LOG = "SWEEP_FOLDER", "sweep-orders.json", "sweep-log.jsonl"
LONGEST_KNOWN_VALUE = 40


class Holder(Struct, frozen=True):
    """Something that could take a further field."""

    prefix: str
    names: tuple[str, ...]
    situation: Situation


class Sighting(Struct, frozen=True, omit_defaults=True):
    """One line of the log."""

    fault: Fault | None = None
    holder: Holder | None = None
    # A place, and a short value there as JSON.
    value: tuple[str, str] | None = None
    crash: str = ""


class Play:
    """What the proxy knows of the case that is being played."""

    def __init__(self, orders):
        self._orders = defaultdict(list)
        for order in orders:
            fault = order.fault
            self._orders[fault.place.rpartition(".")[0] if fault.adds_field else fault.place].append(order)
        self._logged = set()
        self._threads = {}
        self.moment, self.subscription, self.labels = FIRST, True, {}

    def note(self, request):
        """An answer has the moment of the latest request."""
        thread = request.headers.get("thread-id")
        sealed = request.items_of("compaction") if isinstance(request.items, list) else ()
        self.moment = COMPACTED if sealed else self._threads.get(thread, FIRST)
        if request.body.get("generate", True):
            self._threads[thread] = COMPACTED if self.moment == COMPACTED else LATER
        self.subscription, self.labels = request.provider == "official", {}

    def cross(self, roots, *, from_client):
        transport = "websocket" if "Upgrade" in edges.client_request.get().headers else "http"
        situation = Situation(transport, self.moment, from_client, self.subscription)
        parts = [part for root in roots for part in root.all()]
        try:
            (self._strike if self._orders else self._survey)(parts, situation)
        except Exception:
            # The case will fail, which must not count as a fault caught.
            self._log(Sighting(crash=traceback.format_exc()))
            raise

    def cross_headers(self, place, headers, *, from_client):
        sent = {name.lower(): value for name, value in headers.items()}
        self.cross(places.of_message(place, arrived := dict(sent)), from_client=from_client)
        for name in sent.keys() - arrived.keys():
            headers.popall(name)
        headers.update({name: str(value) for name, value in arrived.items() if value != sent.get(name)})

    def _strike(self, parts, situation):
        due = [
            (order, part)
            for part in parts
            for key in {part.place, part.prefix}
            for order in self._orders.get(key, ())
            if faults.meets(order, part, situation)
        ]
        # From the end, so that a part which goes leaves the others where they are.
        for order, part in reversed(due):
            faults.strike(order, part, situation)
            self._log(Sighting(order.fault))

    def _survey(self, parts, situation):
        for part in parts:
            for fault in faults.possible(part, situation):
                self._log(Sighting(fault))
            if part.prefix is not None:
                self._log(Sighting(holder=Holder(part.prefix, tuple(sorted(part.fields)), situation)))
            if isinstance(part.value, str | int | float) and len(str(part.value)) <= LONGEST_KNOWN_VALUE:
                self._log(Sighting(value=(part.place, json.dumps(part.value))))

    def _log(self, sighting):
        if sighting not in self._logged:
            self._logged.add(sighting)
            _log_file().write(msgspec.json.encode(sighting) + b"\n")


@cache
def _log_file():
    return Path(os.environ[FOLDER_VARIABLE], LOG).open("ab", buffering=0)


@lru_cache(maxsize=1)
def _play_of(file):
    return Play(msgspec.json.decode(file.read_bytes(), type=list[Order]))


def current_play():
    """None between cases, and in the gateway's own work."""
    client, file = edges.client_request.get(), Path(os.environ[FOLDER_VARIABLE], ORDERS)
    if client is None or client.path.startswith("/control/"):
        return None
    try:
        return _play_of(file.readlink())
    except FileNotFoundError:
        return None


def side_route():
    client = edges.client_request.get()
    route = client.path.removeprefix("/v1")
    return None if route.startswith("/responses") else f"routes[{client.method} {route}]"


@edges.around_provider
def in_requests_without_a_body(request, send):
    if request.method == "GET" and (play := current_play()):
        if not side_route():
            play.cross_headers("request-headers", request.headers, from_client=True)
        play.cross(places.of_message("query", query := dict(request.url.query)), from_client=True)
        request.url = request.url.with_query(query)
    return send(request)


@edges.on_event
def in_events(event):
    if not (play := current_play()):
        return None
    play.cross(places.of_event(events := [event], play.labels), from_client=False)
    if len(events) == 2 and event.kind == "response.output_item.done":
        # A further item is opened like any other.
        events.insert(1, {**events[1], "type": "response.output_item.added"})
    return events


@edges.on_response_headers
def in_headers_of_answers(headers):
    if (play := current_play()) and not side_route():
        place = "handshake-headers" if "Upgrade" in edges.client_request.get().headers else "headers"
        play.cross_headers(place, headers, from_client=False)


@edges.around_client
async def in_whole_answers(request, handle):
    answer = await handle(request)
    is_json = isinstance(answer, web.Response) and answer.content_type == "application/json"
    if not (is_json and request.method == "POST" and (play := current_play())):
        return answer
    body, head = json.loads(answer.body), {"status": answer.status}
    if route := side_route():
        parts = places.of_message(f"{route}.answer", body) if answer.status == 200 else []
    elif answer.status == 200:
        parts = [part for part in places.of_message("", body)[0].inner if part.key == "output"]
    else:
        parts = places.of_error(body.get("error") or {}, head)
    play.cross(parts, from_client=False)
    answer.set_status(head["status"])
    answer.body = json.dumps(body).encode()
    return answer


@mutant(
    edges.on_request,
    {},
    also=[in_requests_without_a_body, in_events, in_headers_of_answers, in_whole_answers],
)
def switchable(request):
    if not (play := current_play()):
        return
    kind, route = request.body.get("type", "response.create"), side_route()
    place = f"{route}.body" if route else "" if kind == "response.create" else f"frames[{kind}]"
    if not place:
        play.note(request)
    if request.transport == "http":
        play.cross_headers("request-headers", request.headers, from_client=True)
    play.cross(places.of_message(place, request.body), from_client=True)
