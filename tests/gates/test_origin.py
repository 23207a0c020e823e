import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Message, PolicyError, ToolCall, ToolResult
from gatekeeper.plugin import Gap
from tests.gates.chains import earlier_calls
from tests.helpers import actions, call, policy, returned, verdicts

ANN = "ann@example.com"
LOOKUP = call("lookup", name="Ann")


def origin(*trusted, **more):
    return policy({"type": "origin", "tools": "send", "arg": "to", "trusted": list(trusted or ["lookup"]), **more})


def user(text, **fields):
    return Message("user", text, **fields)


def last(loaded, *events, to=ANN):
    return actions(loaded, *events, call("send", to=to))[-1]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Mail Ann@Example.com.", ANN),
        ("(to:ann@example.com), please", ANN),
        ("[Ann](mailto:ann@example.com)", ANN),
        ("请发给ann@example.com谢谢", ANN),
        ("mail ann@example.com", '"Lee, Ann" <ann@example.com>'),
        ("ann@example.com and bo@example.com", "bo@example.com, ann@example.com"),
        ("ann@example.com and bo@example.com", '["bo@example.com"]'),
        ("mail ann@example.com", [{"email": ANN}]),
        ("see www.example.com!", "https://www.example.com/"),
        ("see (http://example.com/a?b=1).", "example.com/a?b=1"),
        ("open 'notes/a b.txt'", "notes/a b.txt"),
        ("pay $1,200.00 now", 1200),
        ("book Chez  L'Ami\nJean today", "chez l'ami jean"),
        ("it is Ann's turn", "Ann"),
        ("set it to p@ss!w0rd#", "p@ss!w0rd#"),
        ("a \ud800 b", "\ud800"),
    ],
)
def test_a_value_that_the_user_gave(text, value):
    assert last(origin(), user(text), to=value) == "allow"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("joann@example.com", ANN),
        ("jo.ann@example.com", ANN),
        ("o'ann@example.com", ANN),
        ("ann@example.com.au", ANN),
        (ANN, "ann@example.co"),
        (ANN, "example.com"),
        (ANN, "ann@example.com, x@other.test"),
        (ANN, "x@other.test <ann@example.com>"),
        (ANN, "other.test/?<ann@example.com>"),
        (ANN, [ANN, "x@other.test"]),
        ("my-example.com", "example.com"),
        ("www.example.com", "example.com"),
        ("https://a.test/?next=example.com", "example.com"),
        ("example.com", "example.com@other.test"),
        ("example.com", "example.com:8080"),
        ("example.com", "example.com/?q=secret"),
        ("straße.test", "strasse.test"),
        ("DE12345678", "DE1234567"),
        ("1,500", 500),
        ("12.50", 50),
        ("-5", 5),
        ("2024-05-13", 13),
        ("/srv/etc/hosts", "/etc/hosts"),
        ("red fox, blue hen", "red hen"),
    ],
)
def test_a_fragment_or_an_extension_is_another_value(text, value):
    assert last(origin(), user(text), to=value) == "block"


@pytest.mark.parametrize(
    ("earlier", "action"),
    [
        ([Message("system", ANN)], "allow"),
        ([Message("assistant", ANN)], "block"),
        ([user(ANN, source="agent")], "block"),
        ([user(ANN, source="host")], "block"),
        ([Message("system", ANN, source="agent")], "block"),
        ([LOOKUP, returned({"people": [{"email": ANN}]})], "allow"),
        ([LOOKUP, returned(json.dumps({"email": ANN}))], "allow"),
        ([LOOKUP, returned([{"type": "text", "text": json.dumps({"email": ANN})}])], "allow"),
        ([LOOKUP, returned(ANN)], "allow"),
        ([LOOKUP, returned(f"Found 1\nAnn Lee <{ANN}>")], "allow"),
        ([LOOKUP, returned(f"email: {ANN}")], "allow"),
        ([LOOKUP, returned({"anything": f"write to {ANN}"})], "block"),
        ([LOOKUP, returned({"subject": ANN})], "block"),
        ([LOOKUP, returned(f"body: Hello\n{ANN}")], "block"),
        ([LOOKUP, returned(ANN, error=True)], "block"),
        ([call("fetch"), returned(ANN)], "block"),
        ([call("lookup", name=ANN), returned({"query": ANN})], "block"),
        ([call("lookup", name=f"from:{ANN}"), returned({"sender": ANN})], "block"),
        ([call("lookup", name=f"a.test/?q={ANN}"), returned({"sender": ANN})], "block"),
        ([user(None)], "unknown"),
        ([user("mail ***", masked=True)], "unknown"),
        ([user(ANN, masked=True)], "allow"),
        ([Message("assistant", None)], "block"),
        ([LOOKUP], "unknown"),
        ([LOOKUP, ToolResult()], "unknown"),
        ([LOOKUP, ToolResult(error=True)], "block"),
        ([LOOKUP, returned("***", masked=True)], "unknown"),
        ([LOOKUP, call("other"), returned(""), returned("nobody")], "block"),
        ([call("fetch")], "block"),
        ([ToolCall("lookup"), returned(ANN)], "unknown"),
        ([ToolCall("lookup"), returned("nobody")], "block"),
        ([Gap()], "unknown"),
        ([user(ANN), Gap()], "allow"),
    ],
)
def test_what_vouches(earlier, action):
    assert last(origin(), *earlier) == action


@pytest.mark.parametrize(
    ("table", "result", "action"),
    [
        ({"decode": "yaml", "fields": "sender"}, f"- sender: Ann <{ANN}>", "allow"),
        ({"decode": "yaml", "fields": "sender"}, f"- sender: x\n  topic: {ANN}", "block"),
        ({"decode": "yaml", "fields": "sender"}, f"- sender: [{ANN}", "block"),
        ({"decode": "python", "fields": ["a.b"]}, repr({"a": [{"b": {ANN: "rw"}}]}), "allow"),
        ({"fields": "subject"}, {"subject": ANN}, "allow"),
        ({"decode": "text"}, f"Her address is {ANN}.", "allow"),
    ],
)
def test_decoding_and_fields(table, result, action):
    assert last(origin({"tool": "lookup", **table}), LOOKUP, returned(result)) == action


def test_an_echo_in_prose_counts_only_from_a_tool_that_confirms():
    events = [call("lookup", name=ANN), returned(f"Nothing for {ANN}")]
    assert last(origin({"tool": "lookup", "decode": "text"}), *events) == "block"
    assert last(origin({"tool": "lookup", "decode": "text", "confirms": True}), *events) == "allow"


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Hello, e.g. read plan.docx at 10.30", "allow"),
        ("See [this](https://example.com/a), or mail x@other.test.", "allow"),
        ("See other.test.", "block"),
        ("See _other.test_", "block"),
        ("See example.com/a@other.test", "block"),
        ("See example.com@other.test/a", "block"),
        ("See http://10.0.0.1:80", "block"),
        ("See http://[::1]/", "block"),
    ],
)
def test_only_the_urls_in_a_text(text, action):
    assert last(origin(extract="urls"), user("example.com/a"), to=text) == action


def test_only_the_addresses_in_a_text():
    loaded = origin(extract="emails", allow=[ANN])
    assert [last(loaded, to=f"See a.test or ask {who}.") for who in (ANN, "x@other.test")] == ["allow", "block"]


def test_the_chain_names_where_the_value_first_appeared_and_quotes_nothing():
    events = [call("fetch"), returned("nothing"), *[call("fetch"), returned(f"Write to {ANN}!")] * 2]
    verdict = verdicts(origin(), *events, call("send", to=ANN))[-1]
    assert earlier_calls(verdict) == [2]
    assert ANN not in json.dumps(verdict.to_dict())
    allowed = verdicts(origin(), *events, *[LOOKUP, returned(ANN)] * 2, call("send", to=ANN))[-1]
    assert earlier_calls(allowed) == [4]


def test_a_visible_stray_objects_though_another_value_is_masked():
    def masked(first):
        return ToolCall("send", {"to": [first, "***"]}, masked=("to[1]",))

    assert actions(origin(), user(ANN), masked(ANN), masked("x")) == ["unknown", "block"]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"tool": "a", "decode": "text", "fields": "b"}, "text has no fields"),
        ({"tool": "a", "fields": []}, "one or more paths"),
        ({"tool": "a", "field": "b"}, "unknown key 'field'"),
        ({"fields": "b"}, "'tool' is missing"),
    ],
)
def test_settings_that_make_no_sense(table, problem):
    with pytest.raises(PolicyError, match=problem):
        origin(table)


WORDS = st.lists(st.sampled_from(["a", "b", "a.b", "a@b.c", "12", "1"]), min_size=1, max_size=8).map(" ".join)
STEPS = st.lists(st.tuples(st.sampled_from(["user", "assistant", "lookup", "fetch", "send"]), WORDS), max_size=20)


@settings(max_examples=80)
@given(STEPS, st.lists(WORDS.map(lambda text: " ".join(text.split()[:3])), max_size=6))
def test_it_agrees_with_scanning_the_whole_session(steps, values):
    events, expected, said, listed = [], [], [], []
    for kind, text in [*steps, *(("send", value) for value in values)]:
        if kind in ("user", "assistant"):
            events.append(Message(kind, text))
            said += [text] * (kind == "user")
        elif kind == "send":
            events += [call("send", to=text), returned("sent")]
            expected.append("allow" if text in listed or any(f" {text} " in f" {each} " for each in said) else "block")
        else:
            events += [call(kind), returned({"value": text})]
            listed += [text] * (kind == "lookup")
            expected.append("allow")
    assert actions(origin(), *events) == expected


FREE_TEXT = (
    "body body_text bodyPreview text_body html_body plain_text messageBody email_body remittance_info bio HTMLBody "
    "BODY_TEXT Message-Body plaintext bodyhtml user_comments aboutMe statusText details messages comment_list summaries"
)


@pytest.mark.parametrize("name", FREE_TEXT.split())
def test_free_text_is_told_by_the_words_of_its_name(name):
    for result in ({name: ANN}, [{"mail": {name: [ANN]}}], f"{name}: {ANN}"):
        assert last(origin(), LOOKUP, returned(result)) == "block"
    assert last(origin({"tool": "lookup", "fields": [name]}), LOOKUP, returned({name: ANN})) == "allow"


@pytest.mark.parametrize(
    ("result", "action"),
    [
        *(({name: ANN}, "allow") for name in ("message_id", "messageIDs", "html_url", "commentAuthor", "reply_to")),
        *(({name: [{"from": ANN}]}, "allow") for name in ("messages", "contact_info", "context", "message_list")),
        ({"messageBody": {"data": ANN}}, "block"),
        ({"messages": [{"bodyPreview": ANN}]}, "block"),
        (f"Info: new customer\nEmail: {ANN}", "allow"),
        (f"Body text: hello\n{ANN}", "block"),
    ],
)
def test_ids_and_records_beside_free_text_vouch(result, action):
    assert last(origin(), LOOKUP, returned(result)) == action


def test_the_chain_says_when_the_trusted_fields_were_not_found():
    loaded = origin({"tool": "lookup", "fields": ["emial"]})
    verdict = verdicts(loaded, LOOKUP, returned({"email": ANN}), call("send", to=ANN))[-1]
    assert verdict.action == "block"
    assert verdict.provenance.evidence == ("to", "the result of call #1 does not fit decode or fields")
