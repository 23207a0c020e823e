import json

import pytest

from tests.helpers import policy_text


@pytest.fixture
def install(cli, tmp_path, monkeypatch):
    for name in ("GEMINI_CLI_HOME", "GEMINI_CLI_TRUSTED_FOLDERS_PATH", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for folder in (".gemini", "work/app"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "work/app")

    def run(*flags, **gate):
        (tmp_path / "p.toml").write_text(policy_text({"type": "forbidden_tool", "tools": "write_file"} | gate))
        ran = cli("install", "gemini", "--policy", tmp_path / "p.toml", *flags)
        assert ran.code == 0
        return " ".join(ran.err.split())

    return run


@pytest.mark.parametrize(
    "rules, warns",
    [
        ({}, True),
        ({"work": "TRUST_FOLDER"}, False),
        ({"work/other": "TRUST_PARENT"}, False),
        ({"work/ap": "TRUST_FOLDER"}, True),
        ({"work": "TRUST_FOLDER", "work/app": "DO_NOT_TRUST"}, True),
    ],
)
def test_a_projects_hook_needs_a_trusted_folder(install, tmp_path, rules, warns):
    rules = {str(tmp_path / path): level for path, level in rules.items()}
    (tmp_path / ".gemini/trustedFolders.json").write_text(json.dumps(rules))
    assert ("skips this hook" in install("--project")) == warns


def test_so_does_the_users_unless_folder_trust_is_off(install, tmp_path):
    assert "does not trust" in install()
    (tmp_path / ".gemini/settings.json").write_text('{"security": {"folderTrust": {"enabled": false}}}')
    assert "does not trust" not in install() + install("--project")


@pytest.mark.parametrize("when, warns", [("agent != ''", True), ("args.content == 'agent'", False)])
def test_the_hook_is_not_told_of_sub_agents(install, when, warns):
    assert ("which calls are a sub-agent's" in install(when=when)) == warns
