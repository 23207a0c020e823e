from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gatekeeper.plugin import Answer, ArgumentGate, Context, Gate, Place, Probe, SettingError, ToolCall
from gatekeeper_gates._free_text import is_free_text
from gatekeeper_gates._hosts import UNLISTED_HOST, HostList
from gatekeeper_gates._strictness import by_argument, each_value, overridden, sees_as_much
from gatekeeper_gates._urls import NO_HOST, Link, links_in_text, links_of_url

_URL_KEYS = ("url", "urls", "uri", "href", "host", "hostname", "website")


@dataclass(kw_only=True)
class Domain(ArgumentGate):
    """Objects when a URL leads to a host that is denied or not allowed."""

    type = "domain"
    direct = True
    arg_is_optional = True

    allow: Annotated[list[str] | None, "the only hosts allowed: example.com, *.example.com, 10.0.0.0/8"] = None
    deny: Annotated[list[str], "hosts that are never allowed, written the same way"] = field(default_factory=list)
    extract: Annotated[
        Literal["url", "text"] | None, "whether a value is one URL (default with arg) or text with URLs in it"
    ] = None

    def prepare(self) -> None:
        super().prepare()
        if self.allow is None and not self.deny:
            raise SettingError((), "the gate lists no host", "give 'allow', 'deny' or both")
        if self.extract == "url" and self.arg is None:
            raise SettingError("extract", "not every value of a call is a URL", "name those that are in 'arg'")
        self._allowed = None if self.allow is None else HostList(enumerate(self.allow), "allow")
        self._denied = HostList(enumerate(self.deny), "deny")
        self._values_are_urls = self.arg is not None and self.extract != "text"

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        for place, text in self.paths.texts(call):
            # The values inside JSON text come next, with their escapes decoded.
            if place.container(text) is not None:
                continue
            for link in self._links(place, text):
                if objection := self._objection(link):
                    rule, finding = objection
                    return Answer("object", rule, f"{place.label} {finding}", (place.label, f"offset {link.offset}"))
        return None

    def dead_entries(self) -> Iterable[tuple[str, str, str]]:
        return overridden(self.allow or (), self.deny, lambda entry, setting: HostList([(0, entry)], setting))

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, Domain) and sees_as_much(self, other, "allow", "deny")):
            return False
        allows_less = other._allowed is None or (self._allowed is not None and other._allowed.covers(self._allowed))
        # What is only perhaps a link is judged by the named entries alone.
        return allows_less and self._denied.covers(other._denied, by_name=True)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return [{"allow": None}, {"deny": []}] if self.allow is not None and self.deny else by_argument(self)

    def probes(self) -> Iterable[Probe]:
        hosts = [*(self._allowed.samples() if self._allowed else ()), *self._denied.samples(), UNLISTED_HOST]
        return each_value(self, (f"https://[{host}]/" if ":" in host else f"https://{host}/" for host in hosts))

    def _links(self, place: Place, text: str) -> Iterator[Link]:
        if self._values_are_urls:
            return links_of_url(text)
        key = next((key for key in reversed(place.keys) if isinstance(key, str)), "")
        if key.lower().endswith(_URL_KEYS) and " " not in text.strip():
            return (link for link in links_of_url(text) if link.host != NO_HOST)
        is_prose = self.extract == "text" or any(is_free_text(each) for each in place.keys if isinstance(each, str))
        return links_in_text(text, is_prose=is_prose)

    def _objection(self, link: Link) -> tuple[str, str] | None:
        if link.host is None:
            return "unreadable", "has no host that all URL parsers would agree on"
        if link.host == NO_HOST:
            return None if self._allowed is None else ("allow", "is a URL with no host")
        entry = self._denied.match(link.host)
        if entry and (link.sure or entry != "*"):
            return "deny", f"leads to a host that matches {entry}"
        if link.sure and self._allowed is not None and not self._allowed.match(link.host):
            return "allow", "leads to a host that is not allowed"
        return None
