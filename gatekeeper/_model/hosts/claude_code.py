from gatekeeper._model.hosts.table import PATIENCE_SECONDS, TEAMMATE, BlindSpot, Host

CLAUDE_CODE = Host(
    title="Claude Code",
    events={
        "PreToolUse": "before", "PostToolUse": "after", "PostToolUseFailure": "failure", "UserPromptSubmit": "prompt",
        "PostToolBatch": "batch",
    },
    settings_files=(".claude/settings.json", ".claude/settings.local.json"),
    home_variable="CLAUDE_CONFIG_DIR",
    every_tool="*",
    hook_limits={"timeout": PATIENCE_SECONDS, "onFailure": "block"},
    # An older one skips the whole file over an event that it does not know.
    after_install="Start Claude Code again to use it. It must be version 2.1.101 or later.",
    arguments={
        "Bash": "command description timeout run_in_background dangerouslyDisableSandbox",
        "Read": "file_path offset limit pages allow_large",
        "Write": "file_path content",
        "Edit": "file_path old_string new_string replace_all",
        "MultiEdit": "file_path edits",
        "NotebookEdit": "notebook_path cell_id new_source cell_type edit_mode",
        "Glob": "pattern path",
        "Grep": "pattern path glob type output_mode multiline head_limit offset context -A -B -C -i -n -o",
        "WebFetch": "url prompt offset",
        "WebSearch": "query allowed_domains blocked_domains",
    },
    other_tools="Agent Task AskUserQuestion BashOutput CronCreate CronDelete CronList EnterPlanMode ExitPlanMode "
    "EnterWorktree ExitWorktree KillShell LS LSP ListMcpResourcesTool ReadMcpResourceTool Monitor NotebookRead "
    "PowerShell SendMessage Skill SlashCommand TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite "
    "ToolSearch Artifact ListAgents PushNotification RemoteTrigger ReportFindings "
    "ScheduleWakeup Workflow",
    writing_tools={"Write": "write", "Edit": "edit", "Bash": "shell"},
    own_openings=(
        "[Request interrupted", "Caveat: The messages below", "Stop hook feedback",
        "This session is being continued from",
    ),
    own_tags=(
        "<local-command-", "<bash-stdout", "<bash-stderr", "<system-reminder", "<task-notification", "<ide_",
        "<user-prompt-submit-hook", TEAMMATE,
    ),
    refusal=r"(?:<tool_use_error>)?(?:Error: )?(?:The user doesn't want to (?:proceed|take)|User rejected tool use"
    r"|Claude requested permissions? to|Permission (?:to use|for this) (?s:.*?)denied|This command requires approval"
    r"|\w+ in '.*' needs approval\."
    r"|(?:Hook )?PreToolUse:\S+ (?:hook (?:blocking )?error|denied)|Approval required by (?:policy gate|Gatekeeper))",
    can_ask=True,
    replaces_results=True,
    blind_spots=(
        BlindSpot(
            "host-cannot-see-monitor", "result", ("Monitor",),
            "does not see the output of a Monitor that a sub-agent starts, since Claude Code runs no hook for it",
            "forbid Monitor when agent != ''",
        ),
        BlindSpot(
            "host-cannot-see-skill", "call", ("Bash",),
            "does not see the !`commands` in a skill's file, which Claude Code runs with no hook",
            'set "disableSkillShellExecution": true in its settings',
        ),
    ),
)  # fmt: skip
