"""Reading the place of a value that did not cross the gateway as it was sent."""

import re
from functools import lru_cache
from typing import NamedTuple

# The codes whose place is a path into a request or an answer.
DIFFERENCES = ("lost", "renamed", "changed", "moved", "repeated", "added")

_AREAS = {
    "request-headers": "request headers",
    "headers": "response headers",
    "handshake-headers": "response headers",
    "input": "input",
    "prefix": "input",
    "instructions": "input",
    "tools": "tools",
    "events": "events",
    "output": "output",
    "usage": "usage",
    "error": "errors",
    "status": "errors",
    "ending": "ending",
    "close": "errors",
    "routes": "routes",
    "query": "routes",
    "frames": "frames",
    "response": "response fields",
}
_TO_PROVIDER = ("request headers", "request fields", "input", "tools", "routes", "frames")
_STEP = re.compile(r"\[[^\]]*\]?|[^.\[]+")


class Place(NamedTuple):
    area: str
    # Within the area: the field, header, item or event, and the path inside that.
    element: str
    inside: tuple[str, ...]

    @property
    def to_provider(self) -> bool:
        return self.area in _TO_PROVIDER

    @property
    def leaf(self) -> str:
        return (self.element, *self.inside)[-1]


@lru_cache(maxsize=4096)
def is_path(place: str) -> bool:
    """A story may name a place in words instead, as in "non-Latin text"."""
    return " " not in re.sub(r"\[.*\]", "", place)


@lru_cache(maxsize=4096)
def read_place(place: str) -> Place:
    """`input[function_call].namespace` is in the area "input", at the element `function_call`."""
    steps = [step.strip("[]") for step in _STEP.findall(place)] or [""]
    if steps[0] == "response" and steps[1:] and steps[1] in ("usage", "error", "output"):
        steps = steps[1:]
    if steps[0] not in _AREAS:
        return Place("request fields", steps[0], tuple(steps[1:]))
    area = _AREAS[steps[0]]
    if area == "events" and steps[1:] and steps[1] in ("error", "response.failed") and steps[2:]:
        area = "errors"
    return Place(area, steps[1 % len(steps)], tuple(steps[2:]))
