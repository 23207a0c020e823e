"""Compiling and evaluating one CEL expression."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from gatekeeper._model.errors import suggest
from gatekeeper._model.events import Gap, Message, ToolCall
from gatekeeper._model.settings import SettingError
from gatekeeper._model.toml import KeyPath
from gatekeeper._model.values import to_seconds
from gatekeeper._policy.answer import Answer, MissingEvidence, answer_for
from gatekeeper._policy.gate import Truth
from gatekeeper._policy.history import HistoryReader, State
from gatekeeper._policy.paths import arguments_of

_NAMES = ("tool", "args", "agent", "last_user_message", "now", "result")
_LAST_USER_MESSAGE = "engine/last_user_message"


class Scope(NamedTuple):
    """What the conditions of one policy share."""

    now: float | None = None


class Subject(NamedTuple):
    """What a condition is evaluated over. For a result gate, `result` is the call that wraps the result."""

    call: ToolCall
    result: ToolCall | None
    state_of: Callable[[str], State]


class LastUserMessage(HistoryReader):
    """Remembers what a human said last."""

    def on_message(self, message: Message, state: State) -> None:
        if message.role == "user" and message.source == "human":
            state["text"] = None if message.masked else message.text

    def on_gap(self, gap: Gap, state: State) -> None:
        state["text"] = None


class Condition:
    """An expression that is true or false of a call. A mistake in it raises `SettingError` for `setting`."""

    def __init__(self, expression: str, setting: KeyPath, scope: Scope, stage: str) -> None:
        self._expression = expression
        self._scope = scope
        self._names = [name for name in _NAMES if re.search(rf"(?<![.\w]){name}\b", expression)]
        try:
            self._program = _environment(stage).compile(expression)
        except RuntimeError as failure:
            cause = str(failure).split("\n")[0].split(": ", 3)[-1]
            unknown = re.search(r"undeclared reference to '(\w+)", cause)
            hint = suggest(unknown[1], _NAMES) if unknown else None
            raise SettingError(setting, f"'{expression}' is not valid CEL: {cause}", hint) from None
        if self._program.return_type().name() not in ("BOOL", "DYN"):
            raise SettingError(setting, f"'{expression}' is not true or false", "compare it with something")
        self.readers: dict[str, HistoryReader] = {}
        """The history that it needs kept, by the owner of the state."""
        if "last_user_message" in self._names:
            self.readers[_LAST_USER_MESSAGE] = LastUserMessage()
        self.depends_on: Any = scope.now if "now" in self._names else None
        """Settings outside the gate that its value depends on, as plain JSON."""

    def evaluate(self, subject: Subject) -> Truth:
        """Never raises: where there is no value, the truth carries the answer that stands in for one."""
        known, missing = {}, []
        for name in self._names:
            try:
                known[name] = self._variable(name, subject)
            except MissingEvidence as failure:
                missing.append(failure)
        try:
            value = self._program.eval(data=known).value()
        except RuntimeError:
            value = None
        if isinstance(value, bool):
            return Truth(value, Answer("allow", "condition", evidence=(self._expression,)))
        if missing:
            return Truth(None, answer_for(missing[0]))
        reason = "the condition could not be evaluated"
        return Truth(None, Answer("block", "error", reason, (self._expression,), error=True))

    def _variable(self, name: str, subject: Subject) -> Any:
        call = subject.call
        if name == "args":
            return arguments_of(call)
        if name == "result" and subject.result is not None:
            return arguments_of(subject.result)["result"]
        if name == "now":
            seconds = to_seconds(call.timestamp) if self._scope.now is None else self._scope.now
            value: Any = None if seconds is None else datetime.fromtimestamp(seconds, UTC)
        elif name == "last_user_message":
            value = subject.state_of(_LAST_USER_MESSAGE).get("text")
        else:
            value = getattr(call, name, None)
        if value is None:
            raise MissingEvidence(f"{name} was not recorded")
        return value


@cache
def _environment(stage: str) -> Any:
    from cel_expr_python import cel

    kind = cel.Type
    variables = dict.fromkeys(("tool", "agent", "last_user_message"), kind.STRING)
    variables |= {"args": kind.Map(kind.STRING, kind.DYN), "now": kind.TIMESTAMP}
    return cel.NewEnv(variables=variables | ({"result": kind.DYN} if stage == "result" else {}))
