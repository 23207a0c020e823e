import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper import GatekeeperError, Selection, ToolCall, review
from gatekeeper._model.events import Unreadable
from gatekeeper._review import accepted
from gatekeeper._review.accepted import AcceptedDraft, key_of
from gatekeeper._review.rules import FailRule
from gatekeeper.plugin import Unsupported
from tests.helpers import call, policy

FORBID = {"type": "forbidden_tool", "tools": "drop"}
CLAMP = {"type": "clamp", "arg": "amount", "max": 5}
LIMIT = {"type": "argument_limit", "arg": "amount", "max": 5}
ENTRY = '[[accepted]]\nref = "s#1"\ntool = "drop"\nbaseline = "allow"\ncandidate = "block"\n'
DROPS = [ToolCall("drop", {}, session="s"), ToolCall("drop", {}, session="t")]


def failed(before, after, events, *rules):
    found = review(events, baseline=policy(*before), candidate=policy(*after), fail_on=rules)
    assert found.passed == all(rule.passed for rule in found.rules)
    return [rule.kind for rule in found.rules if not rule.passed]


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ([], [FORBID], ["tightened", "any"]),
        ([FORBID], [], ["loosened", "any"]),
        ([], [CLAMP], ["tightened", "rewritten", "any"]),
        ([CLAMP], [], ["loosened", "rewritten", "any"]),
        ([CLAMP], [CLAMP | {"max": 6}], ["rewritten", "any"]),
        ([], [FORBID | {"mode": "observe"}], []),
        ([FORBID], [LIMIT], []),
    ],
)
def test_what_each_kind_matches(before, after, kinds):
    assert failed(before, after, [call("drop", amount=9)], "loosened,tightened", "rewritten", "any") == kinds


@pytest.mark.parametrize(
    ("budget", "passes"), [("2", True), ("1", False), ("2%", True), ("1.99%", False), (".5%", False)]
)
def test_a_budget_is_the_most_that_passes(budget, passes):
    events = DROPS + [call()] * 98
    assert failed([], [FORBID], events, f"tightened={budget}") == ([] if passes else ["tightened"])


def test_a_share_is_exact():
    assert [FailRule("any", f"{share}%").allowed(100) for share in range(101)] == list(range(101))
    assert FailRule("any", "0.57%").allowed(10_000) == 57


@pytest.mark.parametrize(
    ("kind", "before", "after", "event"),
    [
        ("unknown", [], [LIMIT], ToolCall("pay", None)),
        ("gate_errors", *[[FORBID | {"when": "args.absent > 1"}]] * 2, call("drop")),
        ("unreadable", [], [], Unreadable("file", 1, "broken")),
    ],
)
def test_missing_evidence_fails_unless_it_has_a_budget(kind, before, after, event):
    assert failed(before, after, [call(), event], "loosened") == [kind]
    assert failed(before, after, [call(), event], "loosened", f"{kind}=1") == []


@pytest.mark.parametrize(
    ("kind", "event"), [("unknown_on_both", ToolCall("pay", None)), ("unsupported", Unsupported("x"))]
)
def test_what_is_only_shown_fails_when_named(kind, event):
    assert failed([LIMIT], [LIMIT], [call(), event], "any") == []
    assert failed([LIMIT], [LIMIT], [call(), event], kind) == [kind]


def test_no_calls_is_no_pass():
    assert not review([], candidate=policy(), fail_on="any=100%").passed


@pytest.mark.parametrize(
    "rule", ["losened", "", "any=", "any=-1", "any=1.5", "any=101%", "any=nan", "any=%", "any=.%", "any=٣"]
)
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(GatekeeperError, match=r"cannot fail on|is not a budget"):
        review([], candidate=policy(), fail_on=rule)


@pytest.fixture
def accepting(tmp_path):
    def run(text, gate=FORBID, **options):
        (tmp_path / "ok.toml").write_bytes(text.encode())
        return review(DROPS, candidate=policy(gate), accept=tmp_path / "ok.toml", **options)

    return run


def test_an_accepted_row_is_listed_but_not_counted(accepting):
    found = accepting("\ufeff" + ENTRY.replace("\n", "\r\n"))
    assert [row.accepted for row in found.comparison.divergences] == [True, False]
    assert (found.accepted, found.rules[0].found, found.stale, found.comparison.summary.tightened) == (1, 1, [], 2)


@pytest.mark.parametrize(("old", "new"), [("s#1", "s#2"), ("drop", "pay"), ("allow", "ask"), ("block", "ask")])
def test_an_entry_that_differs_in_any_part_accepts_nothing_and_is_stale(accepting, tmp_path, old, new):
    found = accepting("\n" + ENTRY.replace(old, new))
    assert (found.accepted, [entry["source"] for entry in found.stale]) == (0, [f"{tmp_path}/ok.toml:2"])


def test_a_filter_does_not_make_an_entry_stale(accepting):
    found = accepting(ENTRY, only=Selection(sessions="t"))
    assert (found.accepted, found.stale) == (0, [])


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (ENTRY.replace("tool", "tol"), 3, "did you mean 'tool'"),
        (ENTRY.replace('tool = "drop"\n', ""), 1, "'tool' is missing"),
        (ENTRY + ENTRY.replace("block", "blok"), 10, "did you mean 'block'"),
        (ENTRY.replace("block", "unknown"), 5, "cannot be accepted"),
        (ENTRY.replace("s#1", "s"), 2, "does not name a call"),
        (ENTRY.replace('"drop"', "drop"), 3, "not valid TOML"),
        (ENTRY.replace("[[accepted]]", "[accepted]"), 1, "double brackets"),
        (ENTRY.replace("accepted", "accept"), 1, "did you mean 'accepted'"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(accepting, text, line, message):
    with pytest.raises(GatekeeperError, match=message) as caught:
        accepting(text)
    assert (caught.value.file[-7:], caught.value.line) == ("ok.toml", line)


FORBID_ALL = policy({"type": "forbidden_tool"})


@given(st.text(st.characters() | st.sampled_from('"\\\n\x7f\ud800\u202e')))
def test_any_captured_name_survives_being_written(name):
    row = review([ToolCall(name, {}, session=name)], candidate=FORBID_ALL).comparison.divergences[0]
    draft = AcceptedDraft("ok.toml", None)
    draft.add(row)
    assert tomllib.loads("".join(draft.chunks()).encode().decode()) == {
        "accepted": [{name: value for name, value in key_of(row)._asdict().items() if name != "stage"}]
    }


def test_a_file_too_large_to_read_back_is_not_written(monkeypatch):
    monkeypatch.setattr(accepted, "MAX_FILE_BYTES", 150)
    with pytest.raises(GatekeeperError, match="too many divergences"):
        AcceptedDraft("ok.toml", None).add(review(DROPS, candidate=FORBID_ALL).comparison.divergences[0])
