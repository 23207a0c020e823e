import pytest

from gatekeeper import ToolCall
from gatekeeper.plugin import Turn
from tests.formats.traces import only, read, story

CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
SHAPES = {
    "dumpd": lambda kind, fields: {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", CLASSES[kind]],
        "kwargs": fields,
    },
    "messages_to_dict": lambda kind, fields: {"type": kind, "data": fields},
    "model_dump": lambda kind, fields: {"type": kind, **fields},
}
REPLY = {
    "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {"q": 1}}],
    "tool_calls": [{"id": "a", "name": "find", "args": {"q": 1}}],
    "invalid_tool_calls": [{"id": "b", "name": "pay", "args": '{"n": '}],
    "response_metadata": {"stop_reason": "tool_use"},
    "usage_metadata": {"input_tokens": 8, "output_tokens": 3},
}
TALK = [
    ("human", {"content": "go", "id": "h1"}),
    ("ai", REPLY),
    ("tool", {"content": "no", "tool_call_id": "b", "status": "error"}),
    ("tool", {"content": "found", "tool_call_id": "a", "status": "success"}),
]
STORY = ["human: go", ("find", {"q": 1}), ("pay", '{"n": '), ("pay", "failed", "no"), ("find", "succeeded", "found")]


@pytest.mark.parametrize("shape", SHAPES)
def test_messages_in_lines_states_snapshots_and_updates(tmp_path, shape):
    messages = [SHAPES[shape](*message) for message in TALK]
    snapshots = [{"values": {"messages": messages[:count]}} for count in (1, 2, 4)]
    updates = [{"node": {"messages": [message]}} for message in messages]
    for records in (messages, [{"messages": messages}], snapshots, updates):
        events = read(tmp_path, "langchain-messages", *records)
        assert story(events) == STORY
        assert [(turn.finish_reason, turn.input_tokens) for turn in only(Turn, events)] == [("tool_calls", 8)]


def run(id, second, name, run_type="tool", **fields):
    order = f"20270101T000000000000Zroot.20270101T0000{second:02}000000Z{id}"
    start = f"2027-01-01T00:00:{second:02}"
    return {"id": id, "name": name, "run_type": run_type, "dotted_order": order, "start_time": start, **fields}


def test_langsmith_merges_posts_and_patches_in_dotted_order(tmp_path):
    thread = {"metadata": {"thread_id": 7}}
    output = {"output": {"type": "tool", "content": "rows", "tool_call_id": "c1", "status": "success"}}
    events = read(
        tmp_path, "langsmith",
        {"id": "b", "end_time": "2027-01-01T00:00:04", "error": "boom", "inputs": {}},
        run("b", 3, "pay", inputs={"amount": 5}),
        run("a", 1, "query", inputs={"input": "{'sql': 'select 1', 'dry': None}"}, extra=thread),
        {"id": "a", "end_time": "2027-01-01T00:00:02", "outputs": output, "error": None},
        run("c", 5, "hidden", inputs={}),
        {"id": "lost", "outputs": {}},
    )  # fmt: skip
    assert story(events) == [
        "unreadable: a run has an end but no start",
        ("query", {"sql": "select 1", "dry": None}), ("query", "succeeded", "rows"),
        ("pay", {"amount": 5}), ("pay", "failed", "boom"), ("hidden", None),
    ]  # fmt: skip
    assert [(call.session, call.id) for call in only(ToolCall, events)] == [("7", "c1"), ("7", "b"), ("7", "c")]


def test_langsmith_nested_runs_and_the_name_of_a_lone_argument(tmp_path):
    reply = SHAPES["dumpd"]("ai", {"content": "", "tool_calls": [{"id": "c", "name": "find", "args": {"q": "cats"}}]})
    generations = [[{"message": reply, "generation_info": {"finish_reason": "length"}}]]
    children = [
        run("m", 1, "Chat", "llm", outputs={"generations": generations}, prompt_tokens=6),
        run("t", 2, "find", inputs={"input": "cats"}, outputs={"output": "two"}),
    ]
    root = run("root", 0, "agent", "chain", inputs={"messages": [["user", "go"]]}, child_runs=children)
    events = read(tmp_path, "langsmith", root)
    assert story(events) == ["human: go", ("find", {"q": "cats"}), ("find", "succeeded", "two")]
    assert [(turn.finish_reason, turn.input_tokens) for turn in only(Turn, events)] == [("length", 6)]


def test_langsmith_runs_with_no_trace_id_belong_to_their_root(tmp_path):
    parents = {"a": "middle", "middle": "one", "one": None, "b": "absent", "c": "c"}
    runs = [
        {"id": id, "name": id, "run_type": "tool" if len(id) == 1 else "chain", "parent_run_id": parent}
        for id, parent in parents.items()
    ]
    assert [call.session for call in only(ToolCall, read(tmp_path, "langsmith", *runs))] == ["one", "absent", "c"]
