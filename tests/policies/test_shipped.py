"""What holds for every policy under policies/."""

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.parametrize("path", sorted((ROOT / "policies").rglob("*.toml")), ids=lambda path: path.name)


def test_every_gate_has_examples_that_pass(cli, path):
    ran = cli("test", path, "--format", "json")
    assert (ran.code, ran.json["policies"][0]["gates_without_examples"]) == (0, [])


def test_lint_finds_nothing(cli, path):
    ran = cli("lint", path)
    assert ran.code == 0, ran.out
