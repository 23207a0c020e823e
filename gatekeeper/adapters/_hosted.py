"""Finding a provider's own tools in a model's settings, where no framework lists them as tools."""

from collections.abc import Iterator, Mapping
from typing import Any

# Settings whose content a client passes on as further settings.
_NESTED = frozenset(
    {
        "extra_args", "extra_body", "model_kwargs", "additional_properties", "toolConfig",
        "additional_model_request_fields", "additionalModelRequestFields", "bedrock_additional_model_requests_fields",
    }
)  # fmt: skip
_LISTS = frozenset({"tools", "mcp_servers", "plugins", "connectors", "data_sources"})
_LIST_ENDINGS = ("_native_tools", "_builtin_tools")
_SWITCHES = frozenset(
    {
        "web_search_options", "search_parameters", "search_settings", "enable_search", "enable_code_interpreter",
        "compound_custom", "claude_agent_inherit_mcp_servers",
    }
)  # fmt: skip
# How providers declare a function. Its calls come back to the framework, and so to the adapter.
_SCHEMA_KEYS = frozenset({"input_schema", "parameters"})
_FUNCTION_KEYS = frozenset({"function_declarations", "functionDeclarations", "toolSpec", "cachePoint"})


def hosted_tools(*settings: Any) -> Iterator[str]:
    """The name of each tool that these mappings of settings have the provider run."""
    for key, value in (item for each in settings for item in _fields(each).items()):
        if value is None or value is False:
            continue
        if key in _NESTED:
            yield from hosted_tools(value)
        elif key in _LISTS or str(key).endswith(_LIST_ENDINGS):
            for tool in value if isinstance(value, (list, tuple)) else [value]:
                yield from _names(tool)
        elif key in _SWITCHES and _fields(value).get("mode") != "off":
            yield key


def tool_label(tool: Any) -> str:
    """The name by which `unguarded` knows a provider's tool."""
    if isinstance(tool, dict):
        return str(tool.get("name") or tool.get("type") or next(iter(tool), "a tool with no name"))
    return str(getattr(tool, "name", None) or type(tool).__name__)


def _names(tool: Any) -> list[str]:
    if callable(tool) or hasattr(tool, "invoke"):
        return []
    fields = _fields(tool)
    if not fields:
        return [tool if isinstance(tool, str) else tool_label(tool)]
    if fields.get("type") in ("function", "custom") or ("type" not in fields and fields.keys() & _SCHEMA_KEYS):
        return []
    if name := fields.get("name") or fields.get("type") or fields.get("id"):
        return [str(name)]
    # Google's form: one object with a key for each tool.
    return [key for key, value in fields.items() if value is not None and key not in _FUNCTION_KEYS]


def _fields(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    return dict(value) if hasattr(type(value), "model_fields") else {}
