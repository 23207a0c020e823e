"""A naive pipeline to compare the engine with. It shares no code with it, and recounts history for every call."""

from fnmatch import fnmatchcase


def judge_session(gates, calls, recheck=False):
    """The action, the deciding gate's position and the final arguments for each call. Arguments may be None."""
    went_through, outcomes = [], []
    for tool, arguments in calls:
        action, position, final = judge_call(gates, tool, arguments, went_through, recheck)
        if action != "block":
            went_through.append((tool, final, action != "unknown"))
        outcomes.append((action, position, arguments if action == "block" else final))
    return outcomes


def judge_call(gates, tool, arguments, went_through, recheck):
    held = {}
    for rewrites in range(9):
        for position, gate in enumerate(gates):
            said = answer(gate, tool, arguments, went_through) if applies(gate, tool) else "allow"
            if said == "block" or (isinstance(said, dict) and rewrites == 8):
                return "block", position, arguments
            if isinstance(said, dict):
                held.setdefault("ask" if gate.get("action") == "ask" else "mutate", position)
                arguments = said
                break
            held.setdefault(said, position)
            if said == "unknown" and gate["type"] in ("clamp", "set_argument"):
                return "unknown", held["unknown"], arguments
        else:
            break
        if not recheck:
            break
    action = next((action for action in ("unknown", "ask", "mutate") if action in held), "allow")
    return action, None if action == "allow" else held[action], arguments


def applies(gate, tool):
    return any(fnmatchcase(tool.lower(), glob.lower()) for glob in gate.get("tools", ["*"]))


def answer(gate, tool, arguments, went_through):
    objection, kind = gate.get("action", "block"), gate["type"]
    if kind == "forbidden_tool":
        return objection
    if kind == "allowed_tools":
        return "allow" if applies({"tools": gate["allow"]}, tool) else objection
    if kind == "budget":
        return budget_answer(gate, arguments, [past for past in went_through if applies(gate, past[0])])
    if arguments is None:
        return "unknown"
    value = arguments.get(gate["arg"])
    if kind == "set_argument":
        return "allow" if value == gate["value"] else {**arguments, gate["arg"]: gate["value"]}
    if value is None:
        return "allow"
    if kind == "argument_pattern":
        return objection if gate["pattern"] in str(value) else "allow"
    if number(value) is None:
        return "block"
    if number(value) <= gate["max"]:
        return "allow"
    return {**arguments, gate["arg"]: gate["max"]} if kind == "clamp" else objection


def budget_answer(gate, arguments, earlier):
    def cost(arguments):
        if "max_calls" in gate:
            return 1
        amount = None if arguments is None else number(arguments.get(gate["arg"], 0))
        return None if amount is None else max(amount, 0)

    if arguments is not None and cost(arguments) is None:
        return "block"
    limit, costs = gate.get("max_calls", gate.get("max_total")), [(cost(past), sure) for _, past, sure in earlier]
    least = sum(each for each, sure in costs if sure and each is not None) + (cost(arguments) or 0)
    if least > limit:
        return gate.get("action", "block")
    every = [each for each, _ in costs] + [cost(arguments)]
    return "unknown" if None in every or sum(every) > limit else "allow"


def number(value):
    return int(value) if str(value).lstrip("-").isdigit() else None
