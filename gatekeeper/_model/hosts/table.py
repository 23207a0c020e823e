"""The columns of a coding agent's table."""

import re
from typing import Any, Literal, NamedTuple, TypeAlias

Author: TypeAlias = Literal["human", "agent", "host"]

# Well past the hook's own deadline, since a host lets the call go on when it stops waiting.
PATIENCE_SECONDS = 60
TEAMMATE = "<teammate-message"
_TRAILER_LENGTH = 1000


class BlindSpot(NamedTuple):
    """What a host gives no way to enforce. Lint notes it, and `install` warns, for each gate that it affects."""

    code: str
    stage: Literal["call", "result"]
    tools: tuple[str, ...]
    """Globs. A gate of that stage is affected if it may apply to one of these."""
    problem: str
    """Completes "the gate ..."."""
    hint: str
    arguments: tuple[str, ...] = ()
    """If there are any, only a gate that reads one of them is affected."""
    of_agent: bool = False
    """Only a gate whose conditions read `agent` is affected."""


class Host(NamedTuple):
    """Plugins may rely on the methods only. Tools are under the names that hooks see."""

    title: str
    events: dict[str, str]
    """The kind of each hook event that is judged: before, after, failure or prompt."""
    settings_files: tuple[str, ...]
    """Within a home or a project. `install` writes the first."""
    home_variable: str
    every_tool: str
    hook_limits: dict[str, Any]
    after_install: str
    arguments: dict[str, str]
    """The tools whose top-level arguments are known, with those arguments."""
    other_tools: str
    writing_tools: dict[str, str]
    """How each changes a file: write, edit, patch or shell."""
    own_openings: tuple[str, ...]
    own_tags: tuple[str, ...]
    """What gives away the host's text in a prompt: the openings at its start, and the tags anywhere."""
    refusal: str
    """A pattern for the start of a result whose call never ran."""
    exit_code: str | None = None
    """A pattern for the end of a command's output, where only that shows how it ended."""
    variable_names_folder: bool = True
    """`home_variable` holds the settings folder itself, and not a home that has one."""
    mcp_separator: str = "__"
    can_ask: bool = False
    replaces_results: bool = False
    reports_failed_commands: bool = True
    spellings: tuple[dict[str, dict[str, str]], ...] = ()
    """For each tool that its logs name otherwise than its hook: every name, the hook's first, with the hook's
    arguments that are called something else under it."""
    blind_spots: tuple[BlindSpot, ...] = ()

    @property
    def shell_tool(self) -> str:
        return next(tool for tool, how in self.writing_tools.items() if how == "shell")

    def author_of(self, text: str, *, from_agent: bool = False) -> Author:
        """Who wrote the start of a text that has the user's role."""
        if text.lstrip().startswith(self.own_openings + self.own_tags):
            return "agent" if text.lstrip().startswith(TEAMMATE) else "host"
        return "agent" if from_agent else "human"

    def split_prompt(self, prompt: str, *, from_agent: bool = False) -> list[tuple[Author, str]]:
        """All after the first tag is the host's, since the text that it quotes could hold a closing tag."""
        start = min((at for tag in self.own_tags if (at := prompt.find(tag)) >= 0), default=len(prompt))
        if start == len(prompt) or self.author_of(prompt) != "human":
            return [(self.author_of(prompt, from_agent=from_agent), prompt)]
        return [("agent" if from_agent else "human", prompt[:start]), ("host", prompt[start:])]

    def refused(self, result: object) -> bool:
        """Whether a result says that its call never ran."""
        return isinstance(result, str) and re.match(self.refusal, result) is not None

    def command_failed(self, tool: object, output: object) -> bool:
        """Whether the host's own last lines, after whatever a shell command printed, report a failure."""
        if self.exit_code is None or tool != self.shell_tool or not isinstance(output, str):
            return False
        code = re.search(self.exit_code, output[-_TRAILER_LENGTH:])
        return code is not None and code[1] != "0"
