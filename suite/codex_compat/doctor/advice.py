"""What to change, going by where a turn stopped."""

from collections.abc import Sequence

from codex_compat.profiles.model import Profile
from codex_compat.recording.calls import Call
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.provider import PROTOCOLS

_BY_OUTPUT = {
    "read-only file system": (
        "In the sandbox only ${state}, ${home} and $TMPDIR can be written. "
        "Point the subject's files there, or set private_tmp = true if it insists on /tmp."
    ),
    "error while loading shared libraries": (
        "Install that library. `deb` in [install] brings no dependencies: list them too, "
        'and set env.LD_LIBRARY_PATH = "${install}/usr/lib/x86_64-linux-gnu".'
    ),
    "nothing accepts connections": "The subject must listen on 127.0.0.1, at the port of `base_url`.",
    "was not found, or is not executable": (
        "A name is looked up on PATH. A path starts at the profile's folder, as in ./bin/my-gateway."
    ),
}


def on_start(profile: Profile, message: str) -> str:
    if profile.image and "permission denied" in message.lower():
        return 'An image runs as you. Put its data folder into [mounts], or set image_user = "0".'
    return next((advice for sign, advice in _BY_OUTPUT.items() if sign in message.lower()), "")


def _on_unknown_route(exchange: Exchange) -> str:
    turns = {
        name: path
        for name, each in PROTOCOLS.items()
        for (method, path), purpose in each.routes.items()
        if (method, purpose) == ("POST", "turn")
    }
    spoken = next((name for name, path in turns.items() if exchange.path.endswith(path)), exchange.protocol)
    advice = [f"The gateway asked the provider for {exchange.path}."]
    if spoken != exchange.protocol:
        where = "at the top of the profile" if exchange.provider == "official" else "in [providers.relay]"
        advice.append(f'Write protocol = "{spoken}" {where}.')
    if spoken == exchange.protocol or exchange.path != f"/v1{turns[spoken]}":
        advice.append(
            f"Only {turns[spoken]} is to be appended to ${{provider.url}}; "
            "${provider.origin} is the same without its path."
        )
    return " ".join(advice)


def on_turn(provider: str, calls: Sequence[Call], exchanges: Sequence[Exchange]) -> str:
    """`provider` is the one that the turn was meant for."""
    asked = [exchange for exchange in exchanges if exchange.method == "POST" or exchange.asks_model]
    refusals = [exchange.rejection for exchange in asked if exchange.rejection]
    statuses = {call.status for call in calls}
    if any(exchange.provider != provider for exchange in asked):
        return (
            "The turn went to the other provider. Start the gateway with ${provider.url} and "
            "${provider.key}, or give the profile `switch` steps."
        )
    if refusals and refusals[-1].status == 401:
        return (
            "The provider did not get its key. Give the gateway ${provider.key}, "
            'or set auth = "passthrough" if it forwards the client\'s.'
        )
    if refusals and refusals[-1].status == 404:
        return _on_unknown_route(asked[-1])
    if asked:
        return "The provider was reached, so the profile is right. `verify` shows what the gateway changed."
    if statuses & {401, 403}:
        return "The gateway refused the client. Set `client_key` to the key that it expects."
    if statuses & {400, 404, 405}:
        return "Check that `base_url` plus /responses is the gateway's route, and that it knows `model`."
    return (
        "No request reached a provider. The sandbox has no network: give the gateway ${provider.url}, "
        "or list the host that it insists on in providers.official.hosts."
    )
