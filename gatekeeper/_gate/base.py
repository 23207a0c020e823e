"""The base classes of gate plugins."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from gatekeeper._gate.answer import Answer
from gatekeeper._gate.context import Context
from gatekeeper._gate.history import HistoryReader
from gatekeeper._gate.paths import ArgumentPaths
from gatekeeper._gate.probe import Probe
from gatekeeper._model.events import ToolCall
from gatekeeper._model.sameness import same_value
from gatekeeper._model.verdict import STRICTNESS

Screen: TypeAlias = tuple[str, Callable[[Any], object]]

_LEFT_TO_THE_ENGINE = ("id", "tools", "when", "mode", "message", "examples")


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
    objects_if: ClassVar[str | None] = None
    """The one of its `expressions` that it does nothing but evaluate, and object if it is true."""
    history_only_tightens: ClassVar[bool] = False
    """Hearing of more calls, as it does with more `tools`, never makes it less strict."""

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

    @property
    def formulas(self) -> dict[str, str]:
        """The CEL expressions of any type that it passes to `context.value`, by the name of their setting."""
        return {}

    @property
    def shares(self) -> float:
        """For how many seconds after its last change `context.shared` must be kept. 0 for a gate with no use for it."""
        return 0

    def shared_keys(self, call: ToolCall, context: Context) -> Iterable[str]:
        """Those that it will use for this call, so that a store can lock them all at once and in order."""
        return ()

    @property
    def named_tools(self) -> Mapping[str, Sequence[str]]:
        """The tool globs in its settings other than `tools`, by setting."""
        watched = [name for name in self.watches or () if name != "*"]
        return {"sources": watched} if watched else {}

    @property
    def earlier_paths(self) -> Mapping[str, Sequence[str]]:
        """The argument paths that it reads only in the calls that it `watches`, by setting."""
        return {}

    @property
    def must_succeed(self) -> str | Sequence[str]:
        """Globs for the tools of which it needs to know whether a call failed."""
        return ()

    @property
    def only_counts(self) -> bool:
        """Whether it objects just when it has heard of enough calls, whichever they were and however long ago."""
        return False

    @property
    def can_ask(self) -> bool:
        """Whether its settings call for approval of anything."""
        return self.action == "ask"

    def dead_entries(self) -> Iterable[tuple[str, str, str]]:
        """For lint: each setting and entry that has no effect, and the entry of another setting that overrides it."""
        return ()

    def carries_over(self, earlier: "Gate") -> bool:
        """Whether it goes on from the state of an earlier configuration with its id, or would start afresh."""
        return True

    def at_least_as_strict(self, other: "Gate") -> bool:
        """Whether, after the same history, it gives no call a less strict action than `other` does. False if unsure.

        An error or missing evidence counts as a block. `tools`, `when` and `expressions` are the engine's to compare.
        A class that defines this also vouches for its `reads`, `writes`, `parts`, `objects_to_all`, `objects_if`,
        `history_only_tightens` and `reads_results`, and a rewriting one for leaving its own output alone and never
        answering `ask`. A subclass inherits none of that.
        """
        return False

    def same_but_for(self, other: "Gate", *settings: str) -> bool:
        """For `at_least_as_strict`: whether `other` is of this class, with the same settings apart from those named.

        Its own `action` may also be stricter, and if it blocks, it may be `required` where `other` is not.
        """
        if type(other) is not type(self) or _rank(self) < _rank(other):
            return False
        free = {*settings, *_LEFT_TO_THE_ENGINE, *self.expressions, "action"}
        if getattr(self, "required", False):
            # For an absent value, a gate that rewrites blocks, and one that asks only asks.
            if not self.blocks and _rank(self) > _rank(other):
                return False
            free |= {"required"} if self.blocks else set()
        compared = (each.name for each in fields(self) if each.init and each.name not in free)
        return all(same_value(getattr(self, name), getattr(other, name)) for name in compared)

    @property
    def blocks(self) -> bool:
        """Whether its objection is a block."""
        return self.action == "block" or (self.action != "ask" and not self.can_rewrite)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        """Changes to its settings that give smaller gates, of which the strictest is as strict as it on every call."""
        return ()

    def objects_to_all(self, tool: str) -> bool | None:
        """True if it objects to every call of the tool, and False if it allows every one, whatever the arguments."""
        return None

    def probes(self) -> Iterable[Probe]:
        """Calls on each side of its boundaries, the plainest first. The engine tries each, so a poor one is safe."""
        return ()


def _rank(gate: Gate) -> int:
    return STRICTNESS["block" if gate.blocks else "ask" if gate.action == "ask" else "mutate"]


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
