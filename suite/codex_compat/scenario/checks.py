"""Assertions that explain themselves in a report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from codex_compat.errors import Broken
from codex_compat.results.failures import Severity
from codex_compat_upstream.conversation import Context, ContextItem, Kind
from codex_compat_upstream.provider import Provider

_USUAL_KINDS: dict[str, Kind] = {"ASK": "user", "RULES": "instructions", "THOUGHT": "reasoning"}


def expect(
    condition: object,
    code: str,
    message: str,
    *,
    place: str = "",
    sent: object = "",
    arrived: object = "",
    severity: Severity | None = None,
) -> None:
    """An `assert` whose failure is known by its code and place, so that its message may be reworded."""
    if not condition:
        raise Broken(message, code=code, place=place, sent=sent, arrived=arrived, severity=severity)


@contextmanager
def premise() -> Iterator[None]:
    """Around the steps that only set a story up. Where one fails, the story's own claim was never tested."""
    try:
        yield
    except Broken as broken:
        broken.failures = tuple(replace(each, premise=True) for each in broken.failures)
        raise


def assert_knows(provider: Provider, markers: Sequence[str]) -> None:
    """The model's last turn had all these markers in its context, in whatever form."""
    context = provider.last_context
    if lost := [marker for marker in markers if marker not in context.markers]:
        raise Broken(
            f"The client got an answer, but the {provider.name} model never saw "
            f"{len(lost)} of {len(markers)} items: {', '.join(lost)}.",
            code="history-lost",
            sent=" ".join(markers),
            arrived=" ".join(context.markers),
            expected=[f"{number} {_usual_line(marker)}" for number, marker in enumerate(markers, 1)],
            seen=context.transcript(),
        )


def assert_never_saw(provider: Provider, markers: Sequence[str]) -> None:
    """No request to this provider held any of these markers."""
    for request in provider.requests:
        if found := [marker for marker in markers if marker in request.context.markers]:
            raise Broken(
                f"The {provider.name} provider was sent {', '.join(found)}, which it must not see.",
                code="must-not-see",
                place=f"{', '.join(found)} at {provider.name}",
                arrived=" ".join(request.context.markers),
                seen=request.context.transcript(),
            )


def _usual_line(marker: str) -> str:
    """How a marker would appear in a transcript, going by the names that contracts give them."""
    family = marker.partition("-")[0]
    entry = ContextItem("tool result" if family == "TOOL" else _USUAL_KINDS.get(family, "assistant"), marker)
    return Context.of([entry]).transcript()[0].removeprefix("1 ")
