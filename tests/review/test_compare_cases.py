"""Policy pairs whose answers are known."""

import tomllib

import pytest

from gatekeeper import compare
from tests.helpers import load, shared
from tests.review.witnesses import assert_replay_confirms

PAIRS = {pair["name"]: pair for pair in tomllib.loads(shared("cases/pairs.toml").read_text())["pair"]}


@pytest.mark.parametrize("name", PAIRS)
def test_each_pair_is_decided_rightly(name):
    baseline, candidate = (load(PAIRS[name][side]) for side in ("baseline", "candidate"))
    compared = compare(baseline=baseline, candidate=candidate)
    assert compared.loosens.answer == ("yes" if PAIRS[name]["loosens"] else "no")
    assert_replay_confirms(compared, baseline, candidate)
