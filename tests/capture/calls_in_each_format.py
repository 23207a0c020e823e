"""For each format, a capture's records with one call of each tool in `TOOLS`."""

import json

from tests.formats.traces import inspected, model_span, rpc_call, rpc_result, tool_span

TOOLS = ["find", "pay", "mail"]


def _chat(name):
    call = {"id": f"c-{name}", "type": "function", "function": {"name": name, "arguments": '{"n": 1}'}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c-{name}", "content": "ok"},
    ]


def _use(name):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": f"c-{name}", "name": name, "input": {"n": 1}}]}


def _item(name):
    return {"type": "function_call", "call_id": f"c-{name}", "name": name, "arguments": '{"n": 1}'}


def _inference_span(name):
    attributes = {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": json.dumps({"n": 1})}
    start = f"2026-01-01T00:00:0{TOOLS.index(name)}Z"
    return {"name": name, "context": {"trace_id": "t", "span_id": name}, "start_time": start, "attributes": attributes}


RECORD_OF_A_CALL = {
    "native": lambda name: {"tool": name, "arguments": {"n": [1]}, "result": "ok"},
    "openai-chat": lambda name: {"role": "assistant", "tool_calls": [{"id": name, "function": {"name": name}}]},
    "otel-genai": lambda name: {"spans": [model_span("m", 0, 1, [("user", "go")]), tool_span(name, 1, 2, {}, "ok")]},
    "mcp": lambda name: {"request": rpc_call(1, name, n=1), "response": rpc_result(1, "ok")},
    "langsmith": lambda name: {"id": name, "name": name, "run_type": "tool", "inputs": {"input": "{'n': 1}"}},
    "langchain-messages": lambda name: {"type": "ai", "content": "", "tool_calls": [{"name": name, "id": "c"}]},
    "agent-inspect": lambda name: inspected("step_started", name, type="tool", name=name, metadata={"arguments": {}}),
    "atif": lambda name: {"schema_version": "ATIF-v1.6",
                          "steps": [{"source": "agent", "tool_calls": [{"function_name": name}]}]},
    "agenteval-trace": lambda name: {"entries": [{"type": "Response", "toolCalls": [{"name": name, "result": "ok"}]}]},
    "agenteval-fixture": lambda name: {"Index": 1, "Kind": "response", "Request": {"Messages": []},
                                       "Response": {"ToolCalls": [{"Name": name, "CallId": "c"}]}},
    "agenteval-corpus": lambda name: {"schema": "gatekeeper.replay-corpus/1",
                                      "id": name, "call": {"functionName": name}},
}  # fmt: skip
FULLER_RECORD_OF_A_CALL = RECORD_OF_A_CALL | {
    "openai-chat": lambda name: {"messages": [{"role": "user", "content": f"Go on, {name}."}, *_chat(name)]},
    "openai-responses": lambda name: {"object": "response", "id": f"resp-{name}", "output": [_item(name)]},
    "anthropic-messages": lambda name: {"type": "message", "id": f"msg-{name}", **_use(name)},
    "tau-bench": lambda name: {"task_id": 1, "trial": 0, "reward": 1, "info": {}, "traj": _chat(name)},
    "tau2-bench": lambda name: {"simulations": [{"id": name + "-run", "task_id": "1", "messages": [
        {"role": "assistant", "tool_calls": [{"id": "c", "name": name, "arguments": {}, "requestor": "assistant"}]}]}]},
    "mini-swe-agent": lambda name: {"trajectory_format": "mini-swe-agent-1.1", "messages": _chat(name)},
    "claude-code": lambda name: {"type": "assistant", "sessionId": "s", "uuid": f"u-{name}", "message": _use(name)},
    "codex": lambda name: {"type": "response_item", "payload": _item(name)},
    "gemini-cli": lambda name: {"type": "gemini", "id": f"m-{name}", "content": "",
                                "toolCalls": [{"id": f"c-{name}", "name": name, "args": {"n": 1}}]},
    "openinference": _inference_span,
    "langchain-messages": lambda name: {"type": "ai", "content": "",
                                        "tool_calls": [{"name": name, "args": {"n": 1}, "id": f"c-{name}"}]},
    "atif": lambda name: {"schema_version": "ATIF-v1.6", "steps": [
        {"source": "agent", "tool_calls": [{"tool_call_id": "c", "function_name": name, "arguments": {"n": 1}}]}]},
    "agenteval-trace": lambda name: {"entries": [
        {"type": "Response", "toolCalls": [{"name": name, "arguments": '{"n": 1}', "result": "ok"}]}]},
    "agenteval-fixture": lambda name: {"Index": 1, "Kind": "response", "Request": {"Messages": []},
                                       "Response": {"ToolCalls": [{"Name": name, "CallId": "c", "Arguments": {}}]}},
    "agenteval-corpus": lambda name: {"schema": "gatekeeper.replay-corpus/1", "record": "call", "id": f"r-{name}",
                                      "call": {"functionName": name, "arguments": {"n": 1}}},
}  # fmt: skip
