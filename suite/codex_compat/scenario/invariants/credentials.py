"""A provider's key reaches only that provider, and the client's key reaches none."""

from collections.abc import Iterator
from functools import lru_cache

import orjson

from codex_compat.recording.encodings import encoded_forms
from codex_compat.results.failures import Failure, failure
from codex_compat.scenario.traffic import Traffic

# A shorter client key, such as "x", could occur in a request by chance.
_SHORTEST_SECRET = 8


def check(traffic: Traffic) -> list[Failure] | None:
    if not (traffic.exchanges or traffic.printed_secrets):
        return None
    return [failure("credential-leaked", message, place=place) for place, message in _leaks(traffic)]


def _leaks(traffic: Traffic) -> Iterator[tuple[str, str]]:
    asked = [([*each.headers.values()], each.path, each.query, each.body) for each in traffic.exchanges]
    answered = [[call.answer_headers, call.text, call.events] for call in traffic.calls]
    # Nearly always no secret is anywhere but in its own header, and one search of everything shows that.
    secrets = dict(_held_by([asked, answered], traffic.credentials))

    for exchange in traffic.exchanges:
        places: list[tuple[str, object]] = [
            (f"the {name.lower()} header", it) for name, it in exchange.headers.items()
        ]
        places += [("the URL", f"{exchange.path}?{exchange.query}"), ("the body", exchange.body)]
        for place, value in places:
            for secret, name in _held_by(value, secrets):
                accepted = exchange.account and exchange.account.key == secret
                if not (accepted or name.endswith(f" of {exchange.provider}")):
                    yield (
                        f"to a provider, in {place}",
                        f"The {name} reached provider '{exchange.provider}' in {place}.",
                    )
    for name in sorted(traffic.printed_secrets):
        yield "into the log", f"The {name} was written to the gateway's log."
    for call, answer in zip(traffic.calls, answered, strict=True):
        for secret, name in _held_by(answer, secrets):
            if not any(
                secret in call.headers.get(own, "") for own in ("authorization", "chatgpt-account-id")
            ):
                yield "to the client", f"The {name} reached the client."


@lru_cache(maxsize=1024)
def _telling_forms(secret: str) -> list[bytes]:
    """A form that holds another needs no search of its own."""
    forms = encoded_forms(secret)
    return [form.encode() for form in forms if not any(other in form for other in forms - {form})]


def _held_by(value: object, secrets: dict[str, str]) -> Iterator[tuple[str, str]]:
    raw = orjson.dumps(value) if isinstance(value, dict | list) else str(value).encode(errors="replace")
    for secret, name in secrets.items():
        if len(secret) >= _SHORTEST_SECRET and any(form in raw for form in _telling_forms(secret)):
            yield secret, name
