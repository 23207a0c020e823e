"""The examples in the README and the docs run. A block after `<!-- not run -->` needs something a test lacks."""

import os
import re
import shutil
import subprocess
import sys
from itertools import chain
from pathlib import Path
from pkgutil import iter_modules

import pytest

from gatekeeper import Policy, run_examples
from gatekeeper._cli import commands
from gatekeeper._cli.groups import GROUPS
from tests import reference_pages
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*<<'END'\n(?s:.*?)^END|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page, language):
    return [text for skipped, kind, text in BLOCK.findall(page.read_text()) if kind == language and not skipped]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ("policies", "captures"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


@pages_with("toml")
def test_policies_load_and_their_examples_pass(page, checkout):
    for text in blocks(page, "toml"):
        if re.search(r"^\[\[(result_)?gate\]\]", text, re.MULTILINE):
            (checkout / "policies/page.toml").write_text(text)
            assert run_examples(Policy.load("policies/page.toml")).failures == [], text


@pages_with("python")
def test_python_runs(page, checkout):
    (checkout / "page.py").write_text("\n".join(blocks(page, "python")))
    ran = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr


@pages_with("console")
def test_commands_print_what_is_shown(page, checkout):
    """Each line shown must be printed, in order. A line of `...` stands for any others."""
    for text in blocks(page, "console"):
        for command, shown in COMMAND.findall(text):
            ran = subprocess.run(
                command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120
            )
            assert ran.returncode not in (2, 127) or "error:" in shown, ran.stdout
            assert ran.returncode == 0 or shown or page.name != "walkthrough.md", ran.stdout
            printed = iter(line.rstrip() for line in ran.stdout.splitlines())
            for line in shown.splitlines():
                assert line.strip() in ("", "...") or line.rstrip() in printed, f"{command}\n{line}\n{ran.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", reference_pages.PAGES)
def test_the_reference_is_up_to_date(path):
    assert (ROOT / path).read_text() == reference_pages.PAGES[path](), "run python -m tests.reference_pages"


def test_every_command_is_in_one_group():
    assert sorted(chain(*GROUPS.values())) == sorted(module.name for module in iter_modules(commands.__path__))


def test_the_manual_stays_short_and_its_index_has_every_page():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 25_000
    index = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()}" not in index] == []
