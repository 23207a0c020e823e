import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from gatekeeper.plugin import Answer, ArgumentGate, Context, Gate, Place, Probe, Screen, SettingError, ToolCall
from gatekeeper_gates._addresses import Address, addresses_in
from gatekeeper_gates._hosts import UNLISTED_HOST, HostList
from gatekeeper_gates._strictness import by_argument, each_value, overridden, sees_as_much

_ADDRESS_KEYS = frozenset(("email", "emails", "address", "emailaddress", "mail"))
_NAME_KEYS = frozenset(("name", "displayname"))


@dataclass(kw_only=True)
class Recipient(ArgumentGate):
    """Objects when a mail address is outside the allowed domains and addresses."""

    type = "recipient"
    direct = True

    allow: Annotated[list[str], "domains (example.com, *.example.com) and whole addresses"]
    deny: Annotated[list[str], "exceptions to allow, written the same way"] = field(default_factory=list)

    def prepare(self) -> None:
        super().prepare()
        self._allowed, self._denied = _AddressList(self.allow, "allow"), _AddressList(self.deny, "deny")
        # One plain address at an allowed domain is nearly all real traffic, and one match settles it.
        domains = "|".join(map(re.escape, () if self.deny else self._allowed.domains.exact)) or "(?!)"
        self._plainly_allowed = re.compile(
            rf"[\w+-]{{1,64}}+(?:\.[\w+-]{{1,64}}+){{0,8}}@(?:{domains})", re.ASCII
        ).fullmatch

    def screen(self, tool: str) -> Screen | None:
        return None if self.paths.key is None else (self.paths.key, self._plainly_allowed)

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        for place, value in self.paths.items(call):
            if type(value) is str and self._plainly_allowed(value):
                continue
            for label, text in _fields(place, value):
                if answer := self._judge(label, text):
                    return answer
        return None

    def dead_entries(self) -> Iterable[tuple[str, str, str]]:
        return overridden(self.allow, self.deny, lambda entry, setting: _AddressList([entry], setting))

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, Recipient) and sees_as_much(self, other, "allow", "deny")):
            return False
        return other._allowed.covers(self._allowed) and self._denied.covers(other._denied)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        return each_value(self, [*self._allowed.samples(), *self._denied.samples(), f"ann@{UNLISTED_HOST}"])

    def _judge(self, label: str, text: str | None) -> Answer | None:
        for position, address in enumerate([None] if text is None else addresses_in(text), 1):
            if address is None:
                rule, finding = "unreadable", "something that is not clearly one mail address"
            elif entry := self._denied.match(address):
                rule, finding = "deny", f"a recipient that matches {entry}"
            elif not self._allowed.match(address):
                rule, finding = "allow", "a recipient that is not allowed"
            else:
                continue
            return Answer("object", rule, f"{label} has {finding}", (label, f"address {position}"))
        return None


def _fields(place: Place, value: Any, expected: bool = True) -> Iterator[tuple[str, str | None]]:
    """Each text that may hold recipients, and None for a value that should hold some and cannot."""
    if isinstance(value, str) and (container := place.container(value)) is not None:
        value = container
    if isinstance(value, dict):
        names = [str(key).lower().replace("_", "") for key in value]
        if expected and _ADDRESS_KEYS.isdisjoint(names):
            yield place.label, None
        for position, (name, (key, item)) in enumerate(zip(names, value.items(), strict=True), 1):
            if name not in _NAME_KEYS:
                yield from _fields(place.member(key, f"#{position}"), item, name in _ADDRESS_KEYS)
    elif isinstance(value, (list, tuple)):
        for position, item in enumerate(value):
            yield from _fields(place.item(position), item, expected)
    elif isinstance(value, str):
        if expected or "@" in value:
            yield place.label, value
    elif expected and value is not None:
        yield place.label, None


class _AddressList:
    def __init__(self, entries: list[str], setting: str) -> None:
        self._addresses: dict[Address, str] = {}
        domains = []
        for position, entry in enumerate(entries):
            local, _, domain = entry.rpartition("@")
            if local in ("", "*"):
                domains.append((position, domain))
                continue
            found = list(addresses_in(entry))
            if len(found) != 1 or found[0] is None or "*" in local:
                hint = "write one address (ann@example.com) or one domain (example.com) in each entry"
                raise SettingError((setting, position), f"'{entry}' is not a mail address", hint)
            self._addresses[found[0]] = entry
        self.domains = HostList(domains, setting)
        self._covers_tags = setting == "deny"

    def match(self, address: Address) -> str | None:
        entry = self._addresses.get(address) or self.domains.match(address.domain)
        if entry is None and self._covers_tags:
            # Most servers deliver ann+anything to ann.
            return self._addresses.get(Address(address.local.partition("+")[0], address.domain))
        return entry

    def covers(self, other: "_AddressList") -> bool:
        return self.domains.covers(other.domains) and all(map(self.match, other._addresses))

    def samples(self) -> list[str]:
        return [*(f"ann@{host}" for host in self.domains.samples()), *self._addresses.values()]
