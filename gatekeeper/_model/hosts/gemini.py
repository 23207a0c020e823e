from gatekeeper._model.hosts.table import PATIENCE_SECONDS, Host

GEMINI = Host(
    title="Gemini CLI",
    events={"BeforeTool": "before", "AfterTool": "after", "BeforeAgent": "prompt"},
    settings_files=(".gemini/settings.json",),
    home_variable="GEMINI_CLI_HOME",
    variable_names_folder=False,
    every_tool=".*",
    hook_limits={"timeout": PATIENCE_SECONDS * 1000},
    after_install="Start Gemini CLI again to use it.",
    arguments={
        "run_shell_command": "command description dir_path is_background additional_permissions",
        "read_file": "file_path start_line end_line",
        "write_file": "file_path content",
        "replace": "file_path instruction old_string new_string allow_multiple",
        "list_directory": "dir_path ignore file_filtering_options",
        "google_web_search": "query",
        "save_memory": "fact",
    },
    other_tools="glob grep_search search_file_content read_many_files web_fetch write_todos get_internal_docs "
    "activate_skill ask_user enter_plan_mode exit_plan_mode update_topic",
    writing_tools={"write_file": "write", "replace": "edit", "run_shell_command": "shell"},
    own_openings=("This is the Gemini CLI. We are setting up", "System: "),
    own_tags=("<session_context>", "<state_snapshot>", "<hook_context>", "--- Content from referenced files ---"),
    refusal=r"\[Operation Cancelled\] Reason: User (?:did not allow|denied)"
    r"|Tool execution (?:for .{1,200} )?denied by policy",
    exit_code=r"(?:\A|\n)Exit Code: (-?\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*(?:</\w+>\s*)?\Z",
    mcp_separator="_",
)
