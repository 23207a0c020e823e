"""The workload's rules in each engine's own terms, called the fastest way that it offers.

Each engine is a function from the policy file and the calls to a timed run, which says for each call whether it is
blocked. Parsing rules and shaping requests happen before the run, so they cost the peers nothing.
"""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from gatekeeper import Policy, ToolCall


def _rules(policy_file):
    return [
        (gate["type"], gate["tools"][0], gate.get("arg"), gate)
        for gate in tomllib.loads(policy_file.read_text())["gate"]
    ]


def _timed(decide_all):
    def run():
        start = process_time()
        blocked = decide_all()
        return blocked, process_time() - start

    return run


def gatekeeper(policy_file, calls):
    session = Policy.load(policy_file).session()
    requests = [ToolCall(call["tool"], call["arguments"]) for call in calls]
    return _timed(lambda: [session.check(request).action == "block" for request in requests])


def agent_os_kernel(policy_file, calls):
    from agent_os.policies import PolicyDocument, PolicyEvaluator

    def condition(kind, tool, arg, gate):
        if kind == "forbidden_tool":
            return {"field": "tool", "operator": "eq", "value": tool}
        if kind == "argument_limit":
            return {"field": f"{tool}.{arg}", "operator": "gt", "value": gate["max"]}
        domains = "|".join(domain.replace(".", "[.]") for domain in gate.get("allow", ()))
        return {"field": f"{tool}.{arg}", "operator": "matches", "value": gate.get("pattern", f"@(?!({domains})$)")}

    rules = [
        {"name": str(at), "action": "deny", "condition": condition(*rule)}
        for at, rule in enumerate(_rules(policy_file))
    ]
    evaluator = PolicyEvaluator([PolicyDocument.model_validate({"rules": rules})])
    requests = [
        {"tool": call["tool"], **{f"{call['tool']}.{key}": value for key, value in call["arguments"].items()}}
        for call in calls
    ]
    return _timed(lambda: [not evaluator.evaluate(request).allowed for request in requests])


def cedarpy(policy_file, calls):
    from cedarpy import Entities, PolicySet, is_authorized_batch

    def condition(kind, arg, gate):
        if kind == "forbidden_tool":
            return "true"
        if kind == "argument_limit":
            return f"context.{arg} > {gate['max']}"
        # Cedar has globs and no regular expressions, so the workload's patterns are choices of plain texts.
        globs = [f"*{each.replace('[.]', '.')}*" for each in gate["pattern"].split("|")] if "pattern" in gate else []
        globs += [f"*@{each}" for each in gate.get("allow", ())]
        any_matches = " || ".join(f'context.{arg} like "{glob}"' for glob in globs)
        return any_matches if kind == "argument_pattern" else f"!({any_matches})"

    text = "permit(principal, action, resource);" + "".join(
        f'forbid(principal, action == Action::"{tool}", resource) when {{ {condition(kind, arg, gate)} }};'
        for kind, tool, arg, gate in _rules(policy_file)
    )
    policies, entities = PolicySet.from_str(text), Entities.from_json_str("[]")
    requests = [
        {"principal": 'Agent::"a"', "action": f'Action::"{call["tool"]}"', "resource": 'Tool::"t"'}
        | {"context": json.dumps(call["arguments"])}
        for call in calls
    ]
    return _timed(lambda: [not answer.allowed for answer in is_authorized_batch(requests, policies, entities)])


def rego(policy_file):
    def condition(kind, arg, gate):
        value = f"input.arguments.{arg}"
        if kind == "argument_limit":
            return f"{value} > {gate['max']}"
        if kind == "argument_pattern":
            return f"regex.match(`{gate['pattern']}`, {value})"
        return f'not split({value}, "@")[1] in {json.dumps(gate["allow"])}' if kind == "recipient" else "true"

    rules = [
        f'deny if {{ input.tool == "{tool}"; {condition(kind, arg, gate)} }}'
        for kind, tool, arg, gate in _rules(policy_file)
    ]
    return "\n".join(["package bench", "default deny := false", *rules])


def opa(policy_file, calls):
    """Timed by OPA's own clock for evaluation, which leaves out its start-up and its parsing of the input."""
    if not shutil.which("opa"):
        raise ImportError("opa is not on PATH")

    query = "[blocked | some call in data.calls; blocked := data.bench.deny with input as call]"

    def run():
        with TemporaryDirectory() as folder:
            Path(folder, "rules.rego").write_text(rego(policy_file))
            Path(folder, "data.json").write_text(json.dumps({"calls": calls}))
            ran = subprocess.run(["opa", "eval", "--metrics", "-d", folder, query], capture_output=True, check=True)
        answer = json.loads(ran.stdout)
        return answer["result"][0]["expressions"][0]["value"], answer["metrics"]["timer_rego_query_eval_ns"] / 1e9

    return run


ENGINES = {"gatekeeper": gatekeeper, "agent-os-kernel": agent_os_kernel, "cedarpy": cedarpy, "opa": opa}
