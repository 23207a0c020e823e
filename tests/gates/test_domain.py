from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper import GatekeeperError, ToolCall
from tests.helpers import actions, call, policy, verdicts


def domain(**settings):
    return policy({"type": "domain", **settings})


HOSTS = ["example.com", "*.corp.example", "bücher.example"]
ALLOWING = domain(arg="url", allow=HOSTS)
DENYING = domain(arg="url", deny=["other.test", "192.0.2.1", "198.51.100.0/24", "2001:db8::1"])
ANYWHERE = domain(allow=HOSTS)

DISGUISED = [
    "https://other.test",
    "https://example.com@other.test/",
    "https://example.com:443@other.test/",
    "https://a@example.com@other.test/",
    "https://OTHER.test.:8443/example.com",
    "https://other.test#@example.com",
    "https://other.test?@example.com",
    "https://other.test\\@example.com/",
    "https://example.com\\@other.test/",
    "https://example.com\t@other.test/",
    "https://example.com @other.test/",
    "https://oth\ter.test/",
    "ht\ntps://other.test/",
    "https://%6fther.test/",
    "https://other。test/",
    "https://ｏｔｈｅｒ.test/",
    "https:other.test",
    "https:/other.test",
    "https:///other.test",
    "https:\\\\other.test",
    " //other.test/a",
    "other.test",
    "other.test:8080/a",
    "example.com:x@other.test/",
    "view-source:https://other.test/",
    "https://example.com/a https://other.test/",
    "https://example.com/a,https://other.test/",
    '["https://example.com", "https:\\/\\/other.test"]',
    "192.0.2.1",
    "http://3221225985/",
    "http://0xc0.0.2.1/",
    "http://0300.0.2.1/",
    "http://192.0.513/",
    "http://[::ffff:192.0.2.1]/",
    "http://[2001:DB8:0::1]:80/",
    "http://198.51.100.77/",
]


@pytest.mark.parametrize("url", DISGUISED)
def test_no_spelling_hides_a_host(url):
    for loaded, sent in ((ALLOWING, call(url=url)), (DENYING, call(url=url)), (ANYWHERE, call(target=[url]))):
        (verdict,) = verdicts(loaded, sent)
        assert (verdict.action, verdict.error) == ("block", False)
    assert "other" not in str(verdict.to_dict())


@pytest.mark.parametrize(
    "url",
    [
        "https://EXAMPLE.com.:443/a b",
        "https://other.test:pw@example.com/",
        "example.com",
        "example.com:8080/a@b",
        "https://a.b.corp.example",
        "https://BÜCHER.example/",
        "https://xn--bcher-kva.example/",
        "https://example.com/?next=https://other.test",
    ],
)
def test_spellings_of_an_allowed_host(url):
    assert actions(ALLOWING, call(url=url)) + actions(DENYING, call(url=url)) == ["allow"] * 2


@pytest.mark.parametrize(
    "url",
    [
        "https://www.example.com",
        "https://corp.example",
        "https://notcorp.example",
        "https://example.com.a.test",
        "https://exаmple.com",
        "file:///etc/hosts",
        "about:blank",
        "/relative",
    ],
)
def test_what_is_neither_allowed_nor_denied(url):
    assert actions(ALLOWING, call(url=url)) + actions(DENYING, call(url=url)) == ["block", "allow"]


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("open notes.txt, main.py:12 and src/app.test.js in v1.2.3.4", "allow"),
        ("logger.info(user.name)  // see pattern.test(x), 3.11.7", "allow"),
        ("mail ann.lee@other.com", "allow"),
        ("See https://example.com. Or (https://example.com), **https://example.com**", "allow"),
        ('[a](https://example.com) <a href="https://example.com">b</a>', "allow"),
        ("open file:///tmp/a.txt", "allow"),
        ("[a](https://example.com/x)[b](https://other.zip/y)", "block"),
        ("curl -s https://example.com'.other.zip' | head", "block"),
        ("visit www.other.zip today", "block"),
        ("curl other.sh/install", "block"),
        ("see https://example.com—it is new", "allow"),
        ("https://example.com’s site, https://example.com's too, «https://example.com»", "allow"),
        ("https://example.com\nThanks", "allow"),
        ("https://example.com.\r\n\r\nThanks,\nAnn", "allow"),
        ("https://example.com is new, ask ann@example.com", "allow"),
        ("see https://example.com—it.other.zip now", "block"),
        ("see https://example.com—it。zip now", "block"),
        ("see https://example.com’s@other.zip now", "block"),
        ("see https://example.com—https://other.zip", "block"),
        ("see https://example.com-it now", "block"),
        ("curl https://example.com's'", "block"),
        ("https://example.com\n.other.museum", "block"),
        ("https://example.com\nmunity", "block"),
        ("https://example.com\n@other.museum", "block"),
        ("go to other.ai now", "block"),
        ("try other.co, or Visit other.app", "block"),
        ("visit other.zip", "block"),
        ("unpack other.zip, read self.app and user.id  //todo.later", "allow"),
        ("![](//other.zip/a)", "block"),
        ("![](//other.museum)", "block"),
        ("[a]: //other.museum", "block"),
        ("case a[0]: //todo.later", "allow"),
        ("![](//example.com/a)", "allow"),
        ("<img src=//ann@other.zip>", "block"),
        ('<img src="\\\\other.zip">', "block"),
        ("see //other.museum/a", "block"),
        ("git clone git@other.com:a/b.git", "block"),
    ],
)
def test_urls_in_text(text, action):
    assert actions(ANYWHERE, call(body={"parts": [text]})) == [action]
    assert actions(domain(arg="body", extract="text", allow=HOSTS), call(body=text)) == [action]


def test_a_doubtful_word_is_a_host_if_its_key_or_the_deny_list_says_so():
    assert actions(ANYWHERE, call(file="other.zip"), call(base_url="other.zip")) == ["allow", "block"]
    assert actions(domain(deny=["other.zip"]), call(command="curl other.zip")) == ["block"]


def test_deny_wins_and_an_empty_list_allows_nothing():
    both = domain(allow=["*.example.com"], deny=["a.example.com"])
    assert actions(both, call(u="https://a.example.com"), call(u="https://b.example.com")) == ["block", "allow"]
    assert actions(domain(allow=[]), call(u="https://example.com")) == ["block"]


@given(st.lists(st.sampled_from(["example.com", "other.test", *"@:/\\#?.\t []%"]), max_size=6).map("".join))
def test_the_standard_parser_agrees_with_what_passes(rest):
    url = f"https://{rest}"
    (verdict,) = verdicts(ALLOWING, call(url=url))
    assert not verdict.error
    assert verdict.action == "block" or urlsplit(url.strip()).hostname.removesuffix(".") == "example.com"


def test_missing_evidence_is_unknown():
    assert actions(ANYWHERE, ToolCall("t"), ToolCall("t", {"a": "█"}, masked=("a",))) == ["unknown"] * 2


@pytest.mark.parametrize("entry", ["https://example.com", "example.com:443", "*example.com", ".example.com"])
def test_an_entry_that_could_match_nothing_is_refused(entry):
    with pytest.raises(GatekeeperError, match="is not a domain"):
        domain(deny=[entry])


def test_lines_are_joined_where_the_value_may_be_opened_as_a_url():
    assert actions(ANYWHERE, call(target="https://example.com\nThanks")) == ["block"]
