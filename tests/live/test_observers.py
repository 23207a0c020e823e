import asyncio
import json
import logging
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from gatekeeper import Blocked, GatekeeperError, Guard, ToolCall, read_capture
from tests.helpers import ROOT, load, policy, policy_text

SECRET = "c4nary"
GATES = [
    {"id": "budget", "type": "budget", "tools": "pay", "arg": "amount", "max_total": 500},
    {"id": "large", "type": "argument_limit", "arg": "amount", "max": 300, "action": "ask"},
]
MASK = '[[result_gate]]\ntools = "read"\ntype = "pattern"\naction = "redact"\npattern = "c.nary"\n'
POLICY = load(policy_text(*GATES) + MASK)
TOLD = [
    ("pay", "call", "allow"),
    ("pay", "call", "ask"),
    ("pay", "call", "allow"),
    ("pay", "call", "block"),
    ("read", "call", "allow"),
    ("read", "result", "mutate"),
]
stores = pytest.mark.parametrize("store", ["memory", "sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def with_the_sdk(monkeypatch):
    """The frameworks' tests switch it off. Nothing here has an exporter that leaves the process."""
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)


def run(*, is_async=False, **settings):
    """What the model gets from four calls."""
    guard = Guard(POLICY, ask=lambda request: True, on_block="return", **settings)

    def tool(amount, note):
        return f"{amount} {note}"

    async def async_tool(amount, note):
        return tool(amount, note)

    calls = [("pay", 5), ("pay", 400), ("pay", 200), ("read", 1)]
    outcomes = [guard.tool(async_tool if is_async else tool, name=name)(amount, SECRET) for name, amount in calls]
    return list(map(asyncio.run, outcomes)) if is_async else outcomes


@stores
def test_each_verdict_is_told_once(store):
    told = []
    run(store=store, on_verdict=told.append)
    assert [(each.tool, each.verdict.stage, each.verdict.action) for each in told] == TOLD
    assert told[1].arguments == {"amount": 400, "note": SECRET} and told[1].id == told[2].id


def test_a_verdict_that_the_store_did_not_keep_is_told_only_as_the_block_that_it_became(tmp_path, monkeypatch):
    from gatekeeper._store.sqlite import _SqliteTransaction

    def fail(transaction, *_):
        raise transaction._database.address.failure("it is full")

    told = []
    monkeypatch.setattr(_SqliteTransaction, "commit", fail)
    with pytest.raises(Blocked):
        Guard(POLICY, store=f"sqlite:///{tmp_path}/s", on_verdict=told.append).tool(lambda **_: None, name="pay")(
            amount=1
        )
    assert [(each.verdict.action, each.verdict.error) for each in told] == [("block", True)]


@pytest.mark.parametrize("failure", [ValueError(SECRET), SystemExit(1)])
def test_an_observer_changes_no_outcome(failure, caplog):
    def meddle(notice):
        notice.arguments["amount"], notice.verdict.action = 0, "allow"
        (notice.verdict.arguments or {}).clear()
        raise failure

    assert run(on_verdict=meddle) == run()
    assert f"an observer of verdicts raised {type(failure).__name__}" in caplog.text and SECRET not in caplog.text


def test_an_observer_that_would_never_run_is_refused():
    async def observe(notice):
        pass

    with pytest.raises(GatekeeperError, match="plain function"):
        Guard(POLICY, on_verdict=observe)


def test_the_logger_has_every_verdict_and_no_value(caplog):
    with caplog.at_level(logging.DEBUG, "gatekeeper"):
        run()
        Guard(policy()).tool(lambda **_: None, name="two\nlines\x1b[31m")()
    assert [each.levelname for each in caplog.records[:4]] == ["DEBUG", "INFO", "DEBUG", "INFO"]
    assert [vars(each)["gatekeeper.action"] for each in caplog.records[:-1]] == [action for *_, action in TOLD]
    assert SECRET not in str([vars(each) for each in caplog.records])
    assert caplog.records[-1].getMessage().isprintable()


@stores
@pytest.mark.parametrize("is_async", [False, True])
def test_verdicts_are_events_on_the_current_span_and_calls_are_recorded_with_its_trace(tmp_path, store, is_async):
    with TracerProvider().get_tracer("test").start_as_current_span("agent") as span:
        run(store=store, is_async=is_async, record=tmp_path / "r")
    events = [dict(event.attributes) for event in span.events]
    assert [tuple(each[f"gatekeeper.{key}"] for key in ("tool", "stage", "action")) for each in events] == TOLD
    assert events[3]["gatekeeper.rule"] == "budget.max_total" and SECRET not in str(events)
    traces = {each.trace_id for each in read_capture(tmp_path / "r") if isinstance(each, ToolCall)}
    assert traces == {f"{span.get_span_context().trace_id:032x}"}


def in_new_process(script):
    """OpenTelemetry's providers can be set only once in a process."""
    start = "from gatekeeper import Guard\nguard = Guard('policies/support.toml', on_block='return')\n"
    ran = subprocess.run([sys.executable, "-c", start + script], cwd=ROOT, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    return json.loads(ran.stdout)


def test_opentelemetry_is_not_loaded_for_an_application_that_has_not():
    script = "import sys\nguard.tool(lambda: 1, name='t')()\nprint(sum('opentelemetry' in it for it in sys.modules))"
    assert in_new_process(script) == 0


def test_counts_name_only_the_policys_tools_and_a_remote_trace_gets_a_span():
    script = """
import json
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider, export
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, in_memory_span_exporter
from gatekeeper._live.telemetry import INCOMING
guard.tool(lambda **_: None, name="before any provider")()
metrics.set_meter_provider(MeterProvider([reader := export.InMemoryMetricReader()]))
trace.set_tracer_provider(tracing := TracerProvider())
tracing.add_span_processor(SimpleSpanProcessor(spans := in_memory_span_exporter.InMemorySpanExporter()))
for name in ("made-up", "another"):
    guard.tool(lambda **_: None, name=name)()
INCOMING.set("00-" + "1" * 32 + "-" + "2" * 16 + "-01")
guard.tool(lambda **_: None, name="issue_refund")(amount=10**6)
[metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
points = [[each.attributes.get("gatekeeper.tool"), each.value] for each in metric.data.data_points]
children = [[f"{each.parent.span_id:x}", len(each.events)] for each in spans.get_finished_spans()]
print(json.dumps([metric.name, points, children]))
"""
    assert in_new_process(script) == ["gatekeeper.verdicts", [[None, 2], ["issue_refund", 1]], [["2" * 16, 1]]]
