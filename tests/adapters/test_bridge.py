import importlib
import sys

import pytest

from gatekeeper import GatekeeperError, Guard
from gatekeeper.adapters._bridge import Bridge
from tests.helpers import policy


@pytest.mark.parametrize(
    ("adapter", "package"),
    [
        ("openai_agents", "agents"),
        ("langchain", "langchain"),
        ("pydantic_ai", "pydantic_ai"),
        ("agent_framework", "agent_framework"),
        ("claude_agent_sdk", "claude_agent_sdk"),
    ],
)
def test_a_missing_package_names_the_extra(monkeypatch, adapter, package):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"gatekeeper.adapters.{adapter}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{adapter.replace('_', '-')}\]'"):
        importlib.import_module(f"gatekeeper.adapters.{adapter}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"record": "traffic.jsonl"}, "`record` cannot be set beside a Guard"),
        ({"sesion": "s"}, "did you mean 'session'"),
        ({"session": 81}, "`session` must be an id as text"),
    ],
)
def test_refuses_settings_that_would_do_nothing(settings, message):
    with pytest.raises(GatekeeperError, match=message):
        Bridge(Guard(policy()), settings)
