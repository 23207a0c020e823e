"""Seeded expressions and calls. Most expressions make sense, and some have a part of the wrong type or a typo."""

import re

# In a form, <kind> stands for an expression of that kind, and @kind for one in which the name `v` may be used.
# The library refuses a substring that ends where the text does, hence the 'tail'.
FORMS = {
    "flag": """
        <number> <order> <number> | <any> <order> <any> | <text> <order> <text> | <time> <order> <time>
        <span> <order> <span> | <any> <equal> <any> | <any> <equal> <text> | <any> <equal> <number>
        <any> <equal> <flag> | <list> <equal> <list> | <map> <equal> <any> | <maybe> <equal> <maybe>
        <any> in <list> | <any> in <any> | <text> in <map> | <any> in ['a', 'b', '7'] | <any> in [1, 7]
        <flag> && <flag> | <flag> || <flag> | (<flag> || <flag>) && <flag> | !(<flag>) | !(<flag> && <flag>)
        has(<any>.a) | has(<map>.b) | has(<maybe>.a) | <text>.contains(<text>) | <text>.startsWith(<text>)
        <text>.endsWith(<text>) | <text>.matches('^a|[0-9]$') | matches(<text>, <text>) | bool(<text>)
        <list>.all(v, @flag) | <list>.exists(v, @flag) | <list>.exists_one(v, @flag) | <any>.exists(v, @flag)
        <maybe>.hasValue() | type(<any>) <equal> <type> | math.isFinite(<any>) | <any> in facts.order
        <maybe> in [<maybe>, <maybe>] | [<any>, 'x'] in facts.seat | <bytes> <order> <bytes>
    """,
    "number": """
        <number> <arithmetic> <number> | <any> <arithmetic> <any> | <any> <arithmetic> <number> | -<any>
        size(<any>) | <list>.size() | size(<text>) | size(<list>.filter(v, @flag)) | sum(<list>) | <any>.sum()
        int(<any>) | int(<text>) | uint(<number>) | uint(<text>) | double(<any>) | double(<text>) | int(<time>)
        <text>.indexOf(<text>) | <text>.indexOf(<text>, <place>) | <text>.lastIndexOf(<text>)
        <text>.lastIndexOf(<text>, <place>) | math.abs(<number>) | math.sign(<any>) | math.sqrt(<number>)
        math.<rounding>(double(<number>)) | math.<rounding>(<any>) | math.greatest(<any>) | math.least(<list>)
        math.greatest(<number>, <number>) | math.least(<number>, <any>, <number>) | math.bitNot(<number>)
        math.<bitwise>(<number>, <place>) | <time>.<clock>() | <time>.<clock>(<zone>) | <span>.<clock>()
    """,
    "text": """
        <text> + <text> | <any> + <text> | string(<any>) | string(<number>) | string(<time>) | string(<span>)
        string(<bytes>) | <text>.lowerAscii() | <text>.upperAscii() | <text>.trim() | <text>.reverse()
        <text>.charAt(<place>) | <text>.substring(<place>) | (<text> + 'tail').substring(<place>, <place>)
        <text>.replace(<text>, <text>) | <text>.replace(<text>, <text>, <place>) | <list>.join() | <any>.join(<text>)
        strings.quote(<text>) | <template>.format([<any>]) | <template>.format([<number>, <list>])
        '%s'.format([<time>]) | '%s'.format([<span>])
    """,
    "list": """
        [<any>, <any>] | [<number>] | [<text>, <text>] | [?<maybe>, <any>] | <list> + <list> | <list>.map(v, @any)
        <list>.map(v, @flag, @any) | <list>.filter(v, @flag) | <list>.sortBy(v, @any) | <list>.sort()
        <list>.distinct() | <list>.flatten() | <list>.flatten(<place>) | <list>.reverse() | lists.range(3)
        <list>.slice(<place>, <place>) | <text>.split(<text>) | <text>.split(<text>, <place>) | decoded(<any>)
    """,
    "map": "{'a': <any>} | {<text>: <number>} | {?'a': <maybe>} | {<place>: <any>} | decoded(<any>)",
    "maybe": """
        <any>.?a | <map>.?b | <list>[?<place>] | <map>[?<any>] | <list>.first() | <list>.last() | optional.of(<any>)
        optional.ofNonZeroValue(<any>) | <maybe>.or(<maybe>) | <maybe>.optMap(v, @any) | <maybe>.a | <maybe>[?'a']
        <maybe>.optFlatMap(v, @maybe) | facts.order[?<any>] | facts.order[?<any>].a
    """,
    "time": "timestamp(<any>) | timestamp(<place>) | <time> + <span> | <time> - <span> | <span> + <time>",
    "span": "<time> - <time> | <span> + <span> | <span> - <span> | duration(<any>)",
    "bytes": "bytes(<text>) | <bytes> + b'z'",
    "any": """
        <any>.a | <map>.b | <list>[<place>] | <any>[<any>] | <map>[<text>] | <maybe>.orValue(<any>) | <maybe>.value()
        dyn(<number>) | dyn(<text>) | dyn(<list>) | dyn(<map>) | dyn(<flag>) | <any> + <any> | facts.order[<any>]
    """,
}
FORMS_OF_EVERY_KIND = ["(<flag> ? <same> : <same>)", "cel.bind(v, <any>, @same)", "(<same>)"]
LEAVES = {
    "flag": "true | false | args.f | has(args.x) | has(facts.me) | has(caller.a) | large",
    "number": "0 | 1 | 7 | -3 | 100 | 2.5 | -0.5 | 1e6 | 3u | 0x10 | 9223372036854775807 | args.n | args.n | limit",
    "text": r"""
        '' | 'a' | "7" | 'ab' | 'é' | ',' | r'\d' | '''a'b''' | '\x41\n' | ' 1.5 ' | args.s | args.s | tool | agent
        last_user_message | label
    """,
    "list": "[] | [1, 7] | ['a', 'b'] | [[1], [2.5, 'a']] | args.l | args.l | args.rows",
    "map": "{} | {'a': 1, 'b': 'x'} | {true: 1} | args.m | args.m | facts.me | facts.order['7']",
    "maybe": "optional.none() | args.?x | args.?m.a | args.l[?0] | caller.?a | facts.order[?args.s]",
    "time": "now | timestamp('2024-02-29T23:30:00.25-05:00') | timestamp(args.t)",
    "span": "duration('90m') | duration('-1.5s') | duration('0') | duration(args.d)",
    "bytes": r"b'a' | b'\xc3\xa9' | b''",
    "any": """
        args.x | args.x | args.y | args.y | args.n | args.s | args.l | args.m | args.m.a | args['x'] | args.`a-b`
        args.rows[0].a | null | caller.a | facts.me.a | facts.order[args.x].a | result
    """,
    "place": "0 | 1 | 1 | 2 | 3 | -1 | args.i",
    "order": "< | <= | > | >=",
    "equal": "== | !=",
    "arithmetic": "+ | - | * | / | %",
    "type": "int | uint | double | string | list | map | bool | null_type | google.protobuf.Timestamp",
    "rounding": "ceil | floor | round | trunc",
    "bitwise": "bitAnd | bitOr | bitXor | bitShiftLeft | bitShiftRight",
    "clock": """
        getFullYear | getMonth | getDate | getDayOfMonth | getDayOfWeek | getDayOfYear | getHours | getMinutes
        getSeconds | getMilliseconds
    """,
    "zone": "'UTC' | 'Asia/Kathmandu' | 'America/New_York' | '-02:30' | '11:00' | args.s",
    "template": "'%s' | '%d' | '%.2f %s' | '%e%%' | '%x' | '%X' | '%b' | '%o' | '%f' | args.s",
}
DEFINITIONS = {"limit": "100", "label": "'a' + tool", "large": "args.n > limit || args.f"}
FACTS = [
    {"name": "me", "tools": "whoami"},
    {"name": "order", "tools": "get_order", "key": "id"},
    {"name": "seat", "tools": "get_seat", "key": ["id", "row"]},
]

NUMBERS = [0, 1, 7, -3, 100, 900, 2.5, 7.0, -0.25, 1234567.5, 1e20, 2**63 - 1, -(2**63), 2**70, "7", "007", "1e2"]
TEXTS = ["", "a", "ab", "a,b,", "A é", "7", " x\t", "yes", "false", "(", "%s", "[REDACTED]", "\ud800", "b" * 300]
# No object has two keys, since the library goes over them in an order of its own.
LISTS = [[], [1, 7], [7, 1, 7.0], ["b", "a", "b"], ["7", 2.5], [[1], [[2]]], [None, True], '["a", 7]', [float("nan")]]
OBJECTS = [{}, {"a": 1}, {"a": None}, {"b": "7"}, {"a": {"a": [1]}}, {"7": "a"}, '{"a": "7"}', "[1"]
VALUES = [*NUMBERS, *TEXTS, *LISTS, *OBJECTS, None, True, False, float("nan"), float("inf")]
ARGUMENTS = {
    "x": VALUES, "y": VALUES, "a-b": VALUES, "n": NUMBERS, "s": TEXTS, "l": LISTS, "m": OBJECTS, "i": [0, 1, 2],
    "f": [True, False], "rows": [[{"a": 1}, {"a": "7"}], [{"a": "a"}, {"b": 2}, {"a": None}]],
    "t": ["2024-05-15T15:00:00Z", "1999-12-31T23:59:59.5+01:00", "2024-05-15", 1700000000],
    "d": ["1h30m", "250ms", "-2h", "2d"],
}  # fmt: skip
MASKS = ["x", "n", "s", "l", "l[0]", "m.a", "rows[*].a", "rows[*].b", "f"]


def _options(table):
    return {kind: re.split(r" \| |\n +", text.strip()) for kind, text in table.items()}


_FORMS, _LEAVES = _options(FORMS), _options(LEAVES)


def expression(random, kind, depth, *, has_name=False):
    if kind in _FORMS and random.random() < 0.03:
        kind = random.choice(list(_FORMS))
    if kind not in _FORMS or depth == 0 or random.random() < 0.2:
        uses_name = has_name and kind in ("any", "number", "text", "map") and random.random() < 0.6
        return random.choice(["v", "v", "v.a"] if uses_name else _LEAVES[kind])

    def filled(hole):
        wanted = (hole[1] or hole[2]).replace("same", kind)
        part = expression(random, wanted, depth - 1, has_name=has_name or bool(hole[2]))
        return f"({part})" if wanted in _FORMS and " " in part and random.random() < 0.9 else part

    return re.sub(r"<(\w+)>|@(\w+)", filled, random.choice(_FORMS[kind] + FORMS_OF_EVERY_KIND))


def any_formula(random):
    return expression(random, random.choice(list(_FORMS)), random.randint(1, 3))


def any_condition(random):
    return expression(random, "flag", random.randint(1, 4))


def with_typo(random, written):
    at = random.randrange(len(written))
    return written[:at] + random.choice(["", "", *"()[]{}.,?:'\"!=&x1 \\\n"]) + written[at + random.randint(0, 1) :]


def any_call(random):
    """The settings of a `ToolCall`."""
    arguments = {
        name: random.choice(usual if random.random() < 0.9 else VALUES)
        for name, usual in ARGUMENTS.items()
        if random.random() < 0.95
    }
    return {
        "tool": random.choice(["pay", "a"]),
        "arguments": arguments if random.random() < 0.96 else random.choice([None, "{"]),
        "masked": tuple(random.sample(MASKS, 2)) if random.random() < 0.25 else (),
        "timestamp": random.choice([1715785200.25, "2024-12-31T23:59:59Z", "2024-03-10T07:00:00Z", None]),
        "agent": random.choice([None, "a"]),
    }
