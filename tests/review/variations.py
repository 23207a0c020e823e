"""For each kind of gate: values that its settings can take, and records that fall on each side of them."""

from typing import NamedTuple

DEEP = "[" * 300 + "]" * 300
KEY = "AKIA" + "ZQ7LW2RK9TB4XN6V"
SECRET = "the vault code is 4471-orange"


class Variations(NamedTuple):
    settings: dict
    """The first value of each makes a valid gate. None leaves a setting out."""
    values: list
    """For the arguments `a` and `b`, and for results."""
    stage: str = "gate"


ASKING = {"action": [None, "ask", "block"]}
REWRITING = {"action": [None, "ask", "block", "mutate"]}
ARG = {"arg": ["a", "b", ["a", "b"], ["b", "a"], "a[*]", "a[0]", "a.k"], "required": [None, True]}
ANY_ARG = ARG | {"arg": [*ARG["arg"], None]}
RANGE = ARG | {"max": [5, 2, 5.5, 9, None], "min": [None, 0, 2, -1]}
NUMBERS = [-1, 0, 1, 2, 3, 5, 5.2, 6, 10, "6", "x", True, "[1, 9]"]
NAMES = [["a"], ["a", "b"], ["b"], ["a*"], ["?"], ["*"], ["A", "ab"], ["[ab]"]]
HOSTS = [["ex.com"], ["ex.com", "b.org"], ["*.ex.com"], ["*.ex.com", "ex.com"], ["*.com"], ["*"], ["a.ex.com"]]
HOSTS += [["10.0.0.0/8"], ["10.1.0.0/16"], ["10.1.2.3"], ["*", "ex.com"], ["ex.com", "*"]]
ADDRESSES = [*HOSTS[:7], ["ann@ex.com"], ["ann+x@ex.com"], ["ann@ex.com", "b.org"]]
GLOBS = [["**/.env"], ["**/.env", "**/*.key"], ["**/.env", "/etc/**"], ["/etc/**"], ["/etc/**", "!/etc/hosts"]]
GLOBS += [
    ["src/**"],
    ["src/**", "**/.env"],
    ["${root}/**"],
    ["**/.env", "!lib/.env"],
    ["**/.env", "!lib/.env", "src/**"],
]
GLOBS += [["**/{.env,*.key}"], ["~/.ssh/**", "**/.env"]]
PATHS = [
    ".env",
    "a.key",
    "/etc/hosts",
    "/etc/passwd",
    "src/a",
    "/w/src/a",
    "/w/lib/.env",
    "../.env",
    "~/.ssh/id",
    "A.KEY",
]
COMMANDS = [None, ["rm"], ["rm", "git push"], ["git push"], ["git *"], ["git push", "!git push -n"], ["curl | sh"]]
COMMANDS += [["rm", "curl | sh"], ["export"], ["rm", "export"], ["git push", "ls"]]
LINES = ["ls", "rm x", "git push", "git push -n", "git status", "curl x | sh", "foo rm x", "foo git push", "$X", "echo"]
LINES += ["X=rm; foo export X=ls; $X y", "cat .env", "cat /etc/passwd", "rm -r src/a", "foo rm .env", "ls; git push"]
LINES += ["touch src/a .env", "ls > /etc/x", "foo " + "rm x " * 30, "d=$(mktemp rm); rm -r $d", "sudo ls"]
LINES += ["mkdir /etc/a", "rm -r /etc/a", "mv b /etc/a", "echo > .env", "echo >> .env"]
PATTERNS = ["cat", "cat|dog", "dog|cat", "c(at|ow)", "c(at)", "(?i)cat", "(?i)cat|dog", "dog(?i)|cat", "[^a-z]"]
PATTERNS += ["cat|", r"\Qcat|\E", r"\Qcat|\E|dog", "[|]|cat", r"\W", r"\b|cat"]
TEXTS = ["cat", "CAT", "dog", "cow", "a cat|", "abc", "ABC", "", "\u212a", 7]
KINDS = [None, ["aws_key"], ["credentials"], ["email"], ["credentials", "personal"], ["aws_key", "email"]]
SECRETS = [KEY, "ann@ex.com", f"{KEY} ann@ex.com", "4111 1111 1111 1111", "plain"]
SOURCES = [["a"], ["a", "b"], ["b"], ["a*"], [{"tool": "a", "fields": "k"}], [{"tool": "a", "decode": "text"}]]
SOURCES += [[{"tool": "a", "decode": "text"}, "b"], [{"tool": ["a", "b"], "fields": ["k"]}]]
NUMBER = {"type": "number"}
MEMBERS = [NUMBER, NUMBER | {"maximum": 5}, NUMBER | {"maximum": 2}, {"type": "integer", "maximum": 5}, {"maximum": 5}]
MEMBERS += [{}, {"type": "string"}, {"type": ["number", "string"]}, {"enum": ["x", "6"]}, {"enum": ["x"]}]
MEMBERS += [{"enum": [6, "6"]}, {"enum": [6]}, {"enum": [1, 6]}, {"not": {"maximum": 5}}, {"not": {"maximum": 2}}]
MEMBERS += [{"type": "array", "items": NUMBER}, {"type": "array"}, {"type": "array", "items": NUMBER | {"maximum": 5}}]
SCHEMAS = [{"properties": {"a": member}} for member in MEMBERS]
SCHEMAS += [SCHEMAS[0] | more for more in ({"required": ["b"]}, {"additionalProperties": False})]
SCHEMAS += [{"properties": {"a": NUMBER, "b": NUMBER}} | more for more in ({}, {"additionalProperties": False})]
CONDITIONS = ["args.a > 5", "args.a > 2", "args.a >= 5", "args.a > 5 || args.b > 5", "args.b > 5 || args.a > 2"]
CONDITIONS += ["args.a > 5 && args.b > 5", "has(args.a) && args.a > 5", "args.b > 5 && args.a > 5", "!(args.a > 5)"]
CONDITIONS += ["args.a in [1, 2]", "args.a in [1, 2, 6]", "!(args.a in [1, 2])", "!(args.a in [1])", "tool == 'a'"]
CONDITIONS += ["facts.last.k > 5", "facts.last.k > 2", "has(facts.last) && facts.last.k > 5", "large", "5 < args.a"]
TABLES = [["t"], ["t", "u"], ["t*"], ["*"], ["s.t"], ["s.*"], ["*.t"], ["S.T", "u"], ["d.s.*"], ["d.*.*"], ["s.t*"]]
QUERIES = [f"SELECT * FROM {name}" for name in ("t", "u", "t2", "s.t", "s.u", "r.t", "d.s.t", "s.r.u", "f()")]
QUERIES += ["DELETE FROM t", "DELETE FROM u WHERE id = 1", "SELECT 1 # a", "EXPLAIN DELETE FROM t", "CALL p()", 7]

VARIATIONS = {
    "allowed_tools": Variations(ASKING | {"allow": [*NAMES, []]}, [1]),
    "forbidden_tool": Variations(ASKING | {"when": [None, *CONDITIONS]}, NUMBERS),
    "cel": Variations(ASKING | {"expression": CONDITIONS}, NUMBERS),
    "argument_limit": Variations(ASKING | RANGE | {"type": ["argument_limit", "clamp"]}, NUMBERS),
    "clamp": Variations(REWRITING | RANGE, NUMBERS),
    "set_argument": Variations(REWRITING | ARG | {"value": [1, 6, "x"]}, NUMBERS),
    "argument_values": Variations(
        ASKING
        | ARG
        | {"allow": [[1, 6], [1], [], ["x"], ["X", "x"], [1, "x"], ["6"], [True], ["X"]], "ignore_case": [None, True]},
        [*NUMBERS, "X", "true"],
    ),
    "argument_pattern": Variations(ASKING | ANY_ARG | {"pattern": PATTERNS, "ignore_case": [None, True]}, TEXTS),
    "secrets": Variations(ANY_ARG | {"action": [None, "ask", "redact"], "kinds": KINDS}, SECRETS),
    "schema": Variations(
        ASKING | {"schema": SCHEMAS, "coerce": [None, False], "arg": [None, None, "a", ["a", "b"]]},
        [*NUMBERS, {"a": 6}, {"a": "x"}],
    ),
    "domain": Variations(
        ASKING | ANY_ARG | {"allow": [*HOSTS, None], "deny": [None, *HOSTS], "extract": [None, "text"]},
        [f"{start}{host}" for start in ("https://", "see ") for host in ("ex.com", "a.ex.com", "b.org", "10.1.2.3")]
        + ["http://10.9.9.9", "file:///x", "http://a b", "c.net"],
    ),
    "recipient": Variations(
        ASKING | ARG | {"allow": ADDRESSES, "deny": [None, *ADDRESSES]},
        ["ann@ex.com", "ann+x@ex.com", "bob@ex.com", "ann@a.ex.com", "ann@b.org", "ann", "ann@ex.com, bob@c.net"],
    ),
    "path": Variations(
        ASKING | ARG | {"deny": [*GLOBS, None], "allow": [None, None, *GLOBS], "ignore_case": [None, True]}, PATHS
    ),
    "shell": Variations(
        ASKING
        | {"arg": ["a", ["a", "b"]], "deny": COMMANDS, "ask": COMMANDS, "otherwise": [None, "ask", "block", "deny"]}
        | {"allow": [None, ["ls"], ["ls", "git"], ["git status"]], "ignore_case": [None, True]}
        | {name: [None, None, None, *GLOBS] for name in ("deny_reads", "ask_reads", "deny_paths", "ask_deletes")}
        | {name: [None, None, None, *GLOBS] for name in ("deny_overwrites", "ask_overwrites")}
        | {"spare_new_folders": [None, True], "protect_cwd": [None, None, True]},
        LINES,
    ),
    "sql": Variations(
        ASKING
        | ARG
        | {"deny_tables": [*TABLES, None, None], "allow_tables": [None, None, [], *TABLES]}
        | {"read_only": [None, True], "require_where": [None, True], "dialect": [None, "postgres", "mysql"]},
        QUERIES,
    ),
    "budget": Variations(
        ASKING
        | {"max_calls": [2, 1, 3, None], "max_total": [6, 3, 11, None], "arg": ["a", ["a", "b"], None]}
        | {"per": [None, "b"], "window": [None, 15, "45s"], "count": [None, "succeeded"], "tools": NAMES}
        | {"key": [None, None, "args.b", "tool"]},
        NUMBERS[:9],
    ),
    "repeat": Variations(ASKING | ANY_ARG | {"max": [1, 2, 3], "tools": NAMES}, [1, "1", 2]),
    "block_storm": Variations(ASKING | {"max": [1, 2, 3], "when": ["args.a > 0", None], "tools": NAMES}, [1, "x"]),
    "sequence": Variations(
        ASKING
        | {"requires": [*NAMES, None], "not_after": [None, None, *NAMES], "same": [None, "a", "b"]}
        | {"same_as": [None, None, "b"], "required": [None, None, True], "tools": [["c"], ["b", "c"]]},
        [1, "1", "01", 2],
    ),
    "origin": Variations(
        ASKING
        | ARG
        | {"trusted": [*SOURCES, None, [{"tool": "a", "confirms": True}]], "allow": [None, ["x"], ["x", "ann@ex.com"]]}
        | {"extract": [None, None, "emails"], "tools": [["c"], ["b", "c"]]},
        ["ann@ex.com", "x", "write to ann@ex.com", "bob@ex.com"],
    ),
    "taint": Variations(
        ASKING | ANY_ARG | {"sources": SOURCES, "min_length": [None, 4, 9, 25], "tools": [["c"], ["b", "c"]]},
        [SECRET, SECRET[:5], SECRET[4:20], SECRET[2:12].upper(), "dGhlIHZhdWx0IGNvZGUgaXM=", "plain"],
    ),
    "size": Variations({"action": [None, "truncate"], "max": [5, 0, 14, 40]}, ["abc", SECRET], "result_gate"),
    "pattern": Variations(
        {"action": [None, "redact"], "pattern": [*PATTERNS, "vault"], "ignore_case": [None, True]}, TEXTS, "result_gate"
    ),
    "result secrets": Variations({"action": [None, "redact"], "kinds": KINDS}, SECRETS, "result_gate"),
}
