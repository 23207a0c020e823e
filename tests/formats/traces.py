"""Builders of small traces, and a reader that shows them as a story."""

import json

from gatekeeper import Message, ToolCall, ToolResult, convert, read_capture
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import NOT_RECORDED, Unsupported
from tests.helpers import write_lines

EPOCH = 1_800_000_000


def read(folder, format, *records):
    """The events of these records, which must be recognised as `format` and survive conversion."""
    capture = read_capture(write_lines(folder / "trace.jsonl", *records))
    events = list(capture)
    assert capture.inputs[0].format == format
    (folder / "converted").write_text("".join(convert(events)))
    assert list(read_capture(folder / "converted", format="native")) == events
    return events


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def story(events):
    """Calls, what people and agents asked for, losses, and each result under the tool that it is paired with."""
    told, waiting = [], {}
    for event in events:
        if isinstance(event, ToolCall):
            waiting.setdefault((event.session, event.id), []).append(event.tool)
            told.append((event.tool, event.arguments))
        elif isinstance(event, ToolResult):
            outcome = {True: "failed", False: "succeeded", None: "ended"}[event.error]
            tool = waiting[event.session, event.id].pop()
            told.append((tool, outcome) if event.result is NOT_RECORDED else (tool, outcome, event.result))
        elif isinstance(event, Message) and event.role == "user":
            told.append(f"{event.source}: {event.text}")
        elif isinstance(event, Unreadable):
            told.append(f"unreadable: {event.cause}")
        elif isinstance(event, Unsupported):
            told.append(f"unsupported: {event.kind}")
    return told


def span(id, start, end, attributes, parent=None, **fields):
    times = {"start_time": (EPOCH + start) * 10**9, "end_time": end and (EPOCH + end) * 10**9}
    return {
        "name": id,
        "trace_id": "t1",
        "span_id": id,
        "parent_span_id": parent,
        **times,
        "attributes": attributes,
        **fields,
    }


def tool_span(name, start, end, arguments=None, result=None, call_id=None, **fields):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": json.dumps(arguments) if isinstance(arguments, dict) else arguments,
        "gen_ai.tool.call.result": result,
    }
    return span(name, start, end, {key: value for key, value in attributes.items() if value is not None}, **fields)


def model_span(id, start, end, said=(), proposes=(), parent=None, **attributes):
    prompt = [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in said]
    parts = [{"type": "tool_call", "id": call_id, "name": name, "arguments": sent} for call_id, name, sent in proposes]
    content = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(prompt),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
    }
    return span(id, start, end, content | attributes, parent)


def rpc(id, method=None, **fields):
    return {"jsonrpc": "2.0", "id": id, **({"method": method} if method else {}), **fields}


def rpc_call(id, name, **arguments):
    return rpc(id, "tools/call", params={"name": name, "arguments": arguments})


def rpc_result(id, text, **fields):
    return rpc(id, result={"content": [{"type": "text", "text": text}], **fields})


def inspected(event, step=None, at=0, **fields):
    return {
        "schemaVersion": "0.1",
        "event": event,
        "runId": "r1",
        "stepId": step,
        "timestamp": EPOCH * 1000 + at,
        **fields,
    }
