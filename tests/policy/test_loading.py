import pytest

from gatekeeper import Policy, PolicyError, check
from gatekeeper_gates.argument_limit import ArgumentLimit
from tests.helpers import actions, call, load, policy_text

LIMIT = '[[gate]]\ntype = "argument_limit"\narg = "amount"\n'


@pytest.mark.parametrize(
    ("text", "line", "problem", "hint"),
    [
        ('name = "a"\nafter_mutat = "stop"', 2, "unknown key 'after_mutat'", "did you mean 'after_mutate'?"),
        ('after_mutate = "rechek"', 1, "unknown value 'rechek'", "did you mean 'recheck'?"),
        ('\n[[gates]]\ntype = "budget"', 2, "unknown key 'gates'", "did you mean 'gate'?"),
        ('[gate]\ntype = "budget"', 1, "[gate] makes a single table", "[[gate]]"),
        ('[[gate]]\n\ntype = "budgte"', 3, "unknown gate type 'budgte'", "did you mean 'budget'?"),
        ('[[gate]]\ntype = "os:system"', 2, "unknown gate type 'os:system'", "choose from"),
        ('[[result_gate]]\ntype = "budget"', 2, "unknown gate type 'budget'", "belongs under [[gate]]"),
        ('\n[[gate]]\ntools = ["a"]', 2, "the key 'type' is missing", "choose from"),
        (LIMIT + "extends = 'a'", 4, "unknown key 'extends'", "above the first table"),
        (LIMIT + "maximum = 5", 4, "unknown key 'maximum'", "did you mean 'max'?"),
        (LIMIT + 'max = "5"', 4, "'max' cannot be '5'", "remove the quotes"),
        (LIMIT + "max = true", 4, "'max' cannot be True: it takes a number", None),
        (LIMIT + "max = nan", 4, "'max' cannot be nan", "finite"),
        (LIMIT + "max = 1\nmin = 2", 5, "'min' (2) is above 'max' (1)", "no number"),
        (LIMIT, 1, "the gate has no limit", "give 'min', 'max' or both"),
        (LIMIT + 'max = 1\naction = "deny"', 5, "unknown value 'deny'", "ask, block"),
        (LIMIT + 'max = 1\nmode = "observer"', 5, "unknown value 'observer'", "did you mean 'observe'?"),
        (LIMIT + 'max = 1\ntools = [\n  "a",\n  5,\n]', 7, "'tools' cannot be 5", None),
        (LIMIT + "max = 1\ntools = []", 5, "'tools' names no tool", "leave it out"),
        (LIMIT + 'max = 1\ntools = "Edit|Write"', 5, "'Edit|Write' is not a tool name", "a list"),
        (LIMIT + "max = 1\nwhen = 'agrs.a > 1'", 5, "agrs", "did you mean 'args'?"),
        (LIMIT + 'max = 1\nexamples = [\n{ tool = "a", expect = "blok" }]', 6, "unknown value 'blok'", "'block'"),
        (
            LIMIT + 'max = 1\nexamples = [{ tool = "a", args = {}, expect = "block" }]',
            5,
            "unknown key 'args'",
            "'arguments'",
        ),
        (LIMIT + 'max = 1\nexamples = [{ tool = "a" }]', 5, "the example expects nothing", "add expect"),
        ('[[gate]]\ntype = "clamp"\nmax = 1', 1, "the key 'arg' is missing", "name the argument"),
        ('[[gate]]\ntype = "clamp"\nmax = 1\narg = "a..b"', 4, "'a..b' is not an argument path", "payment.id"),
        ('[[gate]]\ntype = "argument_pattern"\npattern = "(?=a)"', 3, "'(?=a)' is not a valid pattern", "RE2"),
        ('[[gate]]\ntype = "argument_pattern"\npattern = "\\d"', 3, "not valid TOML", "single quotes"),
        ('[[gate]]\ntype = "set_argument"\narg = "a"\nvalue = 2026-01-01', 4, "'value' cannot be a date", "quotes"),
        (
            'gate = [\n{ type = "forbidden_tool", id = "a" },\n{ type = "forbidden_tool", id = "a" }]',
            3,
            "policy.toml:2",
            "rename",
        ),
        ('message = """\n[[gate]]\n"""', 1, "unknown key 'message'", None),
        ('extends = ["policy.toml"]', 1, "leads back to this file", None),
    ],
)
def test_an_error_gives_the_line_the_word_and_a_hint(text, line, problem, hint):
    with pytest.raises(PolicyError) as raised:
        load(text)
    assert (raised.value.file, raised.value.line) == ("policy.toml", line)
    assert problem in raised.value.problem
    assert hint is None or hint in raised.value.hint


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "no such file"),
        ("name = 'a'".encode("utf-16"), "not UTF-8"),
        (b"#" * (10 * 2**20 + 1), "limit of 10 MiB"),
        (b"name = " + b"[" * 300 + b"]" * 300, "more than 200 levels"),
        (b"name = " + b"[" * 5000 + b"]" * 5000, "more than 200 levels"),
        (b"extends = 'absent.toml'", "policy.toml:1: cannot read 'absent.toml': no such file"),
    ],
    ids=range(6),
)
def test_an_unusable_file_names_the_cause(tmp_path, content, problem):
    if content is not None:
        (tmp_path / "policy.toml").write_bytes(content)
    with pytest.raises(PolicyError, match=problem):
        Policy.load(tmp_path / "policy.toml")


def test_a_file_saved_on_windows_is_the_same_policy(tmp_path):
    text = f"# caf\u00e9\n{LIMIT}max = 5\nmessage = '''a\nb'''"
    (tmp_path / "saved.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    saved = Policy.load(tmp_path / "saved.toml")
    assert (saved.name, saved.fingerprint) == ("saved", load(text).fingerprint)
    assert saved.session().check(call(amount=9)).provenance.source == "saved.toml:2"


def consulted(loaded):
    return [(link.gate, link.source) for link in loaded.session().check(call(amount=0)).provenance.contributing]


def limit(**settings):
    return {"type": "argument_limit", "arg": "amount", "max": 5, **settings}


def test_extended_gates_come_first_and_an_explicit_id_replaces_in_place():
    loaded = load(
        policy_text(limit(), limit(id="cap"), extends=["base.toml"]), base=policy_text(limit(id="cap"), limit())
    )
    assert consulted(loaded) == [
        ("cap", "policy.toml:6"),
        ("argument_limit-2", "base.toml:6"),
        ("argument_limit-3", "policy.toml:2"),
    ]


def test_a_base_that_is_extended_twice_counts_once():
    through = policy_text(extends="base.toml")
    loaded = load(policy_text(extends=["a.toml", "b.toml"]), a=through, b=through, base=policy_text(limit()))
    assert consulted(loaded) == [("argument_limit-1", "base.toml:1")]


def test_an_error_in_a_base_names_the_base():
    with pytest.raises(PolicyError, match=r"base\.toml:4: unknown key 'mx'"):
        load("extends = 'base.toml'", base=LIMIT + "mx = 1")


def test_recheck_is_inherited():
    base = policy_text({"type": "clamp", "arg": "amount", "max": 9}, after_mutate="recheck")
    assert actions(load(policy_text(limit(), extends="base.toml"), base=base), call(amount=20)) == ["block"]


@pytest.mark.parametrize(("top", "expected"), [({}, ["allow", "block"]), ({"mode": "enforce"}, ["block", "block"])])
def test_an_observing_base_does_not_switch_off_the_policy_that_extends_it(top, expected):
    loaded = load(policy_text(limit(max=50), extends="base.toml", **top), base=policy_text(limit(), mode="observe"))
    assert actions(loaded, call(amount=9), call(amount=99)) == expected


def test_the_fingerprint_ignores_layout():
    terse = 'gate = [{ max = 5, arg = "amount", tools = "pay", type = "argument_limit", required = false }]  # why'
    assert load(terse).fingerprint == load(policy_text(limit(tools=["pay"]))).fingerprint
    assert load(terse).fingerprint == Policy([ArgumentLimit(arg="amount", max=5, tools=("pay",))]).fingerprint


def test_the_fingerprint_covers_every_setting():
    changes = [{}, {"max": 6}, {"min": 0}, {"id": "a"}, {"action": "ask"}, {"mode": "observe"}, {"message": "no"}]
    texts = [policy_text(limit(**change)) for change in [*changes, {"when": "true"}, {"tools": ["a"]}]]
    texts += [policy_text(limit(), **top) for top in ({"after_mutate": "recheck"}, {"mode": "observe"}, {"name": "a"})]
    texts += [policy_text(limit(id="a"), limit(id="b")), policy_text(limit(id="b"), limit(id="a"))]
    assert len({load(text).fingerprint for text in texts}) == len(texts)


def test_gates_built_in_code_are_validated_and_copied():
    with pytest.raises(PolicyError, match="gate 1: 'max' cannot be '5'"):
        Policy([ArgumentLimit(arg="amount", max="5")])
    gate = ArgumentLimit(arg="amount", max=5)
    built = Policy([gate])
    gate.max = 500
    assert not check([call(amount=9)], built).passed
