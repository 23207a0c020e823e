import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper import GatekeeperError, ToolCall
from gatekeeper.plugin import Gap
from gatekeeper_gates.path import Path
from tests.helpers import actions, policy, verdicts

APP = "/home/dev/app"


def gate(**keys):
    return policy({"type": "path", "arg": "path", **keys})


def read(path, cwd=APP, **fields):
    return ToolCall("Read", {"path": path}, cwd=cwd, **fields)


@pytest.mark.parametrize(
    ("glob", "path", "cwd", "action"),
    [
        ("secrets/**", "/home/dev/app/src/..//secrets/./a", APP, "block"),
        ("secrets/**", "secrets", APP, "block"),
        ("secrets/**", "secrets-old/a", APP, "allow"),
        ("secrets/**", "secrets/a", None, "block"),
        ("secrets/**", "/srv/secrets/a", None, "unknown"),
        ("/etc/**", "../../../../etc/passwd", APP, "block"),
        ("/etc/**", "file:///etc/p%61sswd", APP, "block"),
        ("/etc/**", "passwd", None, "unknown"),
        ("/etc", "passwd", None, "unknown"),
        ("/etc", "/etc/ssl/a", APP, "block"),
        ("/etc", "/etcetera/a", APP, "allow"),
        ("/etc/*", "/etc/ssl/a", APP, "block"),
        ("~/.ssh", "~/.ssh/key", APP, "block"),
        ("~/.ssh", "~/.s*/key", APP, "block"),
        ("secrets", "a/secrets/b", APP, "block"),
        ("**/credentials.json", "c*/main.py", APP, "allow"),
        ("secrets/**", "key", APP + "/secrets", "block"),
        ("secrets/**", "../../secrets/key", APP + "/src/lib", "block"),
        ("secrets/**", "src/secrets/key", APP, "allow"),
        ("app/**", "main.py", APP, "allow"),
        ("**/.env", "{.env,.env.local}", APP, "block"),
        ("**/.env", "*.py,.env", APP, "block"),
        ("**/.env", "**/*.{py,env}", APP, "allow"),
        ("/etc/**", "~/notes", None, "allow"),
        ("*.pem", "a/b/c.pem", None, "block"),
        ("**/.env", ".ENV", APP, "allow"),
        ("~/.ssh/**", "../.ssh/key", APP, "block"),
        ("~/.ssh/**", "/Users/ann/.ssh/key", None, "block"),
        ("~/.ssh/**", "~ann/.ssh/key", "/srv", "block"),
        ("/home/dev/.ssh/**", "~/.ssh/key", APP, "block"),
        ("/home/dev/.ssh/**", "~/.ssh/key", "/srv", "unknown"),
        ("~/.ssh/**", r"..\.SSH\key", r"C:\Users\dev\app", "block"),
        ("C:/Windows/**", r"\\?\c:\temp\..\windows\a", None, "block"),
        ("**/.env", r"C:\app\.env. ::$DATA", None, "block"),
        ("**/.env", ["a", ".env"], APP, "block"),
        ("**/.env", '["a", ".env"]', APP, "block"),
        ("**/.env", 5, APP, "block"),
        ("**/.env", "a\0", APP, "block"),
        ("**/a*a*a*a*a*b/**/a/**/a/**/b", "a" * 9000 + "/a" * 9000, APP, "allow"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_deny(glob, path, cwd, action):
    assert actions(gate(deny=[glob]), read(path, cwd)) == [action]


@pytest.mark.parametrize(
    ("glob", "path", "cwd", "action"),
    [
        ("src", "src/a/b", APP, "allow"),
        ("src", "src2/a", APP, "block"),
        ("src", "lib/src/a", APP, "block"),
        ("*.md", "a.md/b", APP, "block"),
        ("src/**", "../src/a", APP + "/lib", "block"),
        ("src/*", "src/a", APP, "allow"),
        ("src/*", "src/a/b", APP, "block"),
        ("src/**", "src/../a", APP, "block"),
        ("src/**", "src/a", "/srv/[x]*", "allow"),
        ("${root}/**", "/home/dev/app2/a", APP, "block"),
        ("${root}/**", "~/app/a", APP, "allow"),
        ("${root}/**", "a", None, "unknown"),
        ("~/notes/**", "/home/ann/notes/a", APP, "block"),
        ("C:/work/**", r"D:\work\a", None, "block"),
    ],
)
def test_allow(glob, path, cwd, action):
    assert actions(gate(allow=[glob]), read(path, cwd)) == [action]


def test_deny_wins_exceptions_hold_and_an_empty_allow_allows_nothing():
    loaded = gate(allow=["**"], deny=["**/.env*", "!**/.env.example"], ignore_case=True)
    assert actions(loaded, read(".ENV"), read(".env.example")) == ["block", "allow"]
    assert actions(gate(allow=[]), read("a")) == ["block"]


def test_an_exception_for_a_folder_errs_towards_blocking():
    assert actions(gate(allow=["**", "!private"]), read("private/a")) == ["block"]
    assert actions(gate(deny=["**", "!public"]), read("public"), read("public/a")) == ["allow", "block"]


def test_a_relative_deny_and_its_exceptions_hold_after_leaving_the_project():
    calls = [read("a"), read(APP + "/secrets/key", "/tmp"), read(APP + "/secrets/README", "/tmp")]
    assert actions(gate(deny=["secrets/**", "!secrets/README"]), *calls) == ["allow", "block", "allow"]


def test_root_is_the_first_folder_of_any_call():
    loaded = gate(allow=["${root}/**"], tools=["Read"])
    calls = [ToolCall("Bash", {}, cwd=APP), read("a", "/etc"), read("../a", APP + "/src")]
    assert actions(loaded, *calls) == ["allow", "block", "allow"]
    assert actions(loaded, read("/etc/a"), Gap(), read("a", "/etc")) == ["block", "block"]
    assert actions(loaded, Gap(), read("a")) == ["unknown"]
    assert not Path(arg="path", allow=["src/**"]).history


@pytest.mark.parametrize(
    ("patch", "action"),
    [
        ("*** Begin Patch\n*** Update File: a\n*** Move to: keep/a\n*** End Patch", "block"),
        ("*** Begin Patch\r\n  *** Add File: keep/a\r\n+x\r\n*** End Patch", "block"),
        ("*** Begin Patch\n*** Add File: a\n+*** Add File: keep/a\n*** End Patch", "allow"),
        (["apply_patch", "*** Begin Patch\n*** Delete File: a\n*** End Patch"], "allow"),
        ("--- /dev/null\n+++ b/keep/a\t2020\n@@ -0,0 +1 @@\n+x\n", "block"),
        ("--- a/q.sql\n+++ b/q.sql\n@@ -1 +0,0 @@\n--- keep/a\n", "allow"),
        ("diff --git a/a b/b\nrename from keep/a\nrename to b\n", "block"),
        ('diff --git "a/\\153eep/a" "b/\\153eep/a"\nold mode 100644\n', "block"),
        ("no patch", "block"),
    ],
)
def test_patches(patch, action):
    assert actions(gate(deny=["keep/**"], extract="patch"), read(patch)) == [action]


def test_links_are_followed_live_and_a_replay_agrees_without_them(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "outside/deep").mkdir(parents=True)
    (tmp_path / "app").symlink_to(tmp_path / "real")
    (tmp_path / "app/link").symlink_to(tmp_path / "outside/deep")
    calls = [read(path, str(tmp_path / "app")) for path in ("new", "link/new", "link/../new")]
    loaded = gate(allow=["${root}/**"])
    session = loaded.session("live")
    assert [session.check(call).action for call in calls] == ["allow", "block", "block"]

    annotator = Path(arg="path", allow=["${root}/**"])
    annotator.prepare()
    recorded = [annotator.annotate(call) for call in calls]
    assert actions(loaded, *(replace(call, resolved=None) for call in recorded)) == ["allow"] * 3
    (tmp_path / "app/link").unlink()
    assert actions(loaded, *recorded) == ["allow", "block", "block"]


def test_a_replay_ignores_this_machines_home(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/me")
    loaded = gate(deny=["~/.ssh/**"])
    calls = [read("/srv/me/.ssh/key"), read("/srv/me/.ssh/key", resolved={"~": "/srv/me"})]
    assert actions(loaded, *calls) == ["allow", "block"]
    assert loaded.session("live").check(read("/srv/me/.ssh/key", None)).action == "block"


@pytest.mark.parametrize("glob", ["", "${home}/a", "a/${root}", "*/../a"])
def test_a_glob_that_could_never_match_is_refused(glob):
    with pytest.raises(GatekeeperError, match="not a usable glob"):
        gate(deny=[glob])


ANY_PATH = gate(allow=["${root}/**", "~/a/*"], deny=["**/.env", "/etc/**"])
PIECES = st.lists(st.sampled_from([*"/\\.~*[]:? \ud800", "..", "C:", "file://", "//?/", "MARKER"]), max_size=8).map(
    "".join
)


@given(PIECES, st.none() | PIECES)
def test_no_path_crashes_the_gate_or_reaches_a_chain(path, cwd):
    for verdict in (*verdicts(ANY_PATH, read(path, cwd)), ANY_PATH.session("live").check(read(path, cwd))):
        assert not verdict.error
        assert "MARKER" not in json.dumps(verdict.to_dict())
