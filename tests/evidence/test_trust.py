import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper import GatekeeperError, Provenance, TrustSignal, Verdict, trust_score

STRATEGIES = st.sampled_from(["mean", "median", "min", "vote"])
WEIGHTS = st.one_of(st.integers(-1, 5), st.floats(allow_nan=False, allow_infinity=False))
LABELS = st.sampled_from(["measured", "measured", "skipped", "error"])
SIGNALS = st.lists(st.builds(TrustSignal, st.just("s"), st.floats(0, 1), WEIGHTS, LABELS), max_size=7)


def scored(*rows, strategy="mean"):
    return trust_score([TrustSignal(f"s{number}", *row) for number, row in enumerate(rows, 1)], strategy=strategy)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(0.05, 2), (0.92, 1), (0, 5, "error")], (34, 2, 3, 0.375, 12.75, 75.25)),
        ([(0.9, 1), (0, 5, "skipped")], (90, 1, 2, 0.167, 15, 98.33)),
        ([(1, 0), (1, -1), (0.6, 1)], (60, 1, 3, 1, 60, 60)),
        ([(0.9, 1, "skipped"), (0.1, 1, "error")], (None, 0, 2, 0, 0, 100)),
        ([], (None, 0, 0, 0, 0, 100)),
        ([(1, 1.7e308), (0, 1.7e308), (0, 1.7e308, "ERROR")], (50, 2, 3, 0.667, 100 / 3, 66.67)),
        ([(0.4, 5e-324)], (40, 1, 1, 1, 40, 40)),
    ],
)
def test_score_coverage_and_bounds(rows, expected):
    got = scored(*rows)
    figures = got.score, got.measured, got.total, round(got.coverage, 3), got.low, round(got.high, 2)
    assert figures == pytest.approx(expected)


def test_what_is_left_out_is_named_with_the_reason():
    report = scored((1, 0), (float("nan"),), (1, 1, "Skipped"), (0.5, 3), (1,)).to_dict()
    reasons = [(each["name"], each["reason"]) for each in report["excluded"]]
    assert reasons == [("s1", "weight of zero or less"), ("s2", "error"), ("s3", "skipped")]
    assert [each["contribution"] for each in report["signals"]] == [None, None, None, 37.5, 25]
    assert "s2 (error)" in report["explanation"]


@pytest.mark.parametrize(
    ("strategy", "rows", "expected"),
    [
        ("median", [(0.2,), (0.9,)], (20, 20, 20)),
        ("median", [(0.2,), (0.5,), (0.9, 3)], (90, 90, 90)),
        ("median", [(0.1, 0.1), (0.2, 0.7), (0.9, 0.8)], (20, 20, 20)),
        ("median", [(0.6,), (0, 2, "skipped")], (60, 0, 100)),
        ("min", [(0.7,), (0.4, 0.1), (0, 0), (0, 1, "error")], (40, 0, 40)),
        ("vote", [(0.8,), (1,), (0.1, 9)], (90, 90, 90)),
        ("vote", [(0.9,), (0.5,)], (50, 50, 50)),
        ("vote", [(0.9,), (0.6,), (0.49,)], (49, 49, 49)),
        ("vote", [(0.1 + 0.7,), (0, 1, "error")], (80, 0, 90)),
    ],
)
def test_strategies(strategy, rows, expected):
    got = scored(*rows, strategy=strategy)
    assert (got.score, got.low, got.high) == expected


def test_a_tied_vote_goes_to_the_worse():
    votes = [scored(*rows, strategy="vote").vote for rows in ([(0.8,)], [(0.8,), (0.79,)], [(0.5,), (0.49,)])]
    assert votes == ["pass", "warn", "fail"]


@pytest.mark.parametrize(
    "row",
    [
        (1.01,),
        (-0.1,),
        (float("inf"),),
        (True,),
        ("1",),
        (1, float("inf")),
        (1, float("nan")),
        (1, 10**400),
        (1, 1, ""),
    ],
)
def test_nonsense_is_refused(row):
    with pytest.raises(GatekeeperError):
        TrustSignal("s", *row)


def test_gates_round_before_comparing():
    assert scored((0.1 + 0.7,)).failures(min_score=80, min_low=80, min_coverage=1) == []
    assert scored((0.799999,)).failures(min_score=80) == ["score 79.9999 is below the minimum of 80"]


def test_the_lightest_missing_signal_fails_full_coverage():
    assert scored((1, 1e300), (1, 1, "skipped")).failures(min_coverage=1)


def test_a_missing_required_signal_fails_any_gate():
    result = scored((1,), (1, 1, "skipped", True))
    assert result.failures() == []
    assert result.failures(min_coverage=0) == ["s2 is required, and left out: skipped"]


@pytest.mark.parametrize(
    ("action", "error", "expected"),
    [
        ("allow", False, (1, "measured")),
        ("mutate", False, (0.5, "measured")),
        ("ask", False, (0.5, "measured")),
        ("block", False, (0, "measured")),
        ("block", True, (None, "error")),
        ("unknown", False, (None, "skipped")),
    ],
)
def test_signals_from_verdicts(action, error, expected):
    signal = TrustSignal.from_verdict(Verdict(action, Provenance("rule"), error=error))
    assert (signal.score, signal.label) == expected


def test_actions_can_be_given_other_scores():
    verdict = Verdict("ask", Provenance("rule"))
    assert TrustSignal.from_verdict(verdict, scores={"ask": 0.9}).score == 0.9
    with pytest.raises(GatekeeperError, match="'unknown' cannot be given a score"):
        TrustSignal.from_verdict(verdict, scores={"unknown": 1})


@given(SIGNALS, STRATEGIES, st.floats(0, 1), WEIGHTS, st.sampled_from(["skipped", "error"]), st.integers(0, 7))
def test_a_skipped_signal_never_moves_the_score(signals, strategy, score, weight, label, position):
    more = [*signals[:position], TrustSignal("extra", score, weight, label), *signals[position:]]
    before, after = trust_score(signals, strategy), trust_score(more, strategy)
    assert after.score == before.score
    assert after.coverage <= before.coverage


@given(SIGNALS, STRATEGIES)
def test_the_score_lies_between_its_bounds_and_is_the_sum_of_the_contributions(signals, strategy):
    result = trust_score(signals, strategy)
    assert 0 <= result.low <= (result.score or 0) <= result.high <= 100
    assert sum(filter(None, result.contributions)) == pytest.approx(result.score or 0, abs=1e-7)
