import pytest

from gatekeeper import Contract, mutate_contract, read_capture
from tests.helpers import ROOT, call, returned

STRICT = Contract.load(ROOT / "captures/refund-contract.toml")
RUN = list(read_capture(ROOT / "captures/refund-run.jsonl"))


def test_a_strict_contract_notices_all_nine():
    report = mutate_contract(iter(RUN), STRICT)
    assert [each.outcome for each in report.mutations] == ["noticed"] * 9
    assert report.passed


@pytest.mark.parametrize(
    ("dropped", "unnoticed"),
    [
        (["required_order"], ["delete_call", "swap_calls"]),
        (["max_calls"], ["duplicate_call"]),
        (["max_calls", "allowed_tools"], ["duplicate_call", "add_tool"]),
        (["expected_arguments"], ["change_argument", "rename_field"]),
        (["ordered_times"], ["corrupt_time"]),
        (["required_parent"], ["drop_parent"]),
    ],
)
def test_without_a_rule_its_mutations_go_unnoticed(dropped, unnoticed):
    report = mutate_contract(RUN, Contract(**{key: rule for key, rule in STRICT.rules.items() if key not in dropped}))
    assert (report.unnoticed, report.passed) == (unnoticed, False)


def test_the_places_that_went_unnoticed_are_named():
    deleted = mutate_contract(RUN, Contract(required_tools=["get_order", "send_email"])).mutations[0]
    assert (deleted.tried, deleted.unnoticed) == (3, ["refund#2 issue_refund"])


def test_a_mutation_with_no_place_is_not_counted_as_noticed():
    report = mutate_contract([call("a"), returned("ok")], Contract(max_calls=1))
    assert report.not_applied == ["swap_calls", "change_argument", "corrupt_time", "drop_parent"]


def test_a_capture_that_does_not_pass_is_not_mutated():
    report = mutate_contract(RUN, Contract(max_calls=1))
    assert (report.mutations, report.passed) == ([], False)


def test_a_long_session_is_sampled_and_says_so():
    deleted = mutate_contract([call("a"), returned("ok")] * 100, Contract(max_calls=100)).mutations[0]
    assert (deleted.places, deleted.tried) == (100, 25)
