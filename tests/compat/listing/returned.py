"""Attributes of what public functions return. Their classes are private, so they go by the function's name."""

import inspect

import gatekeeper as gk
from tests.compat.listing.python_names import signature

# Those that the docs name. `[]` is an item of a list or a value of a mapping. Attributes that are also keys of the
# result's `to_dict()` are found without being listed.
_DOCUMENTED = {
    "check": "summary verdicts passed unmatched unreadable verdicts[].ref verdicts[].verdict",
    "check_contract": "summary checks checks[].evidence[].ref",
    "coverage": "never_fired",
    "explain": "verdicts earlier_calls earlier_calls[].ref",
    "failure_slice": "ref verdict path divergence reproduce reproduce().text",
    "fidelity": "score status classes classes[].findings classes[].findings[].chat_calls[].ref",
    "Judge.calibrate": "agreement",
    "Judge.score": "score explanation",
    "lint": "passed findings findings[].file findings[].line findings[].code findings[].hint",
    "mutate_contract": "unnoticed",
    "read_capture": "__iter__",
    "replay": "summary divergences observed unmatched unreadable",
    "review": "passed rules rules[].kind rules[].found rules[].passed causes causes[].describe comparison edits"
    " accepted stale",
    "run_examples": "passed failures gates_without_examples",
    "stats": "missing.arguments_unrecorded summary.calls tools[].failed",
    "suggest_policy": "summary.calls",
    "Suite.run": "passed assert_passed",
    "sweep": "points points[].value points[].stopped points[].sessions_stopped",
    "trust_score": "score low high failures",
}


def attributes(endpoint):
    for function, result in _results(endpoint).items():
        name = f"gatekeeper.{function}()"
        yield from _also_in_json(name, result, result.to_dict() if hasattr(result, "to_dict") else {})
        for path in [*_DOCUMENTED[function].split(), "to_dict"]:
            for value in _follow([result], path.split("."))[:1]:
                yield f"{name}.{path}"
                if inspect.ismethod(value):
                    yield from signature(f"{name}.{path}", value)


def _results(endpoint):
    support, run, chat = (gk.read_capture(f"captures/{n}.jsonl") for n in ("support", "refund-run", "refund-chat"))
    today, proposed = gk.Policy.load("policies/support.toml"), gk.Policy.load("policies/support-proposed.toml")
    faulty, contract = gk.Policy.load("inputs/shadow.toml"), gk.Contract.load("captures/refund-contract.toml")
    judge = gk.Judge("injection", endpoint=endpoint, model="scripted")
    return {
        "check": gk.check(support, proposed),
        "check_contract": gk.check_contract(run, gk.Contract(max_calls=2)),
        "coverage": gk.coverage(support, proposed),
        "explain": gk.explain(support, proposed, "ticket-83#4"),
        "failure_slice": gk.failure_slice(support, policy=proposed),
        "fidelity": gk.fidelity(run, chat),
        "Judge.calibrate": judge.calibrate("inputs/items.jsonl", repeats=2),
        "Judge.score": judge.score("A plain note."),
        "lint": gk.lint(faulty, events=gk.read_capture("inputs/damaged.jsonl")),
        "mutate_contract": gk.mutate_contract(run, contract),
        "read_capture": support,
        "replay": gk.replay(support, baseline=today, candidate=proposed),
        "review": gk.review(support, baseline=today, candidate=proposed),
        "run_examples": gk.run_examples(faulty),
        "stats": gk.stats(support),
        "suggest_policy": gk.suggest_policy(support),
        "Suite.run": gk.Suite.load("captures/refund-suite.toml").run(),
        "sweep": gk.sweep(support, today, gate="refund-cap", setting="max", values=[100]),
        "trust_score": gk.trust_score(gk.read_signals("captures/support-signals.json")),
    }


def _follow(values, steps):
    for step in steps:
        key = step.rstrip("[]()")
        values = [getattr(value, key) for value in values if hasattr(value, key)]
        if step.endswith("()"):
            values = [value() for value in values]
        if step.endswith("[]"):
            values = [item for value in values for item in (value.values() if hasattr(value, "values") else value)]
    return values


def _also_in_json(name, value, data):
    if isinstance(value, dict) and isinstance(data, dict):
        for key in value.keys() & data.keys():
            yield from _also_in_json(f"{name}[]", value[key], data[key])
    elif isinstance(value, (list, tuple)) and isinstance(data, list):
        for item, written in zip(value, data, strict=False):
            yield from _also_in_json(f"{name}[]", item, written)
    elif isinstance(data, dict) and type(value).__module__.startswith("gatekeeper"):
        # The members of a public class are listed under its own name.
        is_public = type(value).__name__ in gk.__all__
        for key in filter(lambda key: hasattr(value, key) and not callable(getattr(value, key)), data):
            yield from [] if is_public else [f"{name}.{key}"]
            yield from _also_in_json(f"{name}.{key}", getattr(value, key), data[key])
