"""Random gates and sessions, and what the real engine makes of them. Nothing here uses the code behind `compare`."""

from gatekeeper import GatekeeperError, check
from gatekeeper._model.native import native_events
from tests.helpers import load, toml
from tests.review.variations import DEEP, VARIATIONS

LIVE_STRICTNESS = {"allow": 0, "mutate": 1, "ask": 2, "block": 3, "unknown": 3}
SURROUNDINGS = {"fact": [{"name": "last", "tools": ["a"]}], "define": {"large": "args.a > 5"}}


def first_gate(name):
    return {"type": name.split()[-1]} | {key: values[0] for key, values in VARIATIONS[name].settings.items()}


def varied(random, name, gate, changes=1):
    settings = VARIATIONS[name].settings
    return gate | {key: random.choice(settings[key]) for key in random.choices(list(settings), k=changes)}


def policy_of(gates, **top):
    """From pairs of a kind's name and its settings. None if they make no policy."""
    tables = SURROUNDINGS | top
    for name, gate in gates:
        written = {key: value for key, value in gate.items() if value is not None}
        tables = tables | {VARIATIONS[name].stage: [*tables.get(VARIATIONS[name].stage, ()), written]}
    try:
        return load("".join(f"{key} = {toml(value)}\n" for key, value in tables.items()))
    except GatekeeperError:
        return None


def traffic(random, values, sessions, length):
    def value(may_be_broken):
        plain, other = random.choices(values, k=2)
        return random.choices([plain, None, [plain, other], {"k": plain}, [], DEEP], [20, 5, 3, 3, 1, may_be_broken])[0]

    events = []
    for session in map(str, range(sessions)):
        time, folders = 0, random.choice([["/w"], ["/w", "/w/lib"], [None]])
        if length > 1 and random.random() < 0.2:
            events += native_events({"type": "message", "role": "user", "text": f"Use {values[0]}"}, session)
        for number in range(1, length + 1):
            is_last = number == length  # A proof assumes that the calls before it can be read.
            time += random.choice([1, 10, 30])
            arguments = {key: each for key in "ab" if (each := value(is_last)) is not None}
            record = {"tool": random.choice(["a", "a", "b", "c", "c", "ab"]), "timestamp": time, "session": session}
            record |= {
                "arguments": "{" if is_last and random.random() < 0.03 else arguments,
                "cwd": random.choice(folders),
            }
            result = random.choice([random.choice(values), {"k": random.choice(values), "j": random.choice(values)}])
            events += native_events(record | {"result": result, "error": random.random() < 0.15}, session)
    return events


def outcomes(policy, events):
    """For each session, each verdict's stage, action and arguments."""
    found = {}
    for row in check(events, policy).verdicts:
        verdict = row.verdict
        found.setdefault(row.session, {}).setdefault(row.ref, {})[verdict.stage] = verdict.action, verdict.arguments
    return found


def loosening(old, *new):
    """The first call after a shared history on which the strictest of `new` is less strict than `old`."""
    for session, calls in old.items():
        for ref, before in calls.items():
            after = [each[session][ref] for each in new]
            is_shared = all(_is_alike(before["call"], each["call"]) for each in after)
            for stage in ("call", "result") if is_shared and before["call"][0] != "block" else ("call",):
                was, *now = (LIVE_STRICTNESS[each.get(stage, ("allow",))[0]] for each in (before, *after))
                if max(now) < was:
                    return ref, before, after
            if not is_shared:
                break
    return None


def _is_alike(first, second):
    if {first[0], second[0]} & {"block", "unknown"}:
        return first[0] == second[0] == "block"
    return repr(first[1]) == repr(second[1])
