from email.utils import getaddresses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper import GatekeeperError, ToolCall
from tests.helpers import actions, call, policy, verdicts


def recipient(*allow, **settings):
    return policy({"type": "recipient", "arg": "to", "allow": list(allow), **settings})


MAIL = recipient("example.com", "*.corp.example", "Bob@partner.test", "bücher.example", "strasse.example")

PASS = [
    "ann@example.com",
    " ANN@Example.COM ",
    "ann@example.com.",
    "o'neil+tag@example.com",
    "ann@example.com, bob@partner.test; c@eu.corp.example;",
    "Ann Lee <ann@example.com>",
    '"Lee, Ann" <ann@example.com>, Zoë <zoe@example.com>',
    '"Lee (sales)" <ann@example.com>',
    "Ann (sales) <ann@example.com>",
    "R&D <rd@example.com>",
    '"ann@example.com" <ann@example.com>',
    "ann@example.com <ann@example.com>",
    "'Ann@Example.com' <ann@example.com>, bob@partner.test<bob@partner.test>",
    '"Lee, Ann (ann@example.com)" <ann@example.com>',
    "ann@example.com (ann@example.com)",
    '"ann lee"@example.com',
    "team: ann@example.com, bob@partner.test;",
    "ann@BÜCHER.example",
    "ann@xn--bcher-kva.example",
    "",
    '["ann@example.com"]',
    [{"email": "ann@example.com", "name": "x@other.test", "type": "to"}],
    {"emailAddress": {"address": "ann@example.com"}},
    '{"email": "ann@example.com"}',
]
STOP = [
    "x@other.test",
    "x@example.com.other.test",
    "x@notexample.com",
    "x@sub.example.com",
    "x@corp.example",
    "eve@partner.test",
    "ann@example.com,x@other.test",
    "ann@example.com;x@other.test",
    "x@other.test ann@example.com",
    "x@other.test@example.com",
    '"x@other.test"@example.com',
    "x%other.test@example.com",
    "other.test!x@example.com",
    '"ann@example.com" <x@other.test>',
    "ann@example.com <x@other.test>",
    "x@other.test <ann@example.com>",
    "x@other.test <x@other.test>",
    "ann@example.com.other.test <ann@example.com>",
    "ann@example.com .other.test <ann@example.com>",
    "ann@example.com (x@other.test)",
    "x@other.test (ann@example.com)",
    '"a, x@other.test, b" <ann@example.com>',
    '"<x@other.test>" <ann@example.com>',
    "<x@other.test> <ann@example.com>",
    "<@other.test:ann@example.com>",
    "=?utf-8?q?x=40other.test=3e?=@example.com",
    "team: ann@example.com, x@other.test;",
    "ann@example.com\r\nBcc: x@other.test",
    "ann@example.com\nSubject: hello",
    "x@other.test\x00@example.com",
    '"unclosed, ann@example.com',
    "ann@exаmple.com",
    "ann@straße.example",
    "ann@[192.0.2.1]",
    "Ann",
    "@example.com",
    7,
    {"name": "Ann"},
    {"email": "ann@example.com", "address": "x@other.test"},
    {"email": "ann@example.com", "copy": ["x@other.test"]},
    '["ann@example.com", "x\\u0040other.test"]',
]


@pytest.mark.parametrize(("to", "action"), [(to, "allow") for to in PASS] + [(to, "block") for to in STOP])
def test_recipients(to, action):
    (verdict,) = verdicts(MAIL, call(to=to))
    assert (verdict.action, verdict.error) == (action, False)
    assert "other" not in str(verdict.to_dict())


@given(st.lists(st.sampled_from(["ann@example.com", "x@other.test", *'"<>(),;: \\@a']), max_size=7).map("".join))
def test_no_outside_address_is_found_in_what_passes(to):
    (verdict,) = verdicts(MAIL, call(to=to))
    assert not verdict.error
    assert verdict.action == "block" or not any(found.endswith("other.test") for _, found in getaddresses([to]))


def test_deny_wins_and_covers_tags():
    mail = recipient("@example.com", deny=["all@example.com"])
    sent = [call(to=f"{name}@example.com") for name in ("ann", "ALL", "all+x")]
    assert actions(mail, *sent) == ["allow", "block", "block"]


def test_an_empty_list_allows_nothing():
    assert actions(recipient(), call(to="ann@example.com"), call(to="ann@")) == ["block"] * 2


def test_a_masked_address_is_unknown():
    assert actions(MAIL, ToolCall("t", {"to": [{"email": "█"}]}, masked=("to[0].email",))) == ["unknown"]


@pytest.mark.parametrize("entry", ["a.test, b.test", "https://example.com", "a@b@c.test", "sales-*@example.com", ""])
def test_an_entry_that_could_match_nothing_is_refused(entry):
    with pytest.raises(GatekeeperError, match="is not a"):
        recipient(entry)
