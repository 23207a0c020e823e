"""The coding agents' tools that cannot move a file. A sub-agent's calls are judged as part of its session."""

from gatekeeper.plugin import ToolCall, arguments_of
from gatekeeper_gates._shell.words import names

_MOVE_NOTHING = names(
    "Read Write Edit MultiEdit NotebookEdit NotebookRead Glob Grep LS WebFetch WebSearch TodoWrite Agent Task "
    "TaskCreate TaskGet TaskList TaskUpdate TaskOutput BashOutput AskUserQuestion EnterPlanMode ExitPlanMode "
    "read_file read_many_files write_file replace list_directory glob grep_search search_file_content web_fetch "
    "google_web_search write_todos update_topic ask_user invoke_agent complete_task read_background_output "
    "update_plan view_image grep_files request_user_input spawn_agent wait_agent collaborationspawn_agent "
    "collaborationwait_agent ToolSearch"
)


def moves_nothing(call: ToolCall) -> bool:
    if call.tool != "apply_patch":
        return call.tool in _MOVE_NOTHING
    patch = str(arguments_of(call))
    return "*** Move to" not in patch and "rename to" not in patch
