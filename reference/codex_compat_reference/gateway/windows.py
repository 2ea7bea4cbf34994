"""A model's capacity and the client's default window, which are two numbers."""

from dataclasses import dataclass

from codex_compat_reference.gateway.wire import Json

LONG_WINDOW = 1_000_000
# What Codex itself assumes for a model that it does not know.
UNKNOWN_MODEL_WINDOW = 272_000
# The share of a window at which Codex compacts.
_COMPACT_AT_PERCENT = 90


@dataclass(frozen=True)
class Facts:
    """What one source says about a model. None is silence."""

    capacity: int | None = None
    modalities: tuple[str, ...] | None = None
    input_limit: int | None = None
    converses: bool = True


@dataclass(frozen=True)
class Window:
    default: int
    capacity: int

    @property
    def explicit_choices(self) -> list[int]:
        return sorted({min(LONG_WINDOW, self.capacity), self.capacity})


def tokens(value: object) -> int | None:
    """A valid window is a positive integer that Codex can hold. `true` and "128000" are not."""
    return value if type(value) is int and 0 < value < 2**53 else None


def modalities(value: object) -> tuple[str, ...] | None:
    """Only those that every Codex knows, since one unknown value rejects a whole catalog."""
    if not isinstance(value, list) or "text" not in value:
        return None
    return tuple(kind for kind in ("text", "image") if kind in value)


def compaction_limit(record: Json, capacity: int, published: Facts) -> int | None:
    """Where less than the window may be input, Codex must compact as if the window ended there."""
    limit = published.input_limit
    # A service that declares more than models.dev knows is not bound by what models.dev says of the input.
    if not limit or limit >= capacity or capacity > (published.capacity or capacity):
        return None
    return min(limit * _COMPACT_AT_PERCENT // 100, tokens(record.get("auto_compact_token_limit")) or limit)


def window_of(record: Json, declared: Facts, published: Facts) -> Window:
    """From the client's record, the service's declaration and models.dev."""
    usual, largest = tokens(record.get("context_window")), tokens(record.get("max_context_window"))
    capacity = declared.capacity or published.capacity or largest or usual or UNKNOWN_MODEL_WINDOW
    default = usual or largest or capacity
    return Window(min(default, capacity), capacity)
