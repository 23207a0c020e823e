import json

import pytest

from gatekeeper.plugin import NOT_RECORDED, Gap, SessionEnd, SessionInfo, Turn
from gatekeeper_formats._recent import MOST_REMEMBERED
from tests.formats.conversations import Log


def user(text):
    return {"role": "user", "content": text}


def calling(*calls):
    entries = [
        {"id": call_id, "function": {"name": name, "arguments": json.dumps({"n": n})}} for call_id, name, n in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": entries}


def answer(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def request(*messages):
    return {"model": "m", "messages": list(messages)}


def reply(*messages):
    choices = [{"message": message, "finish_reason": "tool_calls"} for message in messages]
    return {"created": 1700000000, "choices": choices, "usage": {"prompt_tokens": 9, "completion_tokens": 4}}


def chunk(reply_id="r", reason=None, **entry):
    delta = {"tool_calls": [{"index": 0} | entry]} if entry else {}
    if "id" in entry:
        delta["role"] = "assistant"
    return {"id": reply_id, "object": "chat.completion.chunk", "choices": [{"delta": delta, "finish_reason": reason}]}


def steps(opening, prefix):
    """A conversation of two calls, as the history at each of its three requests."""
    first = [user(opening), calling((f"{prefix}1", "find", 1)), answer(f"{prefix}1", "found")]
    return [first[:1], first, [*first, calling((f"{prefix}2", "pay", 2)), answer(f"{prefix}2", "paid")]]


BOTH = [("find", {"n": 1}, "found", "executed"), ("pay", {"n": 2}, "paid", "executed")]
RANDOM = "call_Zq81LmPw02Xk"


@pytest.fixture
def read(tmp_path):
    return lambda *records: Log(tmp_path, "openai-chat", *records)


@pytest.mark.parametrize("ids", [("a", "b", "c"), ("a", "a", "a"), (None, None, None), ("a", "a", "b")])
def test_results_of_one_turn_pair_in_order(read, ids):
    calls = calling(*((call_id, "t", n) for n, call_id in enumerate(ids)))
    log = read(calls, *(answer(call_id, str(n)) for n, call_id in enumerate(ids)))
    assert log.pairs == [("t", {"n": n}, str(n), "executed") for n in range(3)]
    assert {call.turn for call in log.calls} == {1}


def test_legacy_custom_broken_and_unrecorded_calls(read):
    entries = [
        {"id": 7, "type": "custom", "custom": {"name": "patch", "input": "diff"}},
        {"id": "b", "function": {"name": "cut", "arguments": '{"a'}},
        {"id": "c", "function": {"name": "bare"}},
    ]
    log = read(
        {"role": "assistant", "function_call": {"name": "old", "arguments": ""}},
        {"role": "function", "name": "old", "content": "ok"},
        {"role": "assistant", "tool_calls": entries},
        {"role": "tool", "tool_call_id": 7},
    )
    assert log.pairs == [
        ("old", {}, "ok", "executed"),
        ("patch", {"input": "diff"}, NOT_RECORDED, "executed"),
        ("cut", '{"a'),
        ("bare", None),
    ]


def test_interleaved_requests_count_each_call_once(read):
    one, other = steps("pay Ann", "a"), steps("pay Bo", "a")
    log = read(*(request(*history) for pair in zip(one, other, strict=True) for history in pair), request(*one[2]))
    assert log.sessions == {":1": ["find", "pay"], ":2": ["find", "pay"]}
    assert [text for _, text in log.said] == ["pay Ann", "pay Bo"]


@pytest.mark.parametrize("layout", ["wrapped", "apart", "text"])
def test_requests_with_replies(read, layout):
    histories = steps("pay", "a")
    replies = [reply(histories[2][1]), reply(histories[2][3]), reply({"content": "done"})]
    records = []
    for history, body in zip(histories, replies, strict=True):
        records += {
            "wrapped": [{"request": request(*history), "response": body}],
            "apart": [request(*history), body],
            "text": [{"request": {"body": json.dumps(request(*history))}, "response": {"body": json.dumps(body)}}],
        }[layout]
    log = read(*records)
    assert (log.pairs, list(log.sessions)) == (BOTH, [":1"])
    assert log.turns == [("tool_calls", 9, 4)] * 3
    assert [call.timestamp for call in log.calls] == [1700000000] * 2


def test_a_trimmed_history_is_followed_by_its_call_ids(read):
    _, second, third = steps("pay", RANDOM)
    trimmed = [user("pay"), third[1], answer(f"{RANDOM}1", "[cleared]"), *third[3:]]
    later = [user("summary"), *third[3:], calling((f"{RANDOM}3", "mail", 3))]
    log = read(request(*second), request(*trimmed), request(*later))
    assert (log.pairs, list(log.sessions)) == ([*BOTH, ("mail", {"n": 3})], [":1"])


@pytest.mark.parametrize("shared", [slice(1, 3), slice(3, 5)])
def test_another_conversation_with_the_same_cached_call_keeps_it(read, shared):
    history = [*steps("pay", RANDOM)[2], calling((f"{RANDOM}3", "mail", 3)), answer(f"{RANDOM}3", "sent")]
    log = read(request(*history), request(user("something else"), *history[shared]))
    assert [len(tools) for tools in log.sessions.values()] == [3, 1]


def test_a_recorded_id_names_a_session_that_may_go_on(read):
    log = read(*(request(*history) | {"session_id": 12} for history in steps("pay", "a")))
    assert (log.pairs, list(log.sessions), log.of(SessionEnd)) == (BOTH, ["12"], [])


def test_training_examples_stay_apart_and_keep_their_numbers(read):
    example = {"messages": [user("hi"), calling((RANDOM, "find", 1))]}
    log = read(example, json.dumps(example)[:-9], example, {"messages": 3}, example)
    assert log.sessions == {":1": ["find"], ":3": ["find"], ":5": ["find"]}
    assert ([line for line, _ in log.unreadable], [gap.session[-2:] for gap in log.of(Gap)]) == ([2, 4], [":2", ":4"])


def test_a_bad_message_costs_only_itself(read):
    messages = [calling(("a", "one", 1), ("b", None, 2), ("c", "three", 3)), 5, calling(("d", "four", 4))]
    log = read({"messages": messages}, {"messages": [calling(("e", "five", 5))]})
    assert log.sessions == {":1": ["one", "three", "four"], ":2": ["five"]}
    assert {gap.session[-2:] for gap in log.of(Gap)} == {":1"}
    assert log.unreadable[0][1].startswith("a tool call has no name")


def test_parts_in_another_librarys_shape_are_counted(read):
    log = read(user("hi"), {"role": "assistant", "content": [{"type": "source"}], "parts": [{"text": "hi"}]})
    assert log.unsupported == ["content block 'source'", "message key 'parts'"]
    assert log.of(Gap) == []


def test_each_choice_has_a_session(read):
    log = read(reply(calling(("a", "one", 1)), calling(("b", "other", 2))))
    assert log.sessions == {":1": ["one"], ":1/choice-2": ["other"]}


def test_batch_files(read):
    log = read(
        {"custom_id": "x", "method": "POST", "body": request(user("one"))},
        {"custom_id": "y", "method": "POST", "body": request(user("two"))},
        {"custom_id": "x", "response": {"status_code": 200, "body": reply(calling(("a", "find", 1)))}, "error": None},
        {"custom_id": "y", "response": None, "error": {"code": "expired"}},
    )
    assert (log.sessions, log.unreadable) == ({":1": ["find"]}, [])
    assert log.of(SessionInfo)[0].labels == {"custom_id": "x"}


def stream(reply_id="r"):
    pieces = [chunk(reply_id, function={"arguments": piece}) for piece in ('{"n": 1', "00", "}")]
    return [chunk(reply_id, id="a", function={"name": "pay"}), *pieces, chunk(reply_id, "tool_calls")]


def test_streams(read):
    usage = {"id": "r", "choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}
    mixed = [each for pair in zip(stream(), stream("other"), strict=True) for each in pair]
    log = read(*mixed, usage)
    assert log.pairs == [("pay", {"n": 100})] * 2
    assert log.turns == [("tool_calls", 5, 2), ("tool_calls", None, None)]
    assert all(turn.streamed for turn in log.of(Turn))


def test_a_stream_kept_as_text(read):
    text = "".join(f"data: {json.dumps(each)}\n\n" for each in stream()) + "data: [DONE]\n"
    assert read({"request": request(user("pay")), "response": text}).pairs == [("pay", {"n": 100})]


def test_a_stream_with_a_piece_lost_has_no_arguments(read):
    chunks = stream()
    assert read(*chunks[:2], json.dumps(chunks[2])[:-5], *chunks[3:]).pairs == [("pay", None)]
    assert read(*chunks[:2]).pairs == [("pay", None)]


def test_quiet_conversations_end_before_the_file_does(read):
    log = read(*(request(user(str(n))) for n in range(MOST_REMEMBERED + 2)))
    assert isinstance(log.events[MOST_REMEMBERED + 1], SessionEnd)
