import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from gatekeeper.plugin import Answer, Context, Gate, Place, Probe, SettingError, ToolCall
from gatekeeper_gates._files.root import RootedGate
from gatekeeper_gates._strictness import by_argument, each_value, sees_as_much


@dataclass(kw_only=True)
class Path(RootedGate):
    """Objects when a file path matches a denied glob, or no allowed one."""

    type = "path"
    direct = True

    allow: Annotated[list[str] | None, "globs, one of which every path must match"] = None
    deny: Annotated[list[str], "globs that no path may match; they win over allow"] = field(default_factory=list)
    ignore_case: Annotated[bool, "match in any letter case, as Windows paths always are"] = False
    extract: Annotated[Literal["patch"] | None, "patch takes the paths from patch text"] = None

    def all_globs(self) -> Iterable[str]:
        return (*(self.allow or ()), *self.deny)

    def forbidding_globs(self) -> Iterable[str]:
        return self.deny

    def prepare(self) -> None:
        from gatekeeper_gates._files.judging import PathRules

        super().prepare()
        if self.allow is None and not self.deny:
            raise SettingError((), "a path gate needs 'allow' or 'deny'", 'give globs, as in deny = ["**/.env"]')
        self._rules = PathRules(self.allow, self.deny, self.ignore_case)

    def annotate(self, call: ToolCall) -> ToolCall:
        # A folder that is not on this machine says that the tool runs elsewhere, with another home.
        is_local = not call.cwd or os.path.isdir(call.cwd)  # noqa: PTH112 (pathlib is slow to import)
        paths = [path for _, path in self._named(call) if path is not None]
        found = self._rules.look_up(paths, call.cwd, with_home=is_local)
        return replace(call, resolved=found | (call.resolved or {})) if found else call

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        judge = self._rules.judge(call.cwd, self.root(call, context), call.resolved or {})
        held = None
        for place, path in self._named(call):
            if path is None:
                wanted = "a patch that names a file" if self.extract else "a usable path"
                return Answer("block", "unusable", f"{place.label} is not {wanted}", (place.label,))
            answer = judge(path, place.label)
            if answer is not None and answer.action == "object":
                if self.action != "ask":
                    return answer
                held = answer
            held = held or answer
        return held

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, Path) and sees_as_much(self, other, "allow", "deny")):
            return False
        if other._rules.may_use_root and self.history != other.history:
            return False
        # A path that cannot be placed blocks, unless a gate that asks finds something else to ask about.
        is_unchanged = self.paths.steps == other.paths.steps and other._rules.refuse_as_much(self._rules)
        may_grow = self.blocks or is_unchanged or other._rules.is_never_undecided
        return may_grow and self._rules.refuse_as_much(other._rules)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        paths = [*self._rules.samples(), "notes.txt", "/elsewhere/notes.txt"]
        paths += [path.swapcase() for path in paths]
        patches = (f"*** Begin Patch\n*** Delete File: {path}\n*** End Patch" for path in paths)
        return each_value(self, patches if self.extract else paths)

    def _named(self, call: ToolCall) -> Iterator[tuple[Place, str | None]]:
        """Each path, or None for a value that cannot be one."""
        from gatekeeper_gates._files.locations import LONGEST_PATH

        values = ((place, _as_text(value)) for place, value in self.paths.items(call))
        for place, path in _from_patches(values) if self.extract else values:
            yield place, None if path is None or "\0" in path or len(path) > LONGEST_PATH else path


def _as_text(value: object) -> str | None:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    return value if isinstance(value, str) else None


def _from_patches(values: Iterable[tuple[Place, str | None]]) -> Iterator[tuple[Place, str | None]]:
    from gatekeeper_gates._files.patches import patched_paths

    for place, text in values:
        # Codex may send the patch as the argv ["apply_patch", text].
        if text not in ("apply_patch", "applypatch"):
            yield from ((place, path) for path in patched_paths(text or "") or (None,))
