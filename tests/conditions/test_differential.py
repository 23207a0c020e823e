"""Generated expressions mean what they meant on the CEL library. `GATEKEEPER_TEST_SEED` tries others."""

import os
from collections import defaultdict

from gatekeeper import ToolCall
from gatekeeper._conditions.condition import Condition
from gatekeeper._conditions.declarations import validated_facts
from gatekeeper._conditions.facts import Fact, LastUserMessage
from gatekeeper._conditions.scope import Scope, Subject
from gatekeeper._gate.history import Outcome, PastCall
from gatekeeper._model.settings import SettingError
from tests.conditions import generated
from tests.conditions.oracle import Reference, compiled, outcome

SEED = os.environ.get("GATEKEEPER_TEST_SEED", "0")
SCOPE = Scope(None, validated_facts(generated.FACTS), generated.DEFINITIONS)


def any_subject(random):
    states = defaultdict(dict)
    for number, settings in enumerate(random.choices(generated.FACTS, k=4), 1):
        fact, past = Fact(**settings), ToolCall("", {"id": random.choice([7, "a"]), "row": "x"})
        result = {"a": random.choice(generated.VALUES), "rows": [1, "a"]}
        ended = Outcome("executed", result, masked=random.random() < 0.1, withheld=random.random() < 0.1)
        fact.on_result(PastCall(number, past, True), ended, states[fact.owner])
    if random.random() < 0.8:
        states[LastUserMessage.owner]["text"] = random.choice(generated.TEXTS)
    caller = random.choice([None, {"a": random.choice(generated.VALUES)}, {"a": "a"}])
    result = ToolCall("", {"result": random.choice(generated.VALUES)})
    return Subject(ToolCall(**generated.any_call(random), caller=caller), result, states.__getitem__)


def differences(expression, subjects, *, is_formula):
    ours, theirs = (compiled(each, expression, SCOPE, is_formula=is_formula) for each in (Condition, Reference))
    if isinstance(ours, SettingError) or isinstance(theirs, SettingError):
        found = [each.hint if isinstance(each, SettingError) else "accepted" for each in (ours, theirs)]
        if found[0] != found[1]:
            yield expression, str(ours), str(theirs)
        return
    for subject in subjects:
        found = [outcome(each, subject, is_formula=is_formula) for each in (ours, theirs)]
        if found[0] != found[1] and "holds an optional" not in found[1][1]:
            yield expression, *found, subject.call
            return
