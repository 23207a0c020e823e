"""Whether one shell gate's rules object at least as strongly as another's, to every command."""

from collections.abc import Hashable
from typing import NamedTuple

from gatekeeper_gates._shell.judging import ShellRules
from gatekeeper_gates._shell.tracing import ASSIGNERS

_OTHERWISE = ("allow", "ask", "block")
# Where an entry of the old gate may stand in the new one.
_AS_STRONG = {"deny": ("deny",), "ask": ("ask", "deny")}


class _RuleList(NamedTuple):
    rules: set[Hashable]
    exceptions: set[Hashable]


def objects_as_much(new: ShellRules, old: ShellRules, *, blocks: bool) -> bool:
    """`blocks` is whether a deny rule of the new gate blocks, and does not just ask."""
    return (
        all(_is_within(_rules(old, setting), new, *_AS_STRONG[setting]) for setting in _AS_STRONG)
        and all(_keeps_globs(new, old, setting) for setting in old.globs)
        and _spares_no_more(new, old, blocks=blocks)
        and _traces_as_far(new, old, blocks=blocks)
    )


def uses_root(rules: ShellRules) -> bool:
    return any(globs.may_use_root for globs in rules.globs.values())


def _rules(rules: ShellRules, setting: str, *, pipes: bool = True) -> _RuleList:
    parsed = [rule for rule in rules.commands[setting] if pipes or rule.is_exception or not rule.source]
    return _RuleList(*({rule.meaning for rule in parsed if rule.is_exception == kind} for kind in (False, True)))


def _is_within(inner: _RuleList, outer: ShellRules, *settings: str) -> bool:
    lists = (_rules(outer, setting) for setting in settings)
    return inner.rules <= {rule for each in lists if each.exceptions <= inner.exceptions for rule in each.rules}


def _keeps_globs(new: ShellRules, old: ShellRules, setting: str) -> bool:
    strength, _, kind = setting.partition("_")
    globs = old.globs[setting]
    if globs.start_anywhere:
        names = (f"{each}_{wider}" for each in _AS_STRONG[strength] for wider in (kind, "paths"))
        return globs.is_within(*(new.globs[name] for name in names if name in new.globs))
    # A path that cannot be placed blocks, unless a further glob matches it and only asks.
    return setting in new.globs and globs.is_within(new.globs[setting]) and new.globs[setting].is_within(globs)


def _spares_no_more(new: ShellRules, old: ShellRules, *, blocks: bool) -> bool:
    """A command that a rule names is spared `otherwise`, so a rule that only asks can take a block away."""
    if old.otherwise == "allow":
        return True
    asking = () if old.otherwise == "ask" else ("ask",) if blocks else ("ask", "deny")
    return (
        _OTHERWISE.index(new.otherwise) >= _OTHERWISE.index(old.otherwise)
        and _rules(new, "allow").rules <= _rules(old, "allow").rules
        and all(_is_within(_rules(new, setting, pipes=False), old, "ask", "deny") for setting in asking)
    )


def _traces_as_far(new: ShellRules, old: ShellRules, *, blocks: bool) -> bool:
    """Each program that a rule names is also looked for behind unknown ones, which takes effort and sets variables."""
    added = new.watched - old.watched
    if not old.watched <= new.watched or any(name.partition(".")[0] in ASSIGNERS for name in added):
        return False
    # A line that takes too much effort is objected to, and nothing else in it is looked at.
    only_asks = old.otherwise != "block" and all(globs.start_anywhere for globs in old.globs.values())
    return blocks or only_asks or not added
