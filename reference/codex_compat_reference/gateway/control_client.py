"""The command line's side of the control API."""

from http.client import HTTPConnection, HTTPException

import msgspec

from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.errors import ConfigError, NotRunning
from codex_compat_reference.gateway.wire import Json, parse_reply


def call(config: Config, route: str, body: Json | None = None) -> Json:
    connection = HTTPConnection("127.0.0.1", config.port, timeout=60)
    try:
        connection.connect()
        token = config.control_token or config.token_file.read_text().strip()
        method, data = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        connection.request(method, f"/control/{route}", data, {"Authorization": f"Bearer {token}"})
        reply = connection.getresponse()
        answer: Json = parse_reply(reply.read(), dict)
    except (OSError, HTTPException) as error:
        raise NotRunning(
            f"No gateway answered on port {config.port} ({error}). Start `serve` first."
        ) from None
    finally:
        connection.close()
    if reply.status != 200:
        raise ConfigError(answer.get("error", {}).get("message", f"The gateway answered {reply.status}."))
    return answer
