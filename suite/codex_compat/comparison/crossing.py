"""A value on its way through a gateway."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from codex_compat.surface.table import Change

# In a schema, the keys below `properties` are the user's names, and the others are keywords.
Mode = Literal["value", "schema", "names"]

_SCHEMA_ROOTS = ("parameters", "schema")
_NAMING_KEYWORDS = ("properties", "$defs", "definitions", "patternProperties")
_MAX_LABEL = 60


@dataclass(frozen=True)
class Crossing:
    """`place` is what the surface table knows it by. `path` also names the very tool or property."""

    place: str
    sent: Any
    arrived: Any
    # None while the two have yet to be compared.
    change: Change | None = None
    path: str = ""
    mode: Mode = "value"
    # The place of the schema that it lies in.
    root: str = ""
    # An element of a list, which counts as a whole.
    whole: bool = False

    @property
    def exact_place(self) -> str:
        return self.path or self.place

    def as_(self, change: Change) -> "Crossing":
        return replace(self, change=change)

    def field(self, key: str, sent: Any, arrived: Any) -> "Crossing":
        key = key[:_MAX_LABEL]
        path = f"{self.exact_place}.{key}" if self.exact_place else key
        if self.mode == "names":
            return Crossing(self.place, sent, arrived, None, path, "schema", self.root, whole=True)
        if self.mode == "schema":
            mode: Mode = "names" if key in _NAMING_KEYWORDS else "schema"
            return Crossing(f"{self.root}.{key}", sent, arrived, None, path, mode, self.root)
        place = f"{self.place}.{key}" if self.place else key
        if key in _SCHEMA_ROOTS and place.startswith(("tools[", "text.format.")):
            return Crossing(place, sent, arrived, None, path, "schema", place)
        return Crossing(place, sent, arrived, None, path)

    def element(self, sent: Any, arrived: Any) -> "Crossing":
        name = f"[{label(arrived if sent is None else sent)}]"
        place = self.place if self.root else self.place + name
        return Crossing(place, sent, arrived, None, self.exact_place + name, self.mode, self.root, whole=True)


def label(element: Any) -> str:
    """What kind of element it is, such as "user message"."""
    if not isinstance(element, dict):
        return ""
    return " ".join(str(element[key])[:_MAX_LABEL] for key in ("role", "type") if key in element)
