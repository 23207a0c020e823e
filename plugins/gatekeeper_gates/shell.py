from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from gatekeeper.plugin import (
    Answer,
    ArgumentPaths,
    Context,
    Gap,
    Gate,
    Message,
    MissingEvidence,
    Outcome,
    PastCall,
    Place,
    Probe,
    SettingError,
    State,
    ToolCall,
)
from gatekeeper_gates._files.root import RootedGate
from gatekeeper_gates._strictness import each_value, sees_as_much

if TYPE_CHECKING:
    from gatekeeper_gates._shell.folder_memory import FolderMemory

_KINDS = ("paths", "reads", "writes", "overwrites", "deletes")
_GLOB_SETTINGS = [f"{how}_{kind}" for how in ("deny", "ask") for kind in _KINDS]
_OPERATORS = ("&&", "||", "|", ";", "&", ">", ">>")
_STRICTNESS = {"allow": 0.5, "ask": 1, "unknown": 2, "block": 3}


@dataclass(kw_only=True)
class Shell(RootedGate):
    """Judges every command that a shell command line or an argv list would run."""

    type = "shell"
    direct = True

    deny: Annotated[list[str], "commands as typed, or pipes like 'curl | sh'"] = field(default_factory=list)
    ask: Annotated[list[str], "commands or pipes that need approval"] = field(default_factory=list)
    allow: Annotated[list[str], "the starts of commands that are spared `otherwise`"] = field(default_factory=list)
    otherwise: Annotated[Literal["allow", "ask", "block", "deny"], "for a command that no rule names"] = "allow"
    deny_paths: Annotated[list[str], "globs for any operand or redirect target"] = field(default_factory=list)
    ask_paths: Annotated[list[str], "the same, to ask about"] = field(default_factory=list)
    deny_reads: Annotated[list[str], "globs for files whose content may be read"] = field(default_factory=list)
    ask_reads: Annotated[list[str], "the same, to ask about"] = field(default_factory=list)
    deny_writes: Annotated[list[str], "globs for files that may be changed or removed"] = field(default_factory=list)
    ask_writes: Annotated[list[str], "the same, to ask about"] = field(default_factory=list)
    deny_deletes: Annotated[list[str], "globs for what is removed in bulk"] = field(default_factory=list)
    ask_deletes: Annotated[list[str], "the same, to ask about"] = field(default_factory=list)
    ignore_case: Annotated[bool, "match the globs in any letter case"] = False
    cwd_arg: Annotated[str | list[str] | None, "arguments that name the folder to run in"] = None
    powershell_tools: Annotated[list[str], "tools whose command is PowerShell"] = field(default_factory=list)
    deny_overwrites: Annotated[list[str], "globs for files whose content may be lost"] = field(default_factory=list)
    ask_overwrites: Annotated[list[str], "the same, to ask about"] = field(default_factory=list)
    spare_new_folders: Annotated[bool, "ask_deletes spares a folder that the session provably made"] = False
    protect_cwd: Annotated[bool, "no exception among the deletes frees a folder that holds the working one"] = False

    def all_globs(self) -> Iterable[str]:
        return (glob for setting in _GLOB_SETTINGS for glob in getattr(self, setting))

    @property
    def reads(self) -> Sequence[str] | None:
        return (*self.paths.written, *(self._folders.written if self._folders else ()))

    @property
    def history(self) -> frozenset[str]:
        return super().history | frozenset(("calls", "results", "messages") if self.spare_new_folders else ())

    @property
    def annotates(self) -> bool:
        return self.spare_new_folders or type(self).annotate is not Shell.annotate

    @property
    def history_key(self) -> object:
        has_own_hooks = self.spare_new_folders and type(self) is Shell
        return (self.arg, self.cwd_arg, self.powershell_tools, self.is_rooted) if has_own_hooks else None

    def prepare(self) -> None:
        from gatekeeper_gates._shell.judging import ShellRules

        super().prepare()
        if self.allow and self.otherwise == "allow" and not (self.deny or self.ask or any(self.all_globs())):
            hint = 'add otherwise = "ask" or "block"'
            raise SettingError("allow", "'allow' has no effect while every other command is allowed too", hint)
        self._folders = None if self.cwd_arg is None else ArgumentPaths(self.cwd_arg, "cwd_arg")
        self._powershell_tools = {tool.casefold() for tool in self.powershell_tools}
        rules = {"deny": self.deny, "ask": self.ask, "allow": self.allow}
        globs = {setting: getattr(self, setting) for setting in _GLOB_SETTINGS}
        self._rules = ShellRules(
            rules, globs, self.otherwise, ignore_case=self.ignore_case, protect_cwd=self.protect_cwd
        )
        self._memory: FolderMemory | None = None
        if self.spare_new_folders:
            from gatekeeper_gates._shell import folder_memory

            if not self.ask_deletes:
                hint = 'add ask_deletes = ["**"]'
                raise SettingError("spare_new_folders", "'spare_new_folders' has no effect without 'ask_deletes'", hint)
            self._memory = folder_memory.FolderMemory(self._rules, self._bash_commands)

    def annotate(self, call: ToolCall) -> ToolCall:
        found = self._memory.look_up(call) if self._memory else None
        return replace(call, resolved=found | (call.resolved or {})) if found else call

    def on_call(self, past: PastCall, state: State) -> None:
        super().on_call(past, state)
        if self._memory:
            self._memory.on_call(past, state)

    def on_block(self, past: PastCall, state: State) -> None:
        super().on_call(past, state)

    def on_denial(self, past: PastCall, state: State) -> None:
        if self._memory:
            self._memory.on_end(past, None, state)

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        if self._memory and outcome.status != "unknown":
            self._memory.on_end(past, outcome, state)

    def on_message(self, message: Message, state: State) -> None:
        if self._memory and message.source == "human":
            self._memory.on_request(state)

    def on_gap(self, gap: Gap, state: State) -> None:
        super().on_gap(gap, state)
        if self._memory and gap.calls != 0:
            self._memory.on_loss(state)

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        held, strictness = None, 0.0
        for answer in self._answers(call, context):
            # An objection that only asks still says more than another ask.
            rank = _STRICTNESS.get(answer.action) or (1.5 if self.action == "ask" else 3)
            if rank == 3:
                return answer
            if rank > strictness:
                held, strictness = answer, rank
        return held

    @property
    def can_ask(self) -> bool:
        lists = ("ask", *(setting for setting in _GLOB_SETTINGS if setting.startswith("ask")))
        return "ask" in (self.action, self.otherwise) or any(getattr(self, setting) for setting in lists)

    def dead_entries(self) -> Iterable[tuple[str, str, str]]:
        return [("allow", entry, winner) for entry, winner in self._rules.overridden_allows().items()]

    def at_least_as_strict(self, other: Gate) -> bool:
        from gatekeeper_gates._shell.strictness import objects_as_much, uses_root

        rules = ("deny", "ask", "allow", "otherwise", "spare_new_folders", *_GLOB_SETTINGS)
        if not (isinstance(other, Shell) and sees_as_much(self, other, *rules)):
            return False
        if self.spare_new_folders and other.ask_deletes and not self._spares_alike(other):
            return False
        has_same_root = self.is_rooted == other.is_rooted or not uses_root(other._rules)
        return has_same_root and objects_as_much(self._rules, other._rules, blocks=self.blocks)

    def probes(self) -> Iterable[Probe]:
        from gatekeeper_gates._shell.samples import sample_commands, sample_folders

        yield from each_value(self, sample_commands(self._rules))
        for path in self.paths.written[:1] if self.spare_new_folders else ():
            for folder in sample_folders(self._rules):
                for tool in [self.tools] if isinstance(self.tools, str) else self.tools[:1]:
                    made = {"tool": tool, "arguments": {path: f"mkdir {folder}"}, "result": "", "error": False}
                    yield Probe({path: f"rm -r {folder}"}, before=[made])

    def _spares_alike(self, other: "Shell") -> bool:
        """What it remembers depends on the arguments that it reads."""
        return other.spare_new_folders and self.paths.steps == other.paths.steps

    def _folder(self, call: ToolCall) -> str:
        return next((text for _, text in self._folders.texts(call) if text), ".") if self._folders else "."

    def _bash_commands(self, call: ToolCall) -> tuple[list[str | tuple[str, ...]], str]:
        """With the folder to run them in."""
        if call.tool.casefold() in self._powershell_tools:
            return [], "."
        commands: list[str | tuple[str, ...]] = []
        for place, value in self.paths.values(call):
            commands += () if value is None else _commands(place, value)
        return commands, self._folder(call)

    def _answers(self, call: ToolCall, context: Context) -> Iterator[Answer]:
        recorded = call.cwd, (call.resolved or {}).get("~"), self.root(call, context)
        folder = "."
        try:
            folder = self._folder(call)
        except MissingEvidence:
            if any(self.all_globs()) and call.masked:
                yield Answer("unknown", "not_recorded", "the folder to run in was masked")
        is_powershell = call.tool.casefold() in self._powershell_tools
        new = partial(self._memory.new_paths, call, context.state) if self._memory else None
        for place, value in self.paths.values(call):
            if value is None:
                continue
            commands = _commands(place, value)
            if not commands:
                yield Answer("block", "unusable", f"{place.label} is no command line or argv list", (place.label,))
            for command in commands:
                findings = self._rules.findings(command, folder, recorded, is_powershell=is_powershell, new_paths=new)
                for action, setting, what, rule in findings:
                    evidence = (place.label,) if rule is None else (place.label, rule)
                    yield Answer(action, setting, f"{place.label} {what}", evidence)


def _commands(place: Place, value: Any) -> list[str | tuple[str, ...]]:
    """The ways in which a tool may take the value. There are none if it is unusable."""
    if isinstance(value, str):
        argv = place.container(value)
        as_argv = _commands(place, argv) if isinstance(argv, list) else []
        # A tool that does not decode the JSON hands it to a shell, which would run the substitutions in it.
        return [*as_argv, value] if not as_argv or _substitutes_outside_script(value, as_argv[0]) else as_argv
    if not isinstance(value, (list, tuple)) or not all(type(word) in (str, int, float) for word in value):
        return []
    argv_words = tuple(map(str, value))
    # A whole command line in the program's place can only run if the tool joins the words for a shell.
    is_line = any(mark in "".join(argv_words[:1]) for mark in " \t\n;|&") and argv_words[0][1:3] != ":\\"
    return [argv_words, *argv_words, " ".join(argv_words)] if is_line else [argv_words, *_as_chain(argv_words)]


def _as_chain(argv: Sequence[str]) -> list[str]:
    """The line that such a tool makes of an argv list with operators among its words."""
    # The `;` that ends find's -exec is no operator.
    operators = [each for each in _OPERATORS if each != ";" or not {"-exec", "-execdir", "-ok"} & set(argv)]
    if not any(word in operators for word in argv[1:-1]):
        return []
    from shlex import quote

    return [" ".join(word if word in operators else quote(word) for word in argv)]


def _substitutes_outside_script(text: str, argv: Sequence[str]) -> bool:
    return ("$(" in text or "`" in text) and not any(word in ("-c", "-lc") for word in argv[1:2])
