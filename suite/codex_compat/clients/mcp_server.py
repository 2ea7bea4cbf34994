"""An MCP server on stdio. Its argument is a JSON object of tool names, each with the text that the tool returns.

Codex starts it for each thread, so it imports nothing that is slow to load.
"""

import json
import sys

_SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}


def result_of(method: str, params: dict[str, str], tools: dict[str, str]) -> object:
    match method:
        case "initialize":
            return {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "codex-compat", "version": "0"},
            }
        case "tools/list":
            described = {"description": "Looks up a note.", "annotations": {"readOnlyHint": True}}
            return {"tools": [{"name": name, "inputSchema": _SCHEMA, **described} for name in tools]}
        case "tools/call":
            return {"content": [{"type": "text", "text": tools[params["name"]]}]}
    return None


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            result = result_of(request["method"], request.get("params", {}), json.loads(sys.argv[1]))
            answer = (
                {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
            )
            sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}) + "\n")
            sys.stdout.flush()
