"""A script is opened where the log shows what ran or was refused, and hides calls where it does not."""

import json

import pytest

from gatekeeper import check
from tests.formats.codex_lines import META, REFUSAL, completed, item, ran
from tests.formats.conversations import Log
from tests.helpers import policy

HIDDEN = "hidden"
A, B = "tools.exec_command({cmd: 'a'})", 'tools.exec_command({"cmd": "b"})'


def script(text):
    return item("custom_tool_call", name="exec", call_id="script", input=text)


def ended(how="completed", *printed, call_id="script"):
    texts = [f"Script {how}\nWall time 1.0 seconds\nOutput:\n", *printed]
    parts = [{"type": "input_text", "text": text} for text in texts]
    return item("custom_tool_call_output", call_id=call_id, output=parts if printed else texts[0])


def failed(error, *printed):
    return ended("failed", *printed, f"Script error:\n{error}")


@pytest.fixture
def read(tmp_path):
    def read(*records):
        log = Log(tmp_path, "codex", META, *records)
        assert (log.unreadable, log.unsupported) == ([], [])
        return log

    return read


def commands(log):
    return [HIDDEN if call.hides_calls else call.arguments and call.arguments["cmd"] for call in log.calls]


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("text(1 + 1)", [ended("completed", "2")], []),
        (f"// {B}\ntext(`{B}`); await {A}", [ran("a"), ended()], ["a"]),
        (f"await {A[:-1]}", [failed("SyntaxError: Unexpected end of input")], []),
        (f"text(await {A}); text(await {B})", [ran("a"), failed(REFUSAL, "{}")], ["a", "b"]),
        (f"text(await {A}); text(await {B})", [failed(REFUSAL)], ["a"]),
        (f"await Promise.all([{A}, {B}])", [ran("b"), ran("a"), ended()], ["b", "a"]),
        (f"await Promise.allSettled([{B}, {A}])", [ran("a"), ended()], ["a", "b"]),
        ("for (const cmd of ['a', 'b']) await tools.exec_command({cmd})", [ran("a"), ran("b"), ended()], ["a", "b"]),
        ("const c = 'a' + `\\x62`;\nawait tools.exec_command({cmd: c})", [failed(REFUSAL)], ["ab"]),
        # The hook was sent the command as written, and rewrote it.
        (f"await {A}", [ran("rewritten"), ended()], ["a"]),
        ("await tools.exec_command({cmd: load('c')})", [ran("b"), ended()], ["b"]),
        ("await tools.exec_command({cmd: load('c')})", [failed(REFUSAL)], [None]),
        ("const c = 'a'; { const {c} = load('o'); await tools.exec_command({cmd: c}) }", [ran("b"), ended()], ["b"]),
        ("const c = 'a'; { let d, c; c = 'b'; await tools.exec_command({cmd: c}) }", [ran("b"), ended()], ["b"]),
        ("const o = {cmd: 'a'}; o.cmd = 'b'; await tools.exec_command(o)", [ran("b"), ended()], ["b"]),
    ],
)
def test_a_script_that_the_log_explains_is_its_calls(read, text, lines, expected):
    assert commands(read(script(text), *lines)) == expected


@pytest.mark.parametrize(
    ("text", "lines", "shown"),
    [
        (f"await {A}", [], []),
        (f"await {A}; if (load('x')) await {B}", [ran("a"), ended()], ["a"]),
        ("for (const cmd of load('c')) try { await tools.exec_command({cmd}) } catch {}", [ran("a"), ended()], ["a"]),
        ("for (const cmd of ['a', 'b']) await tools.exec_command({cmd})", [ran("a"), failed(REFUSAL)], ["a"]),
        (f"const f = () => {A}; await f(); await f()", [ran("a"), ended()], ["a"]),
        ("const t = tools; await t.exec_command({cmd: 'a'})", [ran("a"), ended()], ["a"]),
        ("await tools[load('name')]({})", [ended()], []),
        ("await eval(load('code'))", [ended()], []),
        ("text(1)", [ran("a"), ended()], ["a"]),
        ("(" * 5000 + ")" * 5000, [ended()], []),
    ],
    ids=lambda value: value[:60] if isinstance(value, str) else "",
)
def test_any_other_is_unknown_beside_what_is_shown(read, text, lines, shown):
    log = read(script(text), *lines)
    assert commands(log) == [HIDDEN, *shown]
    report = check(log.events, policy({"type": "forbidden_tool", "tools": ["other"]}))
    assert (report.passed, report.summary.unknown) == (False, 1)


def test_each_call_has_the_result_that_the_hook_was_given(read):
    patch, answer = "*** Begin Patch\n*** Delete File: a\n*** End Patch", {"content": [], "isError": False}
    log = read(
        script(
            f"await {A}; await tools.apply_patch({json.dumps(patch)}); await tools.mcp__m__say({{n: 1}}); await {B}"
        ),
        ran("a", printed="one"),
        completed("FileChange", "exec-2", changes={"/app/a": {"type": "delete"}}, stdout="Success."),
        completed("McpToolCall", "exec-3", server="m", tool="say", arguments={"n": 1}, result=answer),
        failed(REFUSAL),
    )
    assert log.pairs == [
        ("exec_command", {"cmd": "a"}, "one", "executed"),
        ("apply_patch", {"input": patch}, "Success.", "executed"),
        ("mcp__m__say", {"n": 1}, answer, "executed"),
        ("exec_command", {"cmd": "b"}, REFUSAL, "denied"),
    ]


def test_a_script_that_goes_on_in_the_background(read):
    log = read(
        script(f"await {A}; await {B}"),
        ended("running with cell ID 1"),
        item("function_call", name="wait", call_id="wait", arguments='{"cell_id": "1"}'),
        ran("a"),
        ran("b"),
        ended(call_id="wait"),
    )
    assert commands(log) == ["a", "b"]


def test_a_command_that_outlives_its_script_counts_once(read):
    log = read(script(f"await {A}"), ended(), ran("a", printed="late"))
    assert log.pairs == [("exec_command", {"cmd": "a"}, "late", "executed")]
