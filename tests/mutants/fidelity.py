"""Faults that lose or change a part of a request or a response."""

from tests.mutants.gateway_edits import (
    HEADERS,
    before,
    drop_response_header,
    on_event,
    on_request,
)
from tests.mutants.model import Mutant

SERVER = "gateway/server.py"


def serving_catalog(change):
    """Answer `/models` with one record, which `change` spoils."""
    code = f"""
        if request.path.endswith('/models'):
            record = dict(slug='m', display_name='M', supported_reasoning_levels=[], shell_type='unified_exec',
                visibility='list', supported_in_api=True, priority=1, support_verbosity=True,
                truncation_policy=dict(mode='tokens', limit=1), experimental_supported_tools=[], base_instructions='x')
            {change}
            return web.json_response(dict(models=[record]))
    """
    return before(SERVER, "    path = _BASE_PATH.sub(", code)


MUTANTS = [
    Mutant(
        "allows only the fields that it knows",
        on_request("body.pop('service_tier', None); body['reasoning'].pop('context', None)"),
        {
            "WIRE.request-fields": r"reasoning.context was lost\n  service_tier was lost",
            "WIRE.codex-request-intact": "service_tier was lost",
        },
    ),
    Mutant(
        "drops the settings of chained frames",
        on_request(
            "[body.pop(name, None) for name in ('reasoning', 'text') if 'previous_response_id' in body]"
        ),
        dict.fromkeys(("WIRE.later-request-fields", "WIRE.codex-request-intact"), "text was lost"),
        cases="websocket",
    ),
    Mutant(
        "pins the model",
        on_request("body['model'] = 'gpt-6.1-sol'"),
        {"WIRE.chosen-model-answers": "the first one answered"},
    ),
    Mutant(
        "lets the service truncate",
        on_request("body['truncation'] = 'auto'"),
        {"WIRE.request-fields": "truncation was added"},
    ),
    Mutant(
        "drops client_metadata",
        on_request("body.pop('client_metadata')"),
        {"WIRE.client-metadata": "client_metadata.x-codex-turn-state was lost"},
    ),
    Mutant(
        "empties replayed reasoning summaries",
        on_request("[i.update(summary=[]) for i in items if i.get('type') == 'reasoning']"),
        {"WIRE.codex-request-intact": r"input\[reasoning\].summary\[summary_text\] was lost"},
        cases="http",
    ),
    Mutant(
        "drops namespace tools",
        on_request("body['tools'] = [t for t in body['tools'] if t['type'] != 'namespace']"),
        {"WIRE.tool-definitions": r"tools\[mcp__notes/find_note\] was lost"},
    ),
    Mutant(
        "drops search options",
        on_request(
            "body['tools'] = [{'type': t['type']} if t['type'] == 'web_search' else t for t in body['tools']]"
        ),
        {"WIRE.tool-definitions": r"tools\[web_search\].external_web_access was lost"},
    ),
    Mutant(
        "drops additional_tools",
        on_request("items = [i for i in items if i.get('type') != 'additional_tools']"),
        {"WIRE.tools-as-input-items": r"tools\[apply_patch\] was lost"},
    ),
    Mutant(
        "drops the namespace of replayed calls",
        on_request("[i.pop('namespace', None) for i in items]"),
        {"WIRE.input-items": r"input\[function_call\].namespace was lost"},
    ),
    Mutant(
        "drops image detail",
        on_request("[part.pop('detail', None) for i in items for part in i['content']]"),
        dict.fromkeys(
            ("WIRE.content-parts", "WIRE.uploaded-files"), r"content\[input_image\].detail was lost"
        ),
    ),
    Mutant(
        "trims long histories",
        on_request("items = items[-300:]"),
        {"WIRE.long-history": r"input\[user message\] was lost"},
    ),
    Mutant(
        "limits requests to 4 MB",
        on_request("if len(raw) > 4 * 2**20: raise Refusal('request_too_large', 'Too large.', 413)"),
        {"WIRE.large-request": "status 413", "WIRE.request-too-large-for-a-frame": "status 413"},
    ),
    Mutant(
        "gives each request its own cache key",
        on_request("body['prompt_cache_key'] = __import__('uuid').uuid4().hex"),
        {"WIRE.cache-key-is-stable": "did not share"},
    ),
    Mutant(
        "keeps the encoding header of a decoded body",
        [(HEADERS, "(content|accept)-encoding", "accept-encoding")],
        {
            "WIRE.zstd-from-codex": "Content-Encoding|failed",
            "WIRE.zstd-large-request": "The request failed",
            "WIRE.zstd-compact-endpoint": "The compaction failed",
        },
    ),
    Mutant(
        "flattens namespaced calls",
        on_event("if 'namespace' in item: item['name'] = item.pop('namespace') + '__' + item['name']"),
        {"WIRE.output-items": r"output\[function_call\].namespace was lost"},
    ),
    Mutant(
        "flattens tools on the way out only",
        on_request("""
            inner = [{**t, 'name': n['name'] + '__' + t['name']} for n in body['tools'] for t in n.get('tools', [])]
            body['tools'] = inner + [t for t in body['tools'] if t['type'] != 'namespace']
        """),
        {"WIRE.output-items": r"output\[function_call\].namespace was lost"},
    ),
    Mutant(
        "lengthens call ids",
        on_event("if 'call_id' in item: item['call_id'] += 'x' * 70"),
        {"WIRE.output-ids-are-valid": "call_id is too long"},
    ),
    Mutant(
        "drops reasoning deltas",
        on_event("if kind == 'response.reasoning_summary_text.delta': events = []"),
        {"WIRE.deltas-add-up": "reasoning_summary_text.delta was lost"},
    ),
    Mutant(
        "drops cached token counts",
        on_event("(response.get('usage') or {}).pop('input_tokens_details', None)"),
        {"WIRE.usage": "usage.input_tokens_details was lost"},
    ),
    Mutant(
        "fills usage with empty details",
        on_event("(response.get('usage') or {}).setdefault('input_tokens_details', {})"),
        {
            "WIRE.sparse-usage-is-readable": "failed to parse|the client got|gave up on WebSocket|Codex counted"
        },
    ),
    Mutant(
        "drops end_turn",
        on_event("response.pop('end_turn', None)"),
        {"WIRE.unfinished-turn-goes-on": r"the client got \['ANSWER-1'\]"},
    ),
    Mutant(
        "drops Codex's response headers and events",
        drop_response_header("x-.*|openai-.*")
        + on_event("if kind in ('codex.rate_limits', 'response.metadata'): events = []"),
        {
            "WIRE.rate-limits-reach-codex": "no rate limits",
            "WIRE.turn-state-returns": "without the provider's x-codex-turn-state",
            "WIRE.response-headers": "headers.openai-model was lost",
            "WIRE.metadata-events": r"events\[response.metadata\] was lost",
        },
    ),
    Mutant(
        "serves a record without instructions",
        serving_catalog("del record['base_instructions']"),
        {"WIRE.served-catalog-is-usable": "missing both `base_instructions`"},
    ),
    Mutant(
        "serves a record with empty instructions",
        serving_catalog("record['base_instructions'] = ''"),
        {"WIRE.served-catalog-is-usable": "empty instructions"},
    ),
]
