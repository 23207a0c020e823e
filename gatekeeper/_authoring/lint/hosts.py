"""What each coding agent's hook is sent, and which of a policy's actions it cannot carry out."""

from collections.abc import Iterator
from dataclasses import dataclass

from gatekeeper._authoring.lint.findings import Remark, built_in_type, observes
from gatekeeper._authoring.lint.globs import may_overlap
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.patterns import ToolPatterns


@dataclass(frozen=True)
class HostProfile:
    """Tools are under the names that hooks see, which in Codex are not those of its logs."""

    title: str
    arguments: dict[str, str]
    """The tools whose top-level arguments are known, with those arguments."""
    other_tools: str
    mcp_separator: str
    can_ask: bool = False
    replaces_results: bool = False
    reports_failed_commands: bool = True

    @property
    def tools(self) -> list[str]:
        return [*self.arguments, *self.other_tools.split()]

    def may_be_mcp(self, pattern: str) -> bool:
        if self.mcp_separator == "_" and pattern.casefold().startswith("mcp__"):
            return False
        return may_overlap(ToolPatterns(self.mcp_separator.join(("mcp", "?*", "?*"))), [pattern])


PROFILES = {
    "claude-code": HostProfile(
        "Claude Code",
        {
            "Bash": "command description timeout run_in_background dangerouslyDisableSandbox",
            "Read": "file_path offset limit pages",
            "Write": "file_path content",
            "Edit": "file_path old_string new_string replace_all",
            "MultiEdit": "file_path edits",
            "NotebookEdit": "notebook_path cell_id new_source cell_type edit_mode",
            "Glob": "pattern path",
            "Grep": "pattern path glob type output_mode multiline head_limit offset context -A -B -C -i -n -o",
            "WebFetch": "url prompt",
            "WebSearch": "query allowed_domains blocked_domains",
        },
        "Agent Task AskUserQuestion BashOutput CronCreate CronDelete CronList EnterPlanMode ExitPlanMode EnterWorktree "
        "ExitWorktree KillShell LS LSP ListMcpResourcesTool ReadMcpResourceTool Monitor NotebookRead PowerShell "
        "SendMessage Skill SlashCommand TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite "
        "ToolSearch",
        "__",
        can_ask=True,
        replaces_results=True,
    ),
    "codex": HostProfile(
        "Codex",
        {"Bash": "command", "apply_patch": "command"},
        "update_plan view_image request_user_input spawn_agent send_input wait_agent close_agent resume_agent "
        "list_mcp_resources list_mcp_resource_templates read_mcp_resource",
        "__",
        reports_failed_commands=False,
    ),
    "gemini": HostProfile(
        "Gemini CLI",
        {
            "run_shell_command": "command description dir_path is_background additional_permissions",
            "read_file": "file_path start_line end_line",
            "write_file": "file_path content",
            "replace": "file_path instruction old_string new_string allow_multiple",
            "list_directory": "dir_path ignore file_filtering_options",
            "google_web_search": "query",
            "save_memory": "fact",
        },
        "glob grep_search search_file_content read_many_files web_fetch write_todos get_internal_docs activate_skill "
        "ask_user enter_plan_mode exit_plan_mode update_topic",
        "_",
    ),
}

SAME_JOB = (
    ("Bash", "run_shell_command", "exec_command", "shell", "shell_command", "local_shell"),
    ("Read", "read_file"),
    ("Write", "write_file", "apply_patch"),
    ("Edit", "replace", "apply_patch"),
    ("Grep", "grep_search", "search_file_content"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "google_web_search"),
)
"""Names that hosts and their logs have for one tool, which no likeness of spelling would find."""


def impossible_actions(policy: CompiledPolicy, host: HostProfile) -> Iterator[Remark]:
    for gate in policy.gates:
        if any(tool in gate.tools for tool in host.tools) or any(map(host.may_be_mcp, gate.tools.written)):
            for remark in _impossible(gate, host):
                yield remark._replace(is_note=remark.is_note or observes(gate, policy.spec))


def _impossible(gate: CompiledGate, host: HostProfile) -> Iterator[Remark]:
    if not host.can_ask and _asks(gate):
        message = f"asks for approval, which {host.title} cannot do, so the call is blocked instead"
        yield Remark(gate, "host-cannot-ask", message, "for this host, choose between blocking and allowing")
    if gate.gate.stage == "result" and host.replaces_results:
        message = f"cannot hide the output of a failed tool in {host.title}, so the agent is stopped instead"
        hint = "block the call where its output must never be seen"
        yield Remark(gate, "host-cannot-hide-failure", message, hint, is_note=True)
    elif gate.gate.stage == "result" and gate.can_rewrite:
        message = f"rewrites results, which {host.title} can pass on only as the text of a refusal"
        hint = 'use action = "block" if the model should not take the call to have failed with that text'
        yield Remark(gate, "host-cannot-rewrite-result", message, hint)
    if not host.reports_failed_commands and "Bash" in _must_succeed(gate):
        message = f"needs to know whether a command succeeded, and {host.title} reports every one as a success"
        yield Remark(gate, "host-cannot-see-failure", message, "do not rely on this gate to tell the two apart")


def _asks(gate: CompiledGate) -> bool:
    settings = gate.spec.settings
    if built_in_type(gate) == "shell" and (
        settings["otherwise"] == "ask" or any(value for name, value in settings.items() if name.startswith("ask"))
    ):
        return True
    return gate.gate.action == "ask"


def _must_succeed(gate: CompiledGate) -> ToolPatterns:
    kind, settings = built_in_type(gate), gate.spec.settings
    if kind == "budget" and settings["count"] == "succeeded":
        return gate.tools
    return ToolPatterns(settings["requires"] or () if kind == "sequence" else ())
