import jsonschema_rs
import pytest
import tomli

from gatekeeper import PolicyError, list_gates, policy_schema
from tests.helpers import ROOT, load

SCHEMA = policy_schema()
VALIDATOR = jsonschema_rs.Draft7Validator(SCHEMA)
LIMIT = '[[gate]]\ntype = "argument_limit"\narg = "n"\nmax = 5\n'


@pytest.mark.parametrize("path", sorted((ROOT / "policies").rglob("*.toml")), ids=lambda path: path.name)
def test_shipped_policies_are_valid(path):
    VALIDATOR.validate(tomli.loads(path.read_text()))


def test_every_gate_and_setting_is_described():
    jsonschema_rs.meta.validate(SCHEMA)
    for gate in list_gates():
        defined = SCHEMA["definitions"][f"{gate['table']}.{gate['type']}"]
        assert defined["description"] == gate["about"]
        assert all(defined["properties"][each["name"]]["description"] for each in gate["settings"])


def test_an_error_names_the_wrong_key():
    (error,) = VALIDATOR.iter_errors(tomli.loads(LIMIT + 'action = "deny"'))
    assert error.instance_path == ["gate", 0, "action"]


def test_the_base_of_the_mistakes_is_valid():
    VALIDATOR.validate(tomli.loads(LIMIT + 'examples = [{ tool = "a", expect = "ask | block" }]'))


@pytest.mark.parametrize(
    "text",
    [
        LIMIT + "maximum = 5",
        LIMIT + 'min = "1"',
        LIMIT + 'action = "deny"',
        LIMIT + 'action = "mutate"',
        LIMIT + 'mode = "watch"',
        LIMIT + "tools = [1]",
        LIMIT + 'examples = [{ tool = "a", expect = "deny" }]',
        LIMIT + 'examples = [{ tool = "a" }]',
        LIMIT + 'examples = [{ calls = [{ tool = "a", args = {}, expect = "allow" }] }]',
        LIMIT.replace("argument_limit", "limit"),
        LIMIT.replace('arg = "n"', ""),
        LIMIT.replace("[[gate]]", "[gate]"),
        LIMIT.replace("gate", "gates"),
        LIMIT.replace("gate", "result_gate"),
        '[[gate]]\ntools = "a"',
        '[[gate]]\ntype = "budget"\nmax_calls = 1.5',
        '[[gate]]\ntype = "taint"\narg = "a"\nsources = [{ tool = "a", field = "b" }]',
        '[[result_gate]]\ntype = "secrets"\naction = "ask"',
        'after_mutate = "again"',
        '[[fact]]\nname = "a"',
        "[define]\nmost = 5",
    ],
)
def test_mistakes_are_refused_as_on_loading(text):
    assert not VALIDATOR.is_valid(tomli.loads(text))
    with pytest.raises(PolicyError):
        load(text)
