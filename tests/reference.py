"""A naive pipeline to compare the engine with. It shares no code with it, and recounts history for every call."""

from fnmatch import fnmatchcase

HIDDEN = object()
"""Stands for a value that was masked or not recorded."""


def has_b(tool, seen):
    there = seen("b", presence=True)
    return "unknown" if there is HIDDEN else there is not None


def a_is_large(tool, seen):
    if seen("a") is HIDDEN:
        return "unknown"
    return seen("a") is not None and ("block" if number(seen("a")) is None else number(seen("a")) > 3)


CONDITIONS = {
    "tool == 'pay'": lambda tool, seen: tool == "pay",
    "has(args.b)": has_b,
    "has(args.a) && args.a > 3": a_is_large,
}
"""What each `when` comes to: True, False, or the gate's answer where it has no value."""


def judge_session(gates, calls, recheck=False):
    """The action, the deciding gate's position and the final arguments for each call.

    A call is a tool, its arguments (None if not recorded) and the keys that are masked.
    """
    went_through, outcomes = [], []
    for tool, arguments, masked in calls:
        action, position, final = judge_call(gates, tool, arguments, masked, went_through, recheck)
        if action != "block":
            went_through.append((tool, reader(final, masked), action != "unknown"))
        outcomes.append((action, position, arguments if action == "block" else final))
    return outcomes


def judge_call(gates, tool, arguments, masked, went_through, recheck):
    held = {}
    for rewrites in range(9):
        for position, gate in enumerate(gates):
            said = answer(gate, tool, arguments, masked, went_through) if applies(gate, tool) else "allow"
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


def reader(arguments, masked):
    def seen(key, presence=False):
        if arguments is None:
            return HIDDEN
        # A mask hides what a value is, and not that it is there.
        hidden = (key in masked or "*" in masked) and not (presence and key in arguments)
        return HIDDEN if hidden else arguments.get(key)

    return seen


def when(gate, tool, seen):
    return CONDITIONS[gate["when"]](tool, seen) if "when" in gate else True


def applies(gate, tool):
    return any(fnmatchcase(tool.lower(), glob.lower()) for glob in gate.get("tools", ["*"]))


def answer(gate, tool, arguments, masked, went_through):
    objection, kind, seen = gate.get("action", "block"), gate["type"], reader(arguments, masked)
    if (holds := when(gate, tool, seen)) is not True:
        return holds or "allow"
    if gate.get("required") and seen(gate["arg"]) in (None, HIDDEN):
        return objection if seen(gate["arg"]) is None else "unknown"
    if kind == "forbidden_tool":
        return objection
    if kind == "allowed_tools":
        return "allow" if applies({"tools": gate["allow"]}, tool) else objection
    if kind == "budget":
        return budget_answer(gate, seen, went_through)
    value = seen(gate["arg"])
    if value is HIDDEN:
        return "unknown"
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


def budget_answer(gate, seen, went_through):
    def cost(seen):
        if "max_calls" in gate:
            return 1
        amount = None if seen(gate["arg"]) is HIDDEN else number(seen(gate["arg"]) or 0)
        return None if amount is None else max(amount, 0)

    if cost(seen) is None and seen(gate["arg"]) is not HIDDEN:
        return "block"
    limit = gate.get("max_calls", gate.get("max_total"))
    # A call may or may not count if it was unknown, or if the condition had no value for it.
    costs = [
        (cost(past), ran and holds is True)
        for tool, past, ran in went_through
        if applies(gate, tool) and (holds := when(gate, tool, past))
    ]
    least = sum(each for each, sure in costs if sure and each is not None) + (cost(seen) or 0)
    if least > limit:
        return gate.get("action", "block")
    every = [each for each, _ in costs] + [cost(seen)]
    return "unknown" if None in every or sum(every) > limit else "allow"


def number(value):
    return int(value) if str(value).lstrip("-").isdigit() else None
