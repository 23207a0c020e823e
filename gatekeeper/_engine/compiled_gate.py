"""A gate made ready to run: one plain callable with its `when`, its state and its safeguards around it."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import chain, starmap
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

from gatekeeper._conditions.scope import Scope, outcome_of
from gatekeeper._engine.context import GateContext, GateParts, SessionView
from gatekeeper._gate.answer import Answer, answer_for, gate_error, is_well_formed
from gatekeeper._gate.base import ArgumentGate, Gate, Screen
from gatekeeper._gate.context import Truth
from gatekeeper._gate.history import HistoryReader
from gatekeeper._gate.links import LazyLinks
from gatekeeper._gate.paths import ArgumentPaths, arguments_of
from gatekeeper._gate.patterns import ToolPatterns, refuse_unusable_tools
from gatekeeper._model.errors import suggest
from gatekeeper._model.events import ToolCall
from gatekeeper._model.sameness import same_value
from gatekeeper._model.settings import SettingError
from gatekeeper._model.verdict import Provenance
from gatekeeper._policy.spec import GateSpec, digest

if TYPE_CHECKING:
    from gatekeeper._conditions.condition import Condition
    from gatekeeper._conditions.syntax import Node
    from gatekeeper._model.hosts.spelling import Spelling

Check: TypeAlias = Callable[[ToolCall, Any], Answer | None]

SKIPPED = "when"
"""The rule of the answer that stands for a gate whose `when` is false."""
LOST = "lost"
_NOT_BEHAVIOUR = ("id", "tools", "message", "examples", "mode")


class CompiledGate:
    """Raises `SettingError` if the gate's settings make no sense together."""

    spelling: "Spelling | None" = None
    """The spelling in which it is shown a coding agent's calls, if not as they come."""

    def __init__(self, spec: GateSpec, scope: Scope) -> None:
        self.spec = spec
        self.gate = gate = spec.kind(**deepcopy(spec.settings))
        self.id: str = spec.settings["id"]
        self.owner = f"{gate.stage}/{gate.type}/{self.id}"
        self.tools = ToolPatterns(gate.tools)
        self._refuse_unusable_settings()
        gate.prepare()
        self.can_rewrite = gate.can_rewrite and gate.action != "block"
        self.annotates = type(gate).annotate is not Gate.annotate
        self.paths = None if gate.reads is None else ArgumentPaths(gate.reads or None)

        def condition(expression: str, *setting: str | int, is_formula: bool = False) -> "Condition":
            # Only a policy with a condition pays for loading CEL.
            from gatekeeper._conditions.condition import Condition

            return Condition(expression, setting, scope, gate.stage, is_formula=is_formula)

        self.scope = scope
        self._when = [condition(expression, "when", position) for position, expression in enumerate(gate.when or ())]
        self._conditions = {expression: condition(expression, name) for name, expression in gate.expressions.items()}
        self._formulas = {each: condition(each, name, is_formula=True) for name, each in gate.formulas.items()}
        self._every_condition = (*self._when, *self._conditions.values(), *self._formulas.values())
        self.parts = GateParts(self.owner, self._conditions, self._formulas, gate.shares)
        self.readers: dict[str, HistoryReader] = {self.owner: gate} if gate.history else {}
        """The history that it needs kept, by the owner of the state."""
        for each in self._every_condition:
            self.readers |= each.readers
        self.reads_agent = any("agent" in each.roots for each in self._every_condition)
        self.reads_caller = any("caller" in each.roots for each in self._every_condition)
        self.has_conditions = bool(self._every_condition)
        self.reads_now = any("now" in each.roots for each in self._every_condition)
        self.may_read_time = self.reads_now or (self.has_conditions and not gate.direct)
        self.check = self._compile()

    @cached_property
    def behaviour(self) -> str:
        """Two gates that share it give a call the same action, if both apply and the session went the same way."""
        *kind, settings = self.spec.identity()
        heard = sorted(set(map(str.casefold, self.tools.written))) if self.remembers_own_calls else None
        return digest([kind, settings | dict.fromkeys(_NOT_BEHAVIOUR), self.depends_on, heard])

    @property
    def depends_on(self) -> list[Any]:
        """For each of its conditions: the fixed time, the facts and the definitions that it uses."""
        return [each.depends_on for each in self._every_condition]

    @property
    def remembers_own_calls(self) -> bool:
        """Whether its state comes from the calls that it applies to, and so depends on `tools` and `when`."""
        return bool(self.gate.history) and self.gate.watches is None

    @property
    def condition_trees(self) -> "tuple[list[Node], dict[str, Node]]":
        """Those of `when`, and those of its expressions and formulas by setting."""
        expressions = {name: self._conditions[each].tree for name, each in self.gate.expressions.items()}
        expressions |= {name: self._formulas[each].tree for name, each in self.gate.formulas.items()}
        return [each.tree for each in self._when], expressions

    def variant(self, **changes: Any) -> "CompiledGate":
        """The same gate with some other settings. Raises `SettingError`."""
        return CompiledGate(replace(self.spec, settings=self.spec.settings | changes), self.scope)

    @cached_property
    def named_keys(self) -> frozenset[str]:
        """The argument keys that are the policy's own words."""
        steps = ArgumentPaths([*(self.gate.reads or ()), *self.gate.writes] or None).steps
        keys = {step for path in steps for step in path if isinstance(step, str)}
        return frozenset(keys | {"result"} if self.gate.stage == "result" else keys)

    @property
    def wording(self) -> list[Any]:
        """The settings and definitions in which it may name a tool or an argument, apart from its `tools`."""
        settings = [value for name, value in self.spec.settings.items() if name not in _NOT_BEHAVIOUR]
        return [settings, [definitions for *_, definitions in self.depends_on]]

    def annotated(self, call: ToolCall) -> ToolCall:
        return self.gate.annotate(call)

    def screen(self, tool: str) -> Screen | None:
        """Only a gate with nothing around its `check` can be screened."""
        return self.gate.screen(tool) if self.check == self.gate.check else None

    def applies(self, call: ToolCall, view: SessionView) -> Truth:
        """Whether `when` holds. Conditions are tried in order, so an earlier one can guard a later one."""
        subject, truths = view.subject(call), []
        undecided: Answer | None = None
        for condition in self._when:
            holds, answer = truth = condition.evaluate(subject)
            truths.append(truth)
            if holds is False:
                return Truth(False, Answer("allow", SKIPPED, parts=LazyLinks(starmap, condition_link, truths)))
            if holds is None:
                undecided = undecided or answer
                if answer.action != "unknown":
                    break
        links = LazyLinks(starmap, condition_link, truths)
        if undecided is not None:
            return Truth(None, replace(undecided, parts=links, relied_on=()))
        return Truth(True, Answer("allow", "pass", parts=links))

    def settle(self, answer: object, call: ToolCall) -> Answer:
        """What a gate's return value comes to under its `action`. An `ask` may then carry a rewrite."""
        if not (isinstance(answer, Answer) and is_well_formed(answer)):
            return gate_error("returned something that is not a valid answer")
        if answer.action == "object":
            if self.gate.action == "ask":
                self._require_readable(call)
            return answer.with_action("ask" if self.gate.action == "ask" else "block")
        if answer.action != "mutate":
            return answer
        if not self.gate.can_rewrite:
            return gate_error("rewrote the call without declaring that it can")
        if same_value(answer.arguments, call.arguments):
            return replace(answer, action="allow", reason="", arguments=None)
        if self.gate.action == "block":
            return replace(answer, action="block", arguments=None)
        return replace(answer, action="ask") if self.gate.action == "ask" else answer

    def _require_readable(self, call: ToolCall) -> None:
        """A gate may stop at its first objection. If that only asks, it must not hide a value that would block."""
        reads_any = self.gate.reads or (self.gate.reads is None and isinstance(self.gate, ArgumentGate))
        if reads_any and self.gate.direct and isinstance(call.arguments, dict):
            list((self.paths or ArgumentPaths(None)).texts(replace(call, masked=())))

    def _refuse_unusable_settings(self) -> None:
        gate = self.gate
        if gate.cost not in ("fast", "slow"):
            problem = f"'{gate.type}' uses the {gate.cost}, so it cannot run in a tool pipeline"
            raise SettingError("type", problem, "a replay must be offline and give the same bytes every time")
        actions = [action for action in gate.actions if action != "ask" or gate.stage == "call"]
        if gate.action is not None and gate.action not in actions:
            raise SettingError("action", f"unknown value '{gate.action}' for 'action'", suggest(gate.action, actions))
        refuse_unusable_tools(self.tools.written, "leave it out for a gate on every tool")
        if isinstance(gate, ArgumentGate) and gate.arg is None and (gate.required or not gate.arg_is_optional):
            raise SettingError((), "the key 'arg' is missing", 'name the argument to check, as in arg = "amount"')

    def _compile(self) -> Check:
        gate = self.gate
        check: Check = gate.check if gate.direct else self._isolated
        if gate.history or self._conditions or self._formulas or not gate.direct:
            check = self._with_context(check)
        if isinstance(gate, ArgumentGate) and gate.required:
            check = _with_required(check, gate.paths)
        return self._with_when(check) if self._when else check

    def _isolated(self, call: ToolCall, context: GateContext) -> Answer | None:
        if self.paths is None:
            arguments_of(call)
        elif self.paths.written:
            list(self.paths.values(call))
        private = deepcopy(call)
        read_only: Any = MappingProxyType(context.state)
        answer = self.gate.check(private, context._replace(state=read_only))
        if private.tool != call.tool or not same_value(private.arguments, call.arguments):
            return gate_error("changed the call in place")
        return answer if answer is None or is_well_formed(answer) else self.settle(answer, call)

    def _with_context(self, check: Check) -> Check:
        owner, parts, stateful = self.owner, self.parts, bool(self.gate.history)
        no_state: Any = MappingProxyType({})

        def check_in_context(call: ToolCall, view: SessionView) -> Answer | None:
            for each in self.readers:
                if doubt := view.doubt(each):
                    return _doubtful(doubt)
            return check(call, GateContext(view.store.state(owner) if stateful else no_state, view, parts))

        return check_in_context

    def _with_when(self, check: Check) -> Check:
        def check_when(call: ToolCall, view: SessionView) -> Answer | None:
            for each in self.readers:
                if each != self.owner and (doubt := view.doubt(each)):
                    return _doubtful(doubt)
            holds, when = self.applies(call, view)
            if not holds:
                return when
            try:
                answer = check(call, view)
            except (Exception, SystemExit) as failure:
                answer = answer_for(failure)
            if answer is None:
                return when
            return _after(when, answer) if is_well_formed(answer) else answer

        return check_when


def _after(when: Answer, answer: Answer) -> Answer:
    """The answer, with the links of `when` before its own. A gate may keep its answer, and change it later."""
    own = answer.parts if type(answer.parts) is LazyLinks else tuple(answer.parts)
    links = LazyLinks(chain, when.parts, own)
    detail = answer.reason, answer.evidence, answer.threshold, answer.actual, answer.relied_on
    return Answer(answer.action, answer.rule, *detail, links, answer.arguments, answer.error, answer.more_calls)


def condition_link(holds: bool | None, answer: Answer) -> Provenance:
    """The link of a chain for one evaluated condition."""
    return Provenance(
        "when",
        tuple(answer.evidence),
        answer.threshold,
        answer.actual,
        contributing=(*answer.parts, *earlier_calls(answer)),
        outcome=outcome_of(answer if holds is None else holds),
        reason=answer.reason or None,
    )


def earlier_calls(answer: Answer) -> list[Provenance]:
    """A link for each earlier call that an answer relied on."""
    return [Provenance("earlier_call", (f"call #{index}",), call=index) for index in answer.relied_on]


def _doubtful(doubt: str) -> Answer:
    if doubt == LOST:
        return Answer("unknown", "gap", "a record of this session was lost")
    return gate_error(f"raised {doubt} while keeping its state", doubt)


def _with_required(check: Check, paths: ArgumentPaths) -> Check:
    def check_required(call: ToolCall, view: SessionView) -> Answer | None:
        absent = paths.absent(call)
        answer = check(call, view)
        # A value that is there may be unusable, which blocks even where the gate's action is to ask.
        if absent is None or getattr(answer, "action", None) == "block":
            return answer
        return Answer("object", "required", f"{absent} is required", (absent,))

    return check_required
