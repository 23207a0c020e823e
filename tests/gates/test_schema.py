import json
from functools import reduce

import pytest

from gatekeeper import GatekeeperError, Policy, ToolCall
from tests.helpers import actions, call, load, policy, policy_text, verdicts

REFUND = {
    "type": "object",
    "required": ["amount"],
    "properties": {
        "amount": {"$ref": "#/$defs/money"},
        "zip": {"type": "string", "pattern": "^[0-9]{5}$"},
        "items": {"type": "array", "items": {"anyOf": [{"type": "integer", "maximum": 9}, {"const": "all"}]}},
        "notify": {"type": "boolean"},
        "mail": {"type": "string", "format": "email"},
    },
    "additionalProperties": False,
    "$defs": {"money": {"maximum": 500}},
}


def schema(written=REFUND, **settings):
    return policy({"type": "schema", "schema": written, **settings})


@pytest.mark.parametrize(
    ("arguments", "action"),
    [
        ({"amount": 5, "zip": "01234", "items": [1, "all"], "notify": True}, "allow"),
        ({"amount": "5", "items": '["1"]', "notify": "false"}, "allow"),
        ({}, "ask"),
        ({"amount": 501}, "ask"),
        ({"amount": "1_000"}, "ask"),
        ({"amount": 5, "items": '["10"]'}, "ask"),
        ({"amount": 5, "zip": 12345}, "ask"),
        ({"amount": 5, "mail": "private"}, "ask"),
        ({"amount": 5, "private": 1}, "ask"),
        ({"amount": float("nan")}, "block"),
        ({"amount": True}, "block"),
        ({"amount": "private"}, "block"),
    ],
)
def test_arguments_as_the_tool_will_see_them(arguments, action):
    (verdict,) = verdicts(schema(action="ask"), ToolCall("t", arguments))
    assert (verdict.action, verdict.error) == (action, False)
    assert "private" not in str(verdict.to_dict())


def test_a_list_cannot_carry_a_number_past_its_limit():
    assert actions(schema(), call(amount=[900]), call(amount="[900]")) == ["block"] * 2


def test_a_lone_surrogate_does_not_slip_past_a_pattern():
    assert actions(schema(), call(amount=1, zip="\ud800"), call(**{"amount": 1, "\ud800": 1})) == ["block"] * 2


def test_without_coercion_text_is_text():
    strict = schema({"type": "integer"}, arg="n", coerce=False)
    assert actions(strict, call(n=5), call(n="5"), call()) == ["allow", "block", "allow"]


def test_the_chain_has_only_the_words_of_the_schema():
    limits = schema({"properties": {"prices": {"additionalProperties": {"maximum": 3}}}})
    (verdict,) = verdicts(limits, call(prices={"a": 1, "4417": 9}))
    chain = verdict.provenance
    assert (chain.rule, chain.threshold, chain.actual) == ("schema.maximum", 3, 9)
    assert chain.evidence == ("prices.#2", "#/properties/prices/additionalProperties/maximum")


def test_a_file_is_read_beside_the_policy_and_fingerprinted(tmp_path):
    (tmp_path / "p.toml").write_text(policy_text({"type": "schema", "schema": "s.json"}))
    (tmp_path / "s.json").write_text(json.dumps(REFUND), encoding="utf-8-sig")
    first = Policy.load(tmp_path / "p.toml")
    (tmp_path / "s.json").write_text("{}")
    assert actions(first, call()) == ["block"]
    assert first.fingerprint != Policy.load(tmp_path / "p.toml").fingerprint


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(GatekeeperError, match="fetches no reference"):
        schema({"$ref": (tmp_path / "other.json").as_uri()})


@pytest.mark.parametrize("written", [{"type": "strng"}, {"pattern": "(?=a)"}, "{broken"])
def test_an_unusable_schema_is_refused(written):
    with pytest.raises(GatekeeperError, match="the schema"):
        schema(written)


def test_missing_evidence_is_unknown():
    assert actions(schema(), ToolCall("t"), ToolCall("t", {"amount": "█"}, masked=("amount",))) == ["unknown"] * 2


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ({"properties": {"amount": {"maximun": 5}}}, "did you mean 'maximum'"),
        ({"properties": {"amount": {"max": 5}}}, "did you mean 'maximum'"),
        ({"amount": {"maximum": 5}}, "write properties.amount"),
        ({"id": {"maximum": 5}}, "write properties.id"),
        ({"propertes": {"a": {}}}, "did you mean 'properties'"),
        ({"anyOf": [{"items": {"max_length": 5}}]}, "did you mean 'maxLength'"),
        ({"$ref": "#/parts/a", "parts": {"a": {"requried": ["b"]}}}, "did you mean 'required'"),
        ({"name": "pay", "inputSchema": {"type": "object"}}, "only the schema of its arguments"),
        ({"format": "emial"}, "did you mean 'email'"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "prefixItems": [{}]}, "draft-07 ignores"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#", "maximum": 5}}, "beside"),
    ],
)
def test_a_word_that_would_be_ignored_is_refused(written, hint):
    with pytest.raises(GatekeeperError, match=hint):
        schema(written)


def test_the_error_has_the_line_of_the_keyword():
    with pytest.raises(GatekeeperError) as raised:
        load('[[gate]]\ntype = "schema"\n[gate.schema.properties.amount]\ntype = "number"\nmaximun = 5\n')
    assert raised.value.line == 5


def test_annotations_and_vendor_keywords_load():
    amount = {"maximum": 5, "format": "int32", "nullable": True, "x-unit": "EUR", "default": {"max": 1}, "example": 2}
    pet = {"oneOf": [{"const": {"any": 1}}], "discriminator": {"propertyName": "kind"}, "enumNames": ["a"]}
    written = {"title": "Pay", "strict": True, "$comment": "", "properties": {"max": amount, "pet": pet}}
    assert actions(schema(written), call(max=5), call(max=6)) == ["allow", "block"]


def filters(branching, draft):
    """A tree of conditions, as pydantic writes it. Each branch looks at `args` before `op` tells them apart."""
    node = {branching: [{"$ref": f"#/definitions/{name}"} for name in ("and", "or", "not", "leaf")]}
    kinds = {
        name: {"properties": {"args": {"items": node}, "op": {"enum": [name]}}, "required": ["args"]}
        for name in ("and", "or", "not")
    }
    leaf = {"properties": {"field": {"type": "string"}}, "required": ["field"]}
    return {"$schema": draft, "definitions": kinds | {"leaf": leaf}, "properties": {"filter": node}}


@pytest.mark.parametrize("branching", ["anyOf", "oneOf"])
@pytest.mark.parametrize(
    "draft", ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-04/schema#"]
)
def test_a_wrong_leaf_deep_in_a_recursive_schema_is_named_without_trying_every_route(branching, draft):
    def nested(field):
        return reduce(lambda inner, _: {"args": [inner], "op": "not"}, range(60), {"field": field})

    fits, wrong = verdicts(schema(filters(branching, draft)), call(filter=nested("a")), call(filter=nested(1)))
    assert (fits.action, wrong.action) == ("allow", "block")
    assert wrong.provenance.evidence == ("filter", f"#/properties/filter/{branching}")


@pytest.mark.parametrize(
    ("written", "value", "action"),
    [
        ({"maxLength": 2}, "a\ud83d", "allow"),
        ({"maxLength": 1}, "a\ud83d", "block"),
        ({"pattern": "^\\w+$"}, "a\ud83d", "block"),
        ({"const": "\ue000"}, "\ud83d", "block"),
        ({"uniqueItems": True}, ["\ud83d", "\ud83e", "\ue000"], "allow"),
        ({"patternProperties": {"^a": {"maximum": 1}}}, {"a\ud83d": 2, "a" + chr(0xD83E): 1}, "block"),
    ],
    ids=ascii,
)
def test_half_an_emoji_is_one_character_of_its_own(written, value, action):
    (verdict,) = verdicts(schema(written, arg="x"), call(x=value))
    assert (verdict.action, verdict.error) == (action, False)
