"""The shared conformance cases, through the Python API and the command line."""

import tomllib

import pytest

from gatekeeper import Policy, check, read_capture
from tests.helpers import policy_text, shared, write_lines

CASES = tomllib.loads(shared("cases/verdicts.toml").read_text())["case"]


@pytest.fixture(params=CASES, ids=lambda case: case["name"])
def case(request, tmp_path):
    case = request.param
    (tmp_path / "policy.toml").write_text(policy_text(*case["gate"], **case.get("policy", {})))
    write_lines(tmp_path / "calls.jsonl", *case["calls"])
    return tmp_path / "calls.jsonl", tmp_path / "policy.toml", [call["expect"].split("|") for call in case["calls"]]


def assert_acceptable(actions, expected):
    assert len(actions) == len(expected)
    assert all(action in acceptable for action, acceptable in zip(actions, expected, strict=True)), actions


def test_through_the_api(case):
    capture, policy, expected = case
    report = check(read_capture(capture), Policy.load(policy))
    assert_acceptable([row.verdict.action for row in report.verdicts], expected)


def test_through_the_command(case, cli):
    capture, policy, expected = case
    rows = cli("check", capture, "--policy", policy, "--format", "json").json["verdicts"]
    assert_acceptable([row["verdict"]["action"] for row in rows], expected)
