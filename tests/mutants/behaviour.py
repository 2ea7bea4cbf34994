"""Faults in streaming, in errors and in the life of a WebSocket."""

from tests.mutants.gateway_edits import (
    HTTP,
    SHORT_DEADLINE,
    SOCKET,
    before,
    drop_response_header,
    on_error,
    on_event,
    on_request,
)
from tests.mutants.model import Mutant

READ_CHUNK = "            await _pass_on(buffer.feed(chunk), turn, answer)"
END_OF_STREAM = "        await _pass_on(bytes(buffer.unfinished), turn, answer)"
SOCKET_DIED = "                # The chain died with the provider's socket."
COMPLETED = """b'{"type":"response.completed","response":{"id":"resp_1"}}'"""
LOOKS_COMPLETE = "Codex was told that the answer was complete"
COMPLETE_OVER_HTTP = rf"await answer.write(b'data: %b\n\n' % {COMPLETED})"

MUTANTS = [
    Mutant(
        "buffers the stream",
        on_event("""
            memory.setdefault('held', []).append(event)
            events = memory.pop('held') if kind == 'response.completed' else []
        """),
        {"WIRE.stream-is-not-buffered": "No text reached the client"},
        cases="codex:http or scripted:websocket",
        profile=SHORT_DEADLINE,
    ),
    Mutant(
        "holds reasoning until the answer begins",
        on_event("""
            memory.setdefault('held', []).append(event)
            events = [] if 'reasoning' in kind else memory.pop('held')
        """),
        {"WIRE.reasoning-is-not-buffered": "No reasoning reached the client"},
        cases="http",
        profile=SHORT_DEADLINE,
    ),
    Mutant(
        "decodes each chunk by itself",
        before(HTTP, READ_CHUNK, "chunk = chunk.decode(errors='replace').encode()"),
        {"WIRE.split-character": "deltas add up to"},
        cases="http",
    ),
    Mutant(
        "splits lines as Python does",
        on_event("if len(raw.decode().splitlines()) > 1: events = []"),
        {"WIRE.chunks-split-anywhere": "deltas add up to"},
    ),
    Mutant(
        "skips events over 1 MB",
        on_event("if len(raw) > 2**20 and kind != 'response.completed': events = []"),
        {"WIRE.large-event": "cut or changed"},
    ),
    Mutant(
        "reads only data lines with a space",
        before(HTTP, READ_CHUNK, "chunk = chunk.replace(b'data:{', b'other:{')"),
        {"WIRE.legal-streams-are-accepted": "no space after data:"},
        cases="http",
    ),
    Mutant(
        "takes items only from the final response",
        on_event("""
            if kind == 'response.output_item.done': events = []
            events[:0] = [{'type': 'response.output_item.done', 'item': i} for i in response.get('output', [])]
        """),
        {"WIRE.legal-streams-are-accepted": "an empty output in response.completed"},
    ),
    Mutant(
        "holds the last event until the stream closes",
        before(HTTP, READ_CHUNK, "if b'response.completed' in chunk: chunk += await reply.content.read()"),
        {"WIRE.completion-is-not-held-back": "did not end"},
        cases="http",
        profile=SHORT_DEADLINE,
    ),
    Mutant(
        "completes every stream that ends",
        before(HTTP, END_OF_STREAM, COMPLETE_OVER_HTTP)
        + before(HTTP, "        # With no closing chunk", COMPLETE_OVER_HTTP)
        + before(SOCKET, SOCKET_DIED, f"await self._client.send_frame({COMPLETED}, WSMsgType.TEXT)"),
        {
            "WIRE.cut-stream-is-not-complete": LOOKS_COMPLETE,
            "WIRE.stream-cut-between-items-is-not-complete": LOOKS_COMPLETE,
            "WIRE.reset-stream-is-not-complete": LOOKS_COMPLETE,
        },
    ),
    Mutant(
        "reports every ending as completed",
        on_event(
            "if kind in ('response.failed', 'response.incomplete'): event['type'] = 'response.completed'"
        ),
        {
            "WIRE.failed-stream-is-not-complete": LOOKS_COMPLETE,
            "WIRE.incomplete-stream-is-not-complete": LOOKS_COMPLETE,
        },
    ),
    Mutant(
        "retries after output has gone out",
        before(
            HTTP,
            "        # With no closing chunk",
            """
            again = await turn._gateway.upstream.request(turn.provider, '/responses', request.headers, turn._raw)
            await answer.write(await again.read())
            """,
        ),
        {"WIRE.retry-never-duplicates-output": "text of two attempts"},
        cases="http",
    ),
    Mutant(
        "carries on after the client has left",
        [
            (
                HTTP,
                "async def relay_post(",
                "import asyncio\nasync def relay_post(*given):\n    return await asyncio.shield(relay_to_end(*given))\nasync def relay_to_end(",
            ),
            (SOCKET, "await asyncio.shield(relay.close())", "pass"),
            (
                HTTP,
                "        await answer.write(events)",
                "        with __import__('contextlib').suppress(OSError): await answer.write(events)",
            ),
        ],
        {
            "WIRE.leaving-cancels-upstream": "did not cancel its request",
            "WIRE.leaving-cancels-stalled-upstream": "did not cancel its request",
            "WIRE.leaving-cancels-unanswered-request": "did not cancel its request",
        },
        cases="http and not stalled or websocket and stalled",
        profile=SHORT_DEADLINE,
    ),
    Mutant(
        "hands an unfinished answer to the next turn",
        on_event("""
            if kind.endswith('text.delta'): memory['text'] = memory.get('text', '') + event['delta']
            if kind.endswith('item.done'): item['content'][0]['text'] = memory.pop('text')
        """),
        {"WIRE.turn-after-interrupt": "but the client got"},
    ),
    Mutant(
        "gives every failure one code",
        on_event("if kind == 'response.failed': response['error']['code'] = 'upstream_error'"),
        {
            "WIRE.overflow-is-recognised": "An overflow was retried",
            "WIRE.quota-is-recognised": "not 'usageLimitExceeded'",
            "WIRE.overload-is-recognised": "not 'serverOverloaded'",
            "WIRE.failure-codes-survive": "upstream_error",
        },
    ),
    Mutant(
        "wraps every refusal in a 502",
        on_error("status, error = 502, {'message': 'Upstream error.', 'code': '502'}"),
        {
            "WIRE.usage-limit-is-recognised": "not 'usageLimitExceeded'",
            "WIRE.bad-request-is-final": "retried",
            "WIRE.refusal-code-survives": "the client got '502'",
        },
    ),
    Mutant(
        "drops Retry-After",
        drop_response_header("retry-after") + on_event("event.pop('headers', None)"),
        {"WIRE.retry-after-survives": "without its Retry-After"},
    ),
    Mutant(
        "drops the time of a limit's reset",
        on_error("error.pop('resets_at', None)"),
        {"WIRE.usage-limit-is-recognised": "could not tell when"},
    ),
    Mutant(
        "swallows error events",
        on_event("if kind == 'error': events = [{'type': 'response.failed', 'response': {}}]"),
        {"WIRE.error-event-is-explained": "code did not reach the client"},
    ),
    Mutant(
        "reports a server error as a bad request",
        on_error("status = 400"),
        {"WIRE.server-error-is-retryable": "failed", "WIRE.outage-is-retryable": "arrived as a 400"},
    ),
    Mutant(
        "makes a rate limit final",
        on_event("if kind == 'response.failed': response['error']['code'] = 'insufficient_quota'"),
        {"WIRE.rate-limit-is-retryable": "failed"},
    ),
    Mutant(
        "answers a rejected key with an empty stream",
        before(
            HTTP,
            "        turn.record.status = reply.status",
            "if reply.status == 401: return web.Response(content_type='text/event-stream')",
        ),
        {"WIRE.rejected-key-is-visible": "got no error"},
        cases="http",
    ),
    Mutant(
        "blocks a thread after one refusal",
        on_request("""
            if memory.get(turn._thread): raise Refusal('blocked', 'This thread has failed before.')
            memory[turn._thread] = b'ASK-2' in raw
        """),
        {"WIRE.turn-after-error": "failed before"},
    ),
    Mutant(
        "drops previous_response_id",
        on_request("body.pop('previous_response_id', None)"),
        {
            "WIRE.warm-up": "never saw .*RULES-1",
            "WIRE.chaining": "never saw 2 of 3",
            "WIRE.unknown-anchor-is-refused": "history nobody has",
        },
    ),
    Mutant(
        "hides the code of socket errors",
        on_event(
            "if kind == 'error': event['error'] = {'message': 'Upstream error.', 'code': 'upstream_error'}"
        ),
        {"WIRE.lost-anchor-recovers": "Upstream error", "WIRE.expired-socket-recovers": "Upstream error"},
        cases="websocket",
    ),
    Mutant(
        "chains HTTP requests itself, with no recovery",
        on_request("if len(items) > 2: body['previous_response_id'] = 'resp_1'; items = items[-1:]"),
        {"WIRE.own-lost-anchor-recovers": "previous_response_id"},
    ),
    Mutant(
        "reconnects quietly and sends only the delta",
        [(SOCKET, "if link is self._link or link.turns:", "if link.turns:")]
        + before(
            SOCKET,
            "        if switched:",
            """
            if self._link.socket.closed or self._link not in self._readers or b'ASK-2' in raw:
                await self._move_to(turn.provider)
                frame = frame.replace(b'"previous_response_id"', b'"user"')
            """,
        ),
        {"WIRE.dropped-socket-recovers": "never saw 2 of 3"},
    ),
    Mutant(
        "accepts an upgrade that the provider refused",
        [
            (
                SOCKET,
                "        return refused.answer",
                "        await client.prepare(request)\n        async for _ in client: await client.send_json({'type': 'error', 'status': 400, 'error': {'message': 'No socket.'}})\n        return client",
            )
        ],
        {"WIRE.http-only-provider": "No socket"},
    ),
    Mutant(
        "refuses every upgrade",
        before(SOCKET, "    provider = gateway.provider", "return web.Response(status=426)"),
        {"WIRE.turn": "gave up on WebSocket|upgrade was refused"},
        cases="websocket",
    ),
]
