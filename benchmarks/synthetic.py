"""Made-up traffic of a shop's back office, with 20 stateless rules, and the answers that a plain loop gives."""

import json
import re
from pathlib import Path
from random import Random
from typing import NamedTuple

CALLS_IN_A_SESSION = 20
_WORDS = re.findall(
    r"\w+",
    """parcel courier shelf stock supplier voucher basket return label pallet crate depot receipt ledger quarter
    delayed fragile spare résumé overnight margin sample catalogue weekend urgent""",
)
_OURS = ["shop.example", "depot.example", "audit.example"]


class Rule(NamedTuple):
    """`setting` is a limit, the texts that must not occur, or the domains that may be written to."""

    type: str
    tool: str
    arg: str | None = None
    setting: object = None

    def as_toml(self):
        own = {"argument_limit": {"max": self.setting}, "recipient": {"allow": self.setting}}.get(self.type, {})
        if self.type == "argument_pattern":
            own = {"pattern": "|".join(text.replace(".", "[.]") for text in self.setting)}
        settings = {"type": self.type, "tools": [self.tool]} | ({"arg": self.arg} if self.arg else {}) | own
        return "[[gate]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())

    def objects_to(self, arguments):
        value = arguments.get(self.arg)
        if self.type == "argument_limit":
            return value > self.setting
        if self.type == "argument_pattern":
            return any(text in value for text in self.setting)
        return self.type == "forbidden_tool" or value.partition("@")[2] not in self.setting


BASELINE = [
    *(Rule("forbidden_tool", f"purge_{what}") for what in ("orders", "customers", "backups", "logs", "stock")),
    Rule("argument_limit", "pay_supplier", "sum", 4000),
    Rule("argument_limit", "grant_voucher", "sum", 80),
    Rule("argument_limit", "reorder", "units", 300),
    Rule("argument_limit", "query_orders", "rows", 2000),
    Rule("argument_limit", "run_job", "seconds", 900),
    Rule("argument_pattern", "run_job", "line", ["--force", "--no-verify"]),
    Rule("argument_pattern", "run_job", "line", ["mkfs", "shred "]),
    Rule("argument_pattern", "run_job", "line", ["chmod 777"]),
    Rule("argument_pattern", "open_document", "name", ["payroll/", ".pem"]),
    Rule("argument_pattern", "save_document", "name", ["contracts/", "archive/"]),
    Rule("argument_pattern", "query_orders", "filter", ["card_number", "password"]),
    Rule("argument_pattern", "fetch_page", "address", ["ftp://"]),
    *(Rule("recipient", tool, "to", _OURS) for tool in ("write_mail", "forward_mail", "send_invoice")),
]
_EDITS = {("pay_supplier", "sum"): 3200, ("run_job", "seconds"): 990, ("forward_mail", "to"): _OURS[:2]}
CANDIDATE = [rule._replace(setting=_EDITS.get((rule.tool, rule.arg), rule.setting)) for rule in BASELINE]
# The other tools have no gate.
_WEIGHTS = {"run_job": 20, "open_document": 15, "save_document": 7, "query_orders": 6, "fetch_page": 5, "write_mail": 4}
_WEIGHTS |= dict.fromkeys(("forward_mail", "send_invoice", "pay_supplier", "grant_voucher", "reorder"), 2)
_WEIGHTS |= {rule.tool: 0.2 for rule in BASELINE if rule.type == "forbidden_tool"}
_WEIGHTS |= {f"look_up_{word}": 2.3 for word in _WORDS[:14]}


def is_blocked(rules, call):
    return any(rule.objects_to(call["arguments"]) for rule in rules if rule.tool == call["tool"])


def calls(count):
    random = Random(1)
    rules = {tool: [rule for rule in BASELINE if rule.tool == tool] for tool in _WEIGHTS}
    for number in range(count):
        [tool] = random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        arguments = {"note": " ".join(random.choices(_WORDS, k=random.randrange(14, 34)))}
        for rule in rules[tool] if rules[tool] and rules[tool][0].arg else ():
            arguments[rule.arg] = _value(rule, arguments.get(rule.arg), random)
        yield {
            "session": f"desk-{number // CALLS_IN_A_SESSION:07d}",
            "id": f"toolu_{random.getrandbits(72):018x}",
            "tool": tool,
            "arguments": arguments if rules[tool] else arguments | {"filter": {"any": random.sample(_WORDS, 2)}},
            "timestamp": 1_780_000_000 + number,
            "agent": "back-office",
        }


def _value(rule, earlier, random):
    is_bad = random.random() < 0.04
    if rule.type == "argument_limit":
        return random.randrange(1, int(rule.setting * 1.1))
    if rule.type == "recipient":
        return f"clerk{random.randrange(999)}@{'elsewhere.example' if is_bad else random.choice(rule.setting)}"
    text = earlier or "/".join(random.choices(_WORDS, k=4))
    return f"{text} {random.choice(rule.setting)}" if is_bad else text


def policy_text(rules):
    return "\n".join(rule.as_toml() for rule in rules)


def write(folder: Path, count):
    """calls.jsonl, the two policies, and in expected.json what a replay must count."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rules in (("baseline", BASELINE), ("candidate", CANDIDATE)):
        (folder / f"{name}.toml").write_text(policy_text(rules))
    changes = {"tightened": 0, "loosened": 0}
    with (folder / "calls.jsonl").open("w", encoding="utf-8") as file:
        for call in calls(count):
            if (was := is_blocked(BASELINE, call)) != is_blocked(CANDIDATE, call):
                changes["loosened" if was else "tightened"] += 1
            file.write(json.dumps(call, ensure_ascii=False, separators=(",", ":")) + "\n")
    (folder / "expected.json").write_text(json.dumps({"calls": count} | changes))
