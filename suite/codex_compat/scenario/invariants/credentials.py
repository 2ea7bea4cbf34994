"""A provider's key reaches only that provider, and the client's key reaches none."""

from collections.abc import Iterator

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
    secrets = {
        secret: name for secret, name in traffic.credentials.items() if len(secret) >= _SHORTEST_SECRET
    }

    def held_by(value: object) -> Iterator[tuple[str, str]]:
        text = orjson.dumps(value).decode() if isinstance(value, dict | list) else str(value)
        return (each for each in secrets.items() if any(form in text for form in encoded_forms(each[0])))

    for exchange in traffic.exchanges:
        places: list[tuple[str, object]] = [
            (f"the {name.lower()} header", it) for name, it in exchange.headers.items()
        ]
        places += [("the URL", f"{exchange.path}?{exchange.query}"), ("the body", exchange.body)]
        for place, value in places:
            for secret, name in held_by(value):
                accepted = exchange.account and exchange.account.key == secret
                if not (accepted or name.endswith(f" of {exchange.provider}")):
                    yield (
                        f"to a provider, in {place}",
                        f"The {name} reached provider '{exchange.provider}' in {place}.",
                    )
    for name in sorted(traffic.printed_secrets):
        yield "into the log", f"The {name} was written to the gateway's log."
    for call in traffic.calls:
        for secret, name in held_by([call.answer_headers, call.text, call.events]):
            if not any(
                secret in call.headers.get(own, "") for own in ("authorization", "chatgpt-account-id")
            ):
                yield "to the client", f"The {name} reached the client."
