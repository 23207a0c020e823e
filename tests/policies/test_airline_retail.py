"""The airline and retail policies, on their own examples and on the benchmarks' recorded traffic."""

from collections import Counter

import pytest

from gatekeeper import Policy, check, read_capture, run_examples
from tests.helpers import ROOT, shared

HITS = {
    "tau-bench/gpt-4o-airline.json": {
        "payment-mix": 6,
        "booking-bag-allowance": 2,
        "no-certificate-for-changes": 4,
        "reservation-looked-up": 1,
        "basic-economy-flights": 17,
        "same-route": 7,
        "already-flown": 17,
        "cancellation-grounds": 14,
    },
    "tau2-bench/gpt-4.1_airline_default_gpt-4.1_1trials.json": {
        "reservation-looked-up": 1,
        "same-route": 1,
        "already-flown": 1,
        "cancellation-grounds": 4,
    },
    "tau2-bench/gpt-4.1_retail_defautl_gpt-4.1_1trials.json": {
        "only-delivered": 1,
        "one-for-one": 6,
        "payment-on-file": 1,
    },
}


@pytest.mark.parametrize("name", ["airline", "retail"])
def test_every_gate_decides_one_of_its_examples(name):
    report = run_examples(Policy.load(ROOT / f"policies/{name}.toml"))
    assert (report.failures, report.gates_without_examples, report.gates_never_deciding) == ([], [], [])


@pytest.mark.parametrize("capture", HITS)
def test_hits_on_recorded_traffic(capture):
    policy = Policy.load(ROOT / "policies" / ("retail.toml" if "retail" in capture else "airline.toml"))
    verdicts = [row.verdict for row in check(read_capture(shared(f"corpus/{capture}")), policy).verdicts]
    stopped = [verdict for verdict in verdicts if verdict.action != "allow"]
    assert {(verdict.action, verdict.provenance.rule) for verdict in stopped} == {("block", "cel.expression")}
    assert Counter(verdict.gate for verdict in stopped) == HITS[capture]
