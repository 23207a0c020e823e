"""Each short cut of the shell and path gates against the long way. `GATEKEEPER_TEST_SEED` tries other cases."""

import os
from fnmatch import fnmatchcase
from random import Random

import pytest

from gatekeeper import ToolCall
from gatekeeper._gate.paths import ROOT, _follow, arguments_of
from gatekeeper.plugin import ArgumentPaths, MissingEvidence, SettingError
from gatekeeper_gates._files import locations
from gatekeeper_gates._files.glob_index import GlobIndex
from gatekeeper_gates._files.globs import Globs
from gatekeeper_gates._files.judging import PathRules
from gatekeeper_gates._files.locations import SOME_CWD, SOME_HOME, SOME_ROOT, Surroundings, locate, surroundings
from gatekeeper_gates._files.wildcards import fits
from gatekeeper_gates._shell import command_line, judging
from gatekeeper_gates._shell.judging import ShellRules
from gatekeeper_gates._shell.quoting import Effort
from gatekeeper_gates._shell.scanner import Simple, _Scanner, scan

SEED = int(os.environ.get("GATEKEEPER_TEST_SEED", "0"))

# A final sigma, a dotted I and the Kelvin sign each change in their own way in lower case.
NAMES = [
    "a",
    "A",
    "ab",
    ".env",
    ".ENV",
    ".env.x",
    "b.key",
    "etc",
    "é",
    "É",
    "ΑΣ",
    "ασ",
    "ας",
    "İ",
    "K",
    "k",
    "a[",
    "a]",
]
PATTERNS = [
    "*",
    "**",
    "a*",
    "*b",
    ".e*",
    ".*",
    "*.key",
    "?",
    "a?",
    "[ab]",
    "[!a]*",
    "[*]",
    "*Σ",
    "ΑΣ*",
    "*n*",
    "[.]env",
]
STARTS = ["", "", "/", "./", "../", "~/", "/home/dev/", "C:/", "c:\\", "$HOME/", "file:///", "//"]
FOLDERS = [None, "/", "/home/dev/a", "/etc/.env", "/a*/É", "C:\\Users\\A", "~/a", "../a", "/a/."]


@pytest.fixture
def random():
    return Random(SEED)


def some_text(random, pieces, most, between=""):
    return between.join(random.choices(pieces, k=random.randint(1, most)))


def some_path(random):
    return random.choice(STARTS) + some_text(random, [*NAMES, *NAMES, *PATTERNS, "..", ".", "", "{a,.env}"], 4, "/")


def some_globs(random):
    starts = ["**/", "**/", "**/", "", "/", "./", "~/", "${root}/", "C:/"]
    globs = [random.choice(starts) + some_text(random, NAMES + PATTERNS, 3, "/") for _ in range(random.randint(1, 5))]
    return [glob if position == 0 or random.random() < 0.6 else "!" + glob for position, glob in enumerate(globs)]


def some_surroundings(random):
    return surroundings(*random.choices(FOLDERS, k=3))


def try_every_glob(monkeypatch):
    monkeypatch.setattr(Globs, "_index", every_glob)


def every_glob(globs, fold, *, of_exceptions):
    return GlobIndex("*" for _ in (globs._exceptions if of_exceptions else globs.globs))


def test_ruling_out_globs_changes_no_match(random, monkeypatch):
    cases = []
    for _ in range(1200):
        globs = Globs("deny", some_globs(random), forbid=random.random() < 0.8, ignore_case=random.random() < 0.5)
        for _ in range(10):
            around = some_surroundings(random)
            cases.append((globs, locate(some_path(random), around), around, random.random() < 0.4))

    def matches():
        return [globs.find(path, around, contents=contents) for globs, path, around, contents in cases]

    short = matches()
    try_every_glob(monkeypatch)
    assert short == matches()
    assert {match for match, _ in short} == {True, False, None}


def test_ruling_out_globs_changes_no_answer_where_links_are_followed(random, monkeypatch):
    cases = []
    for _ in range(2000):
        rules = PathRules(random.choice([None, some_globs(random)]), some_globs(random), random.random() < 0.5)
        cwd = random.choice(["/home/dev/a", "/etc"])
        links = {f"{cwd}/{name}": "/" + some_text(random, NAMES, 3, "/") for name in random.sample(NAMES, 8)}
        cases.append((rules.judge(cwd, random.choice(FOLDERS), links), some_path(random)))
    short = [judge(path, "path") for judge, path in cases]
    try_every_glob(monkeypatch)
    assert short == [judge(path, "path") for judge, path in cases]
    assert any(answer and "leads" in answer.reason for answer in short)


def test_a_name_fits_a_pattern_as_it_does_for_fnmatch(random):
    pairs = [(some_text(random, "aaÉ**?[]!-", 5), some_text(random, "aaaÉé[]!", 3)) for _ in range(5000)]
    fitting = [pair for pair in pairs if fits(*pair)]
    assert fitting == [(pattern, text) for pattern, text in pairs if fnmatchcase(text, pattern)]
    assert len(fitting) > 100


def test_joining_names_leads_where_stepping_through_them_does(random, monkeypatch):
    cases = [(some_path(random), some_surroundings(random)) for _ in range(5000)]
    short = [locate(*case) for case in cases]
    monkeypatch.setattr(locations, "_plainly", lambda path, cwd: None)
    assert short == [locate(*case) for case in cases]


def test_the_surroundings_are_each_located_from_home(random):
    for _ in range(2000):
        cwd, home, root = random.choices([None, "", some_path(random), some_path(random)], k=3)
        around = surroundings(cwd, home, root)
        start = Surroundings(home=around.home)
        assert around.cwd == (locate(cwd, start) if cwd else SOME_CWD)
        assert around.root == (locate(root, start) if root else SOME_ROOT)
        assert home or cwd or around.home == SOME_HOME


def spelt_out(tokens):
    return [
        (
            token.words,
            token.assignments,
            [(each.descriptor, each.operator, each.target) for each in token.redirects],
            [spelt_out(inner) for inner, _ in token.substitutions],
        )
        if isinstance(token, Simple)
        else token
        for token in tokens
    ]


def test_reading_words_and_heredocs_at_once_gives_the_same_tokens_for_the_same_effort(random, monkeypatch):
    pieces = [
        "cat ",
        " a",
        " b=c",
        " 2",
        " if",
        " {a,b}",
        " é",
        "\nE",
        "\nE\n",
        " <<'E'",
        " <<''",
        " <<-'E'",
        " <<E",
        "$(",
    ]
    marks = [*" \n\t\r\3\xa0", *map(chr, range(33, 127))]
    lines = [some_text(random, [*pieces, " ", "\n", *random.sample(marks, 4)], 12) for _ in range(8000)]

    def scanned(line):
        effort = Effort()
        return spelt_out(scan(line, effort)), effort.steps, effort.doubts

    short = list(map(scanned, lines))
    monkeypatch.setattr(_Scanner, "_plain_arguments", lambda self: None)
    monkeypatch.setattr(_Scanner, "_verbatim_body", lambda self, redirect: None)
    assert short == list(map(scanned, lines))


PROGRAMS = ["git", "npm", "rm", "curl", "sh", "python3", "mkfs.ext4", "wrap", "sudo", "cd"]
WORDS = ["push", "Push", "./push", "push/", "pu*", "pu?h", "clean", "-f", "-C", "--force", "-n", "*", "+a", "é"]


def some_rules(random):
    def rule():
        start = random.choice([*PROGRAMS, "git", "git", "mkfs.*", "*it", "curl | sh", "git | python"])
        return " ".join([start, *random.choices(WORDS, k=random.randint(0, 2))])

    while True:
        rules = {"deny": [rule(), rule()], "ask": [rule(), rule(), rule(), "!" + rule()], "allow": []}
        try:
            return ShellRules(rules, {"deny_writes": some_globs(random)}, "allow", ignore_case=False)
        except SettingError:
            continue


def some_line(random):
    words = [*WORDS, *WORDS, *PROGRAMS, "$x", some_path(random), "$(curl a)", "> a"]
    commands = [f"{random.choice(['git', *PROGRAMS])} {some_text(random, words, 3, ' ')}" for _ in range(3)]
    return some_text(random, commands, 3, random.choice([" | ", " && ", "; "]))


def findings(rules, line, folder=".", cwd="/home/dev/a"):
    return list(rules.findings(line, folder, (cwd, None, cwd), is_powershell=False))


def test_ruling_out_command_rules_changes_no_finding(random, monkeypatch):
    rule_sets = [some_rules(random) for _ in range(200)]
    cases = [(rules, some_line(random)) for rules in rule_sets for _ in range(10)]
    short = [findings(*case) for case in cases]
    monkeypatch.setattr(judging, "sure_subcommand", lambda arguments: None)
    for rules in rule_sets:
        rules._pattern_starts = rules._exception_starts = ("",)
    assert short == [findings(*case) for case in cases]
    assert {each.setting for found in short for each in found} >= {"deny", "ask", "deny_writes"}


def test_no_command_is_fed_by_a_later_one(random):
    lines = [command_line.CommandLine(some_line(random) + " >(sh) <(curl a)", frozenset()) for _ in range(500)]
    spans = [(span, at) for line in lines for at, run in enumerate(line.runs) for span in run.setting.feeders]
    assert spans
    assert all(span.stop <= at for span, at in spans)


def test_gates_that_share_a_line_find_what_each_would_alone(random, monkeypatch):
    rule_sets = [some_rules(random) for _ in range(50)]
    lines = [some_line(random) for _ in range(600)]
    cases = [
        (rules, line, random.choice([".", "/etc"]), random.choice(FOLDERS[:3]))
        for line in lines
        for rules in random.sample(rule_sets, 4)
    ]
    shared = [findings(*case) for case in cases]
    monkeypatch.setattr(judging, "command_line", command_line.CommandLine)
    assert shared == [findings(*case) for case in cases]


@pytest.mark.parametrize(("line", "is_shared"), [("wrap ls && dropdb", True), ("wrap dropdb", False)])
def test_a_line_is_traced_again_only_for_a_gate_that_would_find_more_in_it(line, is_shared):
    first, second = (command_line.command_line(line, frozenset([program])) for program in ("wipefs", "dropdb"))
    assert (first is second) == is_shared


def test_skipping_absent_arguments_finds_what_the_walk_does(random, monkeypatch):
    written = ["a", "b", "a.b", "a[*]", "b[0].a", "c.a[*]", "*", "*.a", "[0]", '[""]']
    values = [None, "x", 1, [], ["x", None], {"b": "x"}, [{"a": 1}], '{"b": [2]}', '{"b']
    cases = []
    for _ in range(3000):
        arguments = {
            key: random.choice(values) for key in random.sample(["a", "b", "c", "d", ""], random.randint(0, 2))
        }
        sent = random.choice([arguments] * 8 + [None, "{"])
        call = ToolCall("t", sent, masked=random.choice([(), (), (), ("a",), ("d",)]))
        cases.append((ArgumentPaths(random.sample(written, random.randint(1, 3))), call))

    def found(finder, call):
        seen = []
        try:
            seen.extend(finder(call))
        except MissingEvidence as failure:
            seen.append(repr(failure))
        return seen

    def everything():
        return [[found(finder, call) for finder in (paths.values, paths.items, paths.texts)] for paths, call in cases]

    def walk(paths, call):
        for steps in paths.steps:
            yield from _follow(ROOT, arguments_of(call, masked_ok=True), steps)

    short = everything()
    monkeypatch.setattr(ArgumentPaths, "_reach", walk)
    monkeypatch.setattr(ArgumentPaths, "_lacks_every_key", lambda self, call: False)
    assert short == everything()
