"""The base classes of gate plugins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

from gatekeeper._gate.answer import Answer
from gatekeeper._gate.history import HistoryReader, State
from gatekeeper._gate.paths import ArgumentPaths
from gatekeeper._model.events import ToolCall

Screen: TypeAlias = tuple[str, Callable[[Any], object]]


class Truth(NamedTuple):
    """A condition's value, with the detail for the chain. Where `holds` is None, `answer` is the gate's answer."""

    holds: bool | None
    answer: Answer


class Context(Protocol):
    """What a gate may know beyond the call."""

    @property
    def state(self) -> State:
        """What its hooks have stored for this session. `check` may only read it."""

    def evaluate(self, expression: str, call: ToolCall) -> Truth:
        """The value of one of the gate's `expressions`."""


@dataclass(kw_only=True)
class Gate(HistoryReader):
    """One rule of a policy. Subclass it as a `kw_only` dataclass whose fields are its settings, in plain JSON types.

    The first line of the docstring, and the text in each `Annotated` field, are what `gatekeeper gates` shows.
    """

    type: ClassVar[str]
    """The name that policies use."""
    stage: ClassVar[Literal["call", "result"]] = "call"
    """A result gate is shown each result as a call whose only argument is `result`."""
    cost: ClassVar[Literal["fast", "slow", "network", "model"]] = "fast"
    """Policies refuse the last two, so that a replay is offline and repeatable."""
    actions: ClassVar[tuple[str, ...]] = ("block", "ask")
    """The values that `action` may have."""
    direct: ClassVar[bool] = False
    """A promise never to change the call or, in `check`, the state, and to read arguments only through
    `ArgumentPaths` or `arguments_of`. It spares the engine a copy of the call."""

    id: Annotated[str | None, "its name in verdicts (default: TYPE-N)"] = None
    tools: Annotated[str | list[str], "globs for the tools it applies to, in any letter case"] = "*"
    when: Annotated[str | list[str] | None, "CEL conditions that must all hold for it to apply"] = None
    action: Annotated[str | None, "what an objection does: block (default) or ask"] = None
    mode: Annotated[Literal["enforce", "observe"], "observe only reports what would have happened"] = "enforce"
    message: Annotated[str | None, "the reason to give when it objects"] = None
    examples: Annotated[list[dict[str, Any]], "calls and the actions they should get"] = field(default_factory=list)

    @classmethod
    def inline_files(cls, settings: dict[str, Any], read: Callable[[str], str]) -> dict[str, Any]:
        """Replace settings that name a file by its content, so that the fingerprint covers it."""
        return settings

    def prepare(self) -> None:
        """Check the settings and do the set-up that `check` needs, once. Raise `SettingError` for a bad one."""

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        """Judge one call, and change nothing. None is no objection."""
        raise NotImplementedError

    def screen(self, tool: str) -> Screen | None:
        """A `direct` gate's short cut: a top-level argument, and a quick test of its value (None if absent).

        The test may be true only of text, numbers and None that `check` is sure to allow in any call of this tool.
        """
        return None

    def annotate(self, call: ToolCall) -> ToolCall:
        """Live only, before judging: the call with what this machine can add to it, such as `resolved`."""
        return call

    @property
    def can_rewrite(self) -> bool:
        """Whether it may answer `mutate`."""
        return False

    @property
    def reads(self) -> Sequence[str] | None:
        """The argument paths that it looks at, or None for all of the arguments."""
        return None

    @property
    def writes(self) -> Sequence[str]:
        """The argument paths that it may add."""
        return ()

    @property
    def expressions(self) -> dict[str, str]:
        """The CEL expressions that it passes to `context.evaluate`, by the name of their setting."""
        return {}


@dataclass(kw_only=True)
class ArgumentGate(Gate):
    """A gate over the values that `arg` names. After `prepare`, `paths` finds them."""

    arg_is_optional: ClassVar[bool] = False
    """Whether a policy may leave `arg` out."""

    arg: Annotated[str | list[str] | None, "argument paths, such as amount or passengers[*].name"] = None
    required: Annotated[bool, "object when a value is absent or null"] = False

    def prepare(self) -> None:
        self.paths = ArgumentPaths(self.arg)

    @property
    def reads(self) -> Sequence[str] | None:
        return self.paths.written or None
