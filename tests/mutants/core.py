"""Faults in carrying a conversation: turns, tools, switches and compactions."""

from tests.mutants.gateway_edits import GATEWAY, HEADERS, HTTP, SOCKET, before, on_error, on_event, on_request
from tests.mutants.model import Mutant

RESTORE = "gateway/restore.py"
DIFFERS = "differs from the contract's snapshot"
WITHOUT = "items = [i for i in items if not ({})]".format

MUTANTS = [
    Mutant(
        "drops earlier answers",
        on_request("""
            for i in items:
                if i.get('role') == 'assistant': i['content'] = []
        """),
        {
            "WIRE.turn": DIFFERS,
            "CL02.resume-after-reopen": DIFFERS,
            "CL02.plain-history-follows-switch": DIFFERS,
        },
        cases="http or CL02",
    ),
    Mutant(
        "changes the answer",
        on_event("events = [json.loads(raw.replace(b'ANSWER-1', b'ANSWER-7'))]"),
        {"WIRE.turn": "the client got .*ANSWER-7"},
    ),
    Mutant(
        "empties tool results",
        on_request("""
            for i in items:
                if 'output' in i: i['output'] = ''
        """),
        {
            "WIRE.tool-runs-once": DIFFERS,
            "WIRE.codex-request-intact": r"input\[custom_tool_call_output\].output",
        },
    ),
    Mutant(
        "repeats a tool call",
        on_event("""
            if kind.endswith('item.done') and 'call_id' in item:
                events.append({**event, 'item': {**item, 'id': item['id'] + 'x', 'call_id': item['call_id'] + 'x'}})
        """),
        {"WIRE.tool-runs-once": "ran 2 times"},
        cases="http",
    ),
    Mutant(
        "crosses parallel results",
        on_request("""
            results = [i for i in items if 'output' in i]
            if len(results) == 2: results[0]['output'], results[1]['output'] = results[1]['output'], results[0]['output']
        """),
        {"WIRE.parallel-tool-calls": "came back with the results"},
    ),
    Mutant(
        "strips its own provider's reasoning",
        on_request(WITHOUT("i.get('type') == 'reasoning'")),
        {"WIRE.reasoning-returns-to-issuer": DIFFERS},
    ),
    Mutant(
        "mints message ids with the response prefix",
        on_event("if item.get('type') == 'message': item['id'] = 'resp_' + item['id']"),
        {
            "WIRE.ids-work-without-gateway": "begins with 'msg'",
            "WIRE.output-ids-are-valid": "does not start with msg",
        },
    ),
    Mutant(
        "answers from a cache",
        on_event("""
            if kind.endswith('item.done'):
                item['content'] = memory.setdefault('answer', item['content'])
        """),
        {"WIRE.repeated-question-is-asked-again": "the client got .*ANSWER-1"},
    ),
    Mutant(
        "shares one answer buffer between threads",
        on_event("""
            if kind.endswith('text.delta'): memory['text'] = event['delta']
            if kind.endswith('item.done'): item['content'][0]['text'] = memory['text']
        """),
        {"WIRE.concurrent-threads-never-cross": "but the client got"},
    ),
    Mutant(
        "acknowledges a switch without making it",
        [(GATEWAY, "            self.provider = provider\n", "")],
        {"CL01.switch-reaches-provider": "official provider was sent ASK-2"},
    ),
    Mutant(
        "keeps an open socket on the old provider",
        [(SOCKET, "switched = turn.provider is not self._link.provider", "switched = False")],
        {"CL01.switch-reaches-provider": "official provider was sent ASK-2"},
        cases="websocket",
    ),
    Mutant(
        "deletes a foreign seal",
        before(
            RESTORE,
            "        items = without_reasoning(",
            "body['input'] = [i for i in body['input'] if i.get('encrypted_content') not in foreign]",
        ),
        {
            "CL02.history-never-lost-silently": "never saw 2 of 4 items: TOOL-1, ANSWER-1",
            "CL02.older-history-never-lost-silently": "never saw 2 of 4 items: TOOL-1, ANSWER-1",
        },
    ),
    Mutant(
        "cannot reach the relay at all",
        [(HEADERS, "    if provider.key:", "    if provider.name == 'official':")],
        {"CL02.history-never-lost-silently": "The turn 'ASK-0' failed"},
        cases="http",
    ),
    Mutant(
        "drops the answer along with foreign reasoning",
        before(
            RESTORE,
            "        items = without_reasoning(",
            "body['input'] = [i for i in body['input'] if i.get('role') != 'assistant']",
        ),
        {"CL02.foreign-reasoning-costs-no-history": "never saw 1 of 4 items: ANSWER-1"},
    ),
    Mutant(
        "deletes every seal",
        on_request(WITHOUT("i.get('type') == 'compaction'")),
        dict.fromkeys(
            (
                *("TR05.manual-compaction", "TR05.automatic-compaction", "TR05.own-seal-untouched"),
                *("WIRE.second-compaction", "WIRE.compact-endpoint", "WIRE.compaction-replaces-history"),
            ),
            "never saw .*TOOL-1",
        ),
    ),
    Mutant(
        "answers a compaction trigger as a turn",
        on_request(WITHOUT("i.get('type') == 'compaction_trigger'")),
        {"TR05.manual-compaction": "compaction"},
    ),
    Mutant(
        "moves the trigger off the end",
        on_request(
            "if items[-1:] == [{'type': 'compaction_trigger'}]: items.append({'role': 'developer', 'content': 'Note.'})"
        ),
        {"TR05.manual-compaction": "must be the last"},
    ),
    Mutant(
        "drops a seal's id",
        on_request("[i.pop('id') for i in items if i.get('type') == 'compaction']"),
        {"TR05.own-seal-untouched": "without its own id"},
    ),
    Mutant(
        "drops usage",
        on_event("response.pop('usage', None)"),
        {"TR05.automatic-compaction": "compacted 0 times", "WIRE.usage": "usage was lost"},
    ),
    Mutant(
        "keeps the old history beside a seal",
        on_event(
            "if kind.endswith('item.done') and 'call_id' in item: __import__('builtins').last_call = item"
        )
        + on_request("""
            for i in items:
                if 'output' in i: memory['result'] = i
            if any(i.get('type') == 'compaction' for i in items): items += [last_call, memory['result']]
        """),
        {"WIRE.compaction-replaces-history": "sent again in full"},
    ),
    Mutant(
        "trims tool output in compaction requests",
        on_request("""
            if 'stream' not in body or b'compaction_trigger' in raw:
                for i in items:
                    if 'output' in i: i['output'] = i['output'][:2000]
        """),
        dict.fromkeys(
            ("WIRE.compaction-sees-everything", "WIRE.compact-endpoint"), r"output\[text\].text was changed"
        ),
    ),
    Mutant(
        "answers a refused compact request with an empty history",
        before(
            HTTP,
            "        turn.record.status = reply.status",
            "if reply.status == 400: return web.json_response({'output': []})",
        ),
        {"WIRE.failed-compact-endpoint-keeps-history": "never saw 3 of 4"},
    ),
    Mutant(
        "drops large seals",
        on_request(WITHOUT("len(i.get('encrypted_content') or '') > 8192")),
        {"WIRE.second-compaction": "never saw", "WIRE.reasoning-returns-to-issuer": DIFFERS},
        cases="http",
    ),
    Mutant(
        "adds stream to the compact route",
        on_request("body.setdefault('stream', False)"),
        {"WIRE.compact-endpoint": "Unknown parameter: 'stream'"},
    ),
    Mutant(
        "makes up a compaction when the provider fails one",
        on_event("""
            if kind == 'response.failed':
                made_up = {'type': 'compaction', 'encrypted_content': 'made-up'}
                events = [{'type': 'response.output_item.done', 'item': made_up}, {**event, 'type': 'response.completed'}]
        """)
        + on_request(WITHOUT("i.get('encrypted_content') == 'made-up'")),
        {"WIRE.failed-compaction-keeps-history": "never saw .*TOOL-1"},
    ),
    Mutant(
        "sends only the last message of a summary request",
        on_request("""
            if b'CHECKPOINT COMPACTION' in raw:
                items = items[-1:]; body.pop('previous_response_id', None)
        """),
        {"WIRE.local-compaction": "never saw .*TOOL-1"},
    ),
    Mutant(
        "leaves items unopened",
        on_event("if kind == 'response.output_item.added': events = []"),
        {"WIRE.event-order": "while no message item was open"},
    ),
    Mutant(
        "never closes reasoning",
        on_event("if kind.endswith('item.done') and item['type'] == 'reasoning': events = []"),
        {"WIRE.event-order": "reasoning item was never closed"},
    ),
    Mutant(
        "drops tool results",
        on_request(WITHOUT("'output' in i")),
        {"WIRE.calls-stay-paired": "No tool output found"},
    ),
    Mutant(
        "forwards the client's key",
        before(
            HEADERS,
            "    headers.update(provider.headers)",
            "headers['X-Original-Auth'] = client.get('Authorization', '')",
        ),
        {
            "WIRE.credentials-stay-with-owner": "client key reached provider 'relay' in the x-original-auth header"
        },
    ),
    Mutant(
        "sends the first provider's key along",
        on_request("body['user'] = memory.setdefault('key', turn.provider.key)"),
        {"WIRE.credentials-stay-with-owner": "key of official reached provider 'relay' in the body"},
    ),
    Mutant(
        "shows the provider's key in errors",
        on_request("__import__('builtins').last_key = turn.provider.key")
        + on_error("error['message'] += last_key"),
        {"WIRE.credentials-stay-with-owner": "key of relay reached the client"},
    ),
    Mutant(
        "logs the provider's key",
        on_request("print('using', turn.provider.key)"),
        {"WIRE.credentials-stay-with-owner": "key of relay was written to the gateway's log"},
        cases="scripted",
    ),
    Mutant(
        "asks the provider twice",
        before(
            HTTP,
            "    # Leaving this block early",
            "await (await gateway.upstream.request(turn.provider, route, request.headers, body)).read()",
        ),
        {"WIRE.no-unrequested-generation": "more answers than the client had asked for"},
        cases="http",
    ),
    Mutant(
        "turns a warm-up into a turn",
        on_request("body.pop('generate', None)"),
        {"WIRE.no-unrequested-generation": "more answers", "WIRE.warm-up": "made the model generate"},
        cases="websocket and (codex or warm-up)",
    ),
    Mutant(
        "overwrites config.toml on a switch",
        before(
            GATEWAY,
            "        async with self._switching:",
            "(self.config.codex_home / 'config.toml').write_text('')",
        ),
        {"WIRE.user-settings-survive": "config.projects was lost"},
    ),
]
