import pytest
from pydantic import BaseModel

from gatekeeper.adapters._hosted import hosted_tools


class GoogleTool(BaseModel):
    function_declarations: list | None = None
    google_search: dict | None = None
    url_context: dict | None = None


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, ["web_search"]),
        ({"tools": [{"function_declarations": [], "code_execution": {}}]}, ["code_execution"]),
        ({"tools": [GoogleTool(function_declarations=[], google_search={})]}, ["google_search"]),
        ({"google_interactions_native_tools": [{"type": "url_context"}]}, ["url_context"]),
        ({"toolConfig": {"tools": [{"toolSpec": {}}, {"systemTool": {"name": "nova"}}]}}, ["systemTool"]),
        ({"bedrock_additional_model_requests_fields": {"tools": [{"type": "bash"}]}}, ["bash"]),
        ({"extra_body": {"plugins": [{"id": "web"}]}}, ["web"]),
        ({"web_search_options": {}}, ["web_search_options"]),
        ({"claude_agent_inherit_mcp_servers": True}, ["claude_agent_inherit_mcp_servers"]),
        ({"search_parameters": {"mode": "off"}, "enable_search": False, "mcp_servers": None, "tools": []}, []),
        ({"tools": [{"type": "function", "name": "pay"}, {"name": "pay", "input_schema": {}}, print]}, []),
        ({"response_format": {"properties": {"tools": {"type": "array"}}}, "extra_body": {"top_k": 5}}, []),
    ],
)
def test_finds_a_providers_tools_and_no_function(settings, names):
    assert list(hosted_tools(settings)) == names
