"""The builder of a suite: one run of an agent, or existing captures, taken through stages."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from os import PathLike
from typing import Any, NotRequired, Self

from typing_extensions import TypedDict

from gatekeeper._capture.capture import read_capture
from gatekeeper._engine.policy import Policy
from gatekeeper._evidence.contract.terms import Contract
from gatekeeper._model.deadline import require_seconds
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event
from gatekeeper._model.settings import SettingError, validate_settings
from gatekeeper._suite import checks
from gatekeeper._suite.judge.scoring import Judge
from gatekeeper._suite.plugins import SuiteCheck, SuiteItem, SuiteStage
from gatekeeper._suite.quality import QualityStage
from gatekeeper._suite.stages import ContractStage, FidelityStage, File, PolicyStage, ReplayStage


class _ExpectedCall(TypedDict):
    tool: str
    arguments: dict[str, Any]


class CaseKeys(TypedDict):
    query: NotRequired[str]
    id: NotRequired[str]
    expected: NotRequired[str | list[str]]
    expected_tools: NotRequired[list[str]]
    expected_arguments: NotRequired[list[_ExpectedCall]]


class SuiteBuilder:
    """Each method adds to the suite and returns it. Those that add a stage also take its `name` and `weight`."""

    def __init__(self, name: str = "suite", *, agent_version: str | None = None) -> None:
        self.name = name
        self._agent_version = agent_version
        self._agent: Callable[[str], Any] | None = None
        self._timeout = 0.0
        self._capture: Iterable[Event] | None = None
        self._cases: dict[str, SuiteItem] = {}
        self._checks: list[SuiteCheck] = []
        self._stages: list[SuiteStage] = []
        self._tolerance: dict[str, float] = {}

    def agent(self, agent: Callable[[str], Any], *, timeout: float = 60) -> Self:
        """A function, plain or async, from a query to text or `(text, events)`. `timeout` is seconds for each query."""
        require_seconds(timeout)
        if not callable(agent):
            raise SettingError("callable", f"the agent is a {type(agent).__name__}, which cannot be called")
        self._require_no_source()
        self._agent, self._timeout = agent, timeout
        return self

    def captures(self, *sources: File | Iterable[Event], format: str | None = None, map: File | None = None) -> Self:
        """Files and folders in any format or through a `map`, or one iterable of events. Each session is an item."""
        self._require_no_source()
        paths = [source for source in sources if isinstance(source, (str, PathLike))]
        if len(paths) == len(sources):
            self._capture = read_capture(*paths, format=format, map=map)
        elif len(sources) == 1 and isinstance(sources[0], Iterable) and not isinstance(sources[0], str):
            self._capture = sources[0]
        else:
            raise GatekeeperError("captures are paths, or one iterable of events")
        return self

    def case(
        self,
        query: str | None = None,
        expected: str | Sequence[str] | None = None,
        *,
        id: str | None = None,
        expected_tools: Sequence[str] | None = None,
        expected_arguments: Sequence[Mapping[str, Any]] | None = None,
    ) -> Self:
        """A query for the agent, or by `id`, a session of the captures. Whatever it expects is always checked."""
        given = {"expected": expected, "expected_tools": expected_tools, "expected_arguments": expected_arguments}
        keys: dict[str, Any] = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in {"query": query, "id": id, **given}.items()
            if value is not None
        }
        validate_settings(CaseKeys, keys)
        if isinstance(expected, str):
            keys["expected"] = [expected]
        for key in given:
            if key in keys and not (keys[key] and all(str(each).strip() for each in keys[key])):
                raise SettingError(key, f"'{key}' is empty, so anything would meet it", "leave the key out")
        keys.setdefault("id", f"case-{len(self._cases) + 1}")
        item = SuiteItem(**keys)
        if item.id in self._cases:
            raise SettingError("id", f"two cases have the id '{item.id}'", "give each its own")
        checks.expectations_of(item)
        self._cases[item.id] = item
        return self

    def non_empty(self) -> Self:
        """Every answer has more than white space."""
        return self.check(checks.NonEmpty())

    def contains_expected(self) -> Self:
        """Every item has an expected answer, and its answer contains it."""
        return self.check(checks.ContainsExpected())

    def expected_tools(self, *tools: str) -> Self:
        """Every item calls each of these."""
        return self.check(checks.ExpectedTools(tools=list(tools)))

    def expected_arguments(self, tool: str, arguments: Mapping[str, Any]) -> Self:
        """Every item has a call of `tool` with these values at these argument paths."""
        return self.check(checks.ExpectedArguments(tool=tool, arguments=dict(arguments)))

    def check(self, check: SuiteCheck | Callable[[SuiteItem], Any], *, name: str | None = None) -> Self:
        """A check of every item. A function returns True, False, `(passed, reason)` or a `CheckResult`."""
        if not isinstance(check, SuiteCheck):
            if not callable(check):
                raise SettingError("callable", f"the check is a {type(check).__name__}, which cannot be called")
            check = checks.FunctionCheck(function=check, name=getattr(check, "__name__", None))
        check.name = name or check.name
        check.prepare()
        self._checks.append(check)
        return self

    def policy(self, policy: Policy | File, **settings: Any) -> Self:
        """Nothing is blocked, needs approval or is unknown. It also takes `assume_ask`."""
        return self.stage(PolicyStage(policy=policy, **settings))

    def contract(self, contract: Contract | File, **settings: Any) -> Self:
        """Every rule of the contract passes."""
        return self.stage(ContractStage(contract=contract, **settings))

    def replay(self, *, candidate: Policy | File, baseline: Policy | File | None = None, **settings: Any) -> Self:
        """No call changes. It also takes `assume_ask`, and `fail_on` to name the changes that count."""
        return self.stage(ReplayStage(candidate=candidate, baseline=baseline, **settings))

    def fidelity(self, chat_trace: Iterable[Event] | File | None = None, **settings: Any) -> Self:
        """Each item is faithful to its session of `chat_trace`, or to the chat events that the agent returned."""
        return self.stage(FidelityStage(chat_trace=chat_trace, **settings))

    def quality(self, judge: Judge | Callable[[SuiteItem], Any], *, min_score: float, **settings: Any) -> Self:
        """Each answer scores at least `min_score`, out of 1. With `repeats`, the mean does."""
        return self.stage(QualityStage(judge=judge, min_score=min_score, **settings))

    def stage(self, stage: SuiteStage) -> Self:
        """Any stage, such as a plugin's."""
        if not isinstance(stage, SuiteStage):
            raise GatekeeperError(f"a stage is an instance of SuiteStage, and {stage!r:.60} is not one")
        if type(stage.weight) not in (int, float) or not 0 <= stage.weight < inf:
            raise SettingError("weight", f"'weight' cannot be {stage.weight!r:.30}", "it takes a number from 0")
        stage.prepare()
        self._stages.append(stage)
        return self

    def tolerate(self, *, not_evaluable: float = 0, evaluator_error: float = 0) -> Self:
        """How many items of each stage may end so: a whole number of them, or a share below 1."""
        for key, most in {"not_evaluable": not_evaluable, "evaluator_error": evaluator_error}.items():
            if not ((type(most) is int and most >= 0) or (type(most) is float and 0 <= most < 1)):
                hint = "give a whole number of items, or a share below 1, such as 0.05"
                raise SettingError(key, f"'{key}' cannot be {most!r:.30}", hint)
            if most:
                self._tolerance[key] = most
        return self

    def _require_no_source(self) -> None:
        if self._agent is not None or self._capture is not None:
            raise GatekeeperError("the suite already has an agent or captures", hint="it takes one of them, once")
