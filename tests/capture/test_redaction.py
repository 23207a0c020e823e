import json
import subprocess
import sys
from copy import deepcopy

from gatekeeper import Approval, Message, ToolCall, ToolResult, convert, read_capture, redact
from gatekeeper._capture.redaction import Redactor, redaction_spec
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import SessionInfo
from tests.helpers import ROOT, actions, call, policy

MASK = "█" * 8
MAIL = "ann@example.com"


def test_nothing_is_left_in_any_field_and_the_originals_are_unchanged():
    events = [
        ToolCall("t", {"a": [{"b": MAIL}], MAIL: {"c": MAIL}}, id=MAIL, session=MAIL, verdict={"arguments": [MAIL]}),
        ToolCall("t", f'{{"broken": "{MAIL}'),
        ToolCall("t", {}, cwd=f"/drive/{MAIL}", resolved={f"/{MAIL}": "/a"}, agent=MAIL, parent=MAIL, turn=MAIL),
        ToolCall("t", {}, masked=(f'["{MAIL}"]',)),
        ToolResult({"rows": json.dumps([MAIL])}, verdict={"result": MAIL}),
        Approval(True, arguments={"to": MAIL}),
        Message("user", f"I am {MAIL}"),
        SessionInfo(labels={"user": MAIL}),
        Unreadable(f"{MAIL}.jsonl", 1, "cut off"),
    ]
    before, masked = deepcopy(events), list(redact(events))
    assert "ann" not in "".join(convert(masked))
    assert [event.masked for event in masked[:7]] == [("*",)] * 4 + [True, ("to",), True]
    assert events == before
    assert list(redact(masked)) == masked


def test_only_a_gate_that_needs_a_masked_value_is_unknown():
    (event,) = redact([call(amount=900, people=json.dumps([{"e.mail": MAIL}]))])
    assert event.masked == ('people[0]["e.mail"]',)
    assert actions(policy({"type": "argument_limit", "arg": "amount", "max": 5}), event) == ["block"]
    assert actions(policy({"type": "recipient", "arg": "people", "allow": ["example.com"]}), event) == ["unknown"]


def test_many_paths_give_way_to_their_parent():
    assert Redactor()(call(to=[MAIL] * 500, n=1)).masked == ("to",)


def test_masked_keys_and_sessions_stay_apart():
    assert list(Redactor()(call(by={MAIL: 1, "bob@example.com": 2})).arguments["by"].values()) == [1, 2]
    first, second, third = (
        event.session for event in redact(ToolCall("t", session=s) for s in (MAIL, MAIL, "b" + MAIL))
    )
    assert first == second != third


def test_what_was_not_recorded_stays_so():
    events = [ToolCall("t"), ToolResult(), Message("user", None)]
    assert list(redact(events)) == events


def test_a_spec_needs_neither_pydantic_nor_a_plugin_scan():
    program = (
        "import json, sys; from gatekeeper import Message; from gatekeeper._capture.redaction import Redactor\n"
        f"assert Redactor(json.loads(sys.argv[1]))(Message('user', '{MAIL}')).masked\n"
        "assert not {'pydantic', 'pluggy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, json.dumps(redaction_spec())], check=True)


def test_a_redacted_capture_gives_the_same_verdicts_or_unknown(cli, tmp_path):
    original = ROOT / "captures/support.jsonl"
    (tmp_path / "shared.jsonl").write_text(cli("convert", "--redact", original).out)
    rules = policy(
        {"type": "recipient", "arg": "to", "allow": ["example.com"]},
        {"type": "argument_limit", "arg": "amount", "max": 500},
    )
    pairs = zip(*(actions(rules, *read_capture(file)) for file in (original, tmp_path / "shared.jsonl")), strict=True)
    assert {after for before, after in pairs if before != after} == {"unknown"}


def test_redaction_masks_what_the_gate_takes_for_code():
    texts = ["password = sunshine", "f(password=sunshine)", 'password: "a sunshine b"', "Cookie: a=sunshine"]
    events = [call(text=text) for text in [*texts, "Authorization: Other sunshine", "x --password sunshine"]]
    assert set(actions(policy({"type": "secrets"}), *events)) == {"allow"}
    assert "sunshine" not in "".join(convert(redact(events)))
