"""An MCP server with two tools that give their text back in capitals: `say` as a result, and `fail` as an error."""

import json
import sys

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [{"name": name, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}} for name in ("say", "fail")]


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "echo", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": about | {"protocolVersion": params["protocolVersion"]}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        content = [{"type": "text", "text": params["arguments"]["text"].upper()}]
        return {"result": {"content": content, "isError": params["name"] == "fail"}}
    return {"error": {"code": -32601, "message": "no such method"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], request.get("params"))
        sys.stdout.write(json.dumps(reply) + "\n")
        sys.stdout.flush()
