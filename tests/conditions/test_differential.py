"""Generated expressions have the values, answers, chains and mistakes that they had on the CEL library."""

import re
from collections import defaultdict
from dataclasses import astuple, replace
from pprint import pformat
from random import Random

import pytest

from gatekeeper import ToolCall
from gatekeeper._conditions.condition import Condition
from gatekeeper._conditions.declarations import validated_facts
from gatekeeper._conditions.facts import Fact, LastUserMessage
from gatekeeper._conditions.failures import REFUSED
from gatekeeper._conditions.scope import Scope, Subject
from gatekeeper._gate.history import Outcome, PastCall
from gatekeeper._model.settings import SettingError
from tests.conditions import generated
from tests.conditions.oracle import reference

SCOPE = Scope(None, validated_facts(generated.FACTS), generated.DEFINITIONS)


def any_subject(random):
    states = defaultdict(dict)
    for number, settings in enumerate(random.choices(generated.FACTS, k=4), 1):
        fact, past = Fact(**settings), ToolCall("", {"id": random.choice([7, "a"]), "row": "x"})
        result = {"a": random.choice(generated.VALUES)}
        ended = Outcome("executed", result, masked=random.random() < 0.1, withheld=random.random() < 0.1)
        fact.on_result(PastCall(number, past, True), ended, states[fact.owner])
    if random.random() < 0.8:
        states[LastUserMessage.owner]["text"] = random.choice(generated.TEXTS)
    caller = random.choice([None, {"a": random.choice(generated.VALUES)}, {"a": "a"}])
    result = ToolCall("", {"result": random.choice(generated.VALUES)})
    return Subject(ToolCall(**generated.any_call(random), caller=caller), result, states.__getitem__)


def compiled(implementation, expression, is_formula):
    """The condition, or the error that refuses it."""
    try:
        return implementation(expression, (), SCOPE, "result", is_formula=is_formula)
    except SettingError as refusal:
        return refusal


def hint_of(condition):
    """Without a place or a list of choices, since the library may pick another part of the same mistake."""
    if not isinstance(condition, SettingError):
        return None
    return re.split("look at|write args|choose from", condition.hint or "")[0]


def outcome(condition, subject, is_formula):
    """The value and the whole answer. As text, because 1 is not 1.0 or true, and NaN is itself."""
    value, answer = condition.value(subject) if is_formula else condition.evaluate(subject)
    return pformat(value), repr(astuple(replace(answer, relied_on=list(answer.relied_on), parts=tuple(answer.parts))))


def differences(expression, subjects, *, is_formula):
    ours, theirs = (compiled(each, expression, is_formula) for each in (Condition, reference()))
    if isinstance(theirs, SettingError):
        # The library takes an item of `[]`, whose type is open, for an int, and then refuses what would not fit one.
        is_open = hint_of(ours) is None and re.search(r"\[\]|\{\}|\.value\(\)", expression)
        if hint_of(ours) != hint_of(theirs) and not is_open:
            yield expression, str(ours), str(theirs)
        return
    for subject in subjects:
        expected = outcome(theirs, subject, is_formula)
        # An optional would crash the library, so the reference gives up wherever one might be used as a value.
        if "holds an optional" in expected[1]:
            return
        if isinstance(ours, SettingError):
            yield expression, str(ours), "accepted"
            return
        found = outcome(ours, subject, is_formula)
        # The library cannot name the type of a condition that is itself an optional, and gives a vaguer cause.
        if expected not in (found, (found[0], found[1].replace("its value is not true or false", REFUSED))):
            yield expression, found, expected, subject.call
            return


@pytest.mark.parametrize("has_typos", [False, True])
@pytest.mark.parametrize("is_formula", [False, True])
def test_it_agrees_with_the_reference(is_formula, has_typos):
    random, found = Random(f"{is_formula} {has_typos}"), []
    subjects = [any_subject(random) for _ in range(100)]
    for _ in range(300):
        expression = generated.any_formula(random) if is_formula else generated.any_condition(random)
        expression = generated.with_typo(random, expression) if has_typos else expression
        found += differences(expression, random.sample(subjects, 5), is_formula=is_formula)
    assert found == []


def test_the_generated_conditions_have_every_kind_of_answer():
    random = Random(0)
    conditions = [compiled(Condition, generated.any_condition(random), False) for _ in range(300)]
    truths = [each.evaluate(any_subject(random)) for each in conditions if not isinstance(each, SettingError)]
    assert sum(truth.holds is not None for truth in truths) > 100
    assert {truth.answer.rule for truth in truths} >= {"error", "unusable", "not_recorded", "never_fetched"}
