"""Edits that put a few lines of faulty code where the reference gateway's requests or events pass."""

import textwrap

TURN, HTTP, SOCKET = "gateway/turn.py", "gateway/http_relay.py", "gateway/socket_relay.py"
HEADERS, UPSTREAM, GATEWAY = "gateway/headers.py", "gateway/upstream.py", "gateway/gateway.py"

SHORT_DEADLINE = {"deadline_seconds": 3}


def _function(signature, before, code, result):
    body = textwrap.indent("\n".join([before, textwrap.dedent(code).strip(), result]), "    ")
    return f"import json\nmemory = {{}}\ndef {signature}:\n{body}\n\n\n"


def before(file, line, code):
    """Put code in front of a line, at that line's indentation."""
    indent = line[: len(line) - len(line.lstrip())]
    return [(file, line, textwrap.indent(textwrap.dedent(code).strip(), indent) + "\n" + line)]


def on_request(code):
    """`code` changes the outgoing `body` or its input `items`. It can keep state in `memory`."""
    start = "body = json.loads(raw); items = body['input']"
    fault = _function(
        "faulty_request(raw, turn)", start, code, "return json.dumps({**body, 'input': items}).encode()"
    )
    return [
        (TURN, "class Turn:", fault + "class Turn:"),
        *before(
            TURN, "        self.record.provider = self.provider.name", "body = faulty_request(body, self)"
        ),
    ]


def on_event(code):
    """`code` changes `event`, its `item` or `response`, or the list of `events` that take its place."""
    start = (
        "if not raw.strip().startswith(b'{'): return [raw]\n"
        "event = json.loads(raw); events = [event]; kind = event['type']\n"
        "item = event.get('item') or {}; response = event.get('response') or {}"
    )
    fault = _function("faulty_events(raw)", start, code, "return [json.dumps(e).encode() for e in events]")
    as_sse = r"events = b''.join(b'data: %b\n\n' % e for d in event_data(events) for e in faulty_events(d))"
    send = "await self._client.send_frame(raw, WSMsgType.TEXT)"
    return [
        (HTTP, "async def relay_post(", fault + "async def relay_post("),
        *before(HTTP, "    if events:", as_sse),
        (SOCKET, "class SocketRelay:", fault + "class SocketRelay:"),
        (SOCKET, send, f"for raw in faulty_events(raw): {send}"),
    ]


def on_error(code):
    """`code` changes the `status` or the `error` of a refusal, on both transports."""
    answer = "        return body, web.Response(status=reply.status,"
    change = textwrap.indent(textwrap.dedent(code).strip(), "    ")
    over_http = f"if reply.status >= 400:\n    import json\n    status, error = reply.status, json.loads(body).get('error')\n{change}\n    reply.status, body = status, json.dumps({{'error': error}}).encode()"
    in_frame = f"if kind == 'error':\n    status, error = event['status'], event['error']\n{change}\n    event.update(status=status, error=error)"
    return before(UPSTREAM, answer, over_http) + on_event(in_frame)


def drop_response_header(pattern):
    return [(HEADERS, 'r"set-cookie|', f'r"{pattern}|set-cookie|')]
