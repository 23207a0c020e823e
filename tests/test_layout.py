"""What the import contracts cannot hold."""

import ast
import re
from collections import Counter

from tests.helpers import ROOT

SOURCE = {path: path.read_text() for folder in ("gatekeeper", "plugins") for path in (ROOT / folder).rglob("*.py")}


def test_no_two_classes_share_a_name():
    trees = map(ast.parse, SOURCE.values())
    names = Counter(node.name.lstrip("_") for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_engine_calls_screens_or_names_the_ledgers_keys():
    users = [
        path for path, text in SOURCE.items() if re.search(r'\.screens\b|\.screen\(|"engine/(ledger|open|doubts)', text)
    ]
    assert {path.parent.name for path in users} == {"_engine"}


def test_the_guide_names_only_files_that_exist():
    named = re.findall(r"`((?:\w+/)+\w+\.py)`", (ROOT / "docs/reference/development.md").read_text())
    assert len(named) > 10
    assert [
        name for name in named if not any((ROOT / base / name).exists() for base in ("", "gatekeeper", "plugins"))
    ] == []
