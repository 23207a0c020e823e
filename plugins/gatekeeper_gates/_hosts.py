"""Host names and IP addresses: one spelling for each, and the lists of them that policies write."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gatekeeper.plugin import SettingError

# DNS allows 253. The rest is room for forms that shrink when they are normalised.
_LONGEST_HOST = 1024
UNLISTED_HOST = "elsewhere.example"


def canonical_host(written: str) -> str | None:
    """Lower-case ASCII with no trailing dot, or an IP address. None unless all clients take it for the same host."""
    return _canonical(written, True) if len(written) <= _LONGEST_HOST else None


@lru_cache(maxsize=4096)
def _canonical(written: str, every_client: bool) -> str | None:
    if written.startswith("[") and written.endswith("]"):
        return _ipv6(written[1:-1])
    name = (written if written.isascii() else _punycode(written, every_client)).lower().removesuffix(".")
    if not re.fullmatch(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*", name):
        return None
    return _ipv4(name) if re.fullmatch(r"[0-9]+|0x[0-9a-f]*", name.rpartition(".")[2]) else name


def _punycode(name: str, every_client: bool) -> str:
    import idna

    try:
        modern = idna.encode(name, uts46=True)
        # Clients on the older standard, Python's among them, send a name with a sharp s to the host with "ss".
        return modern.decode() if not every_client or name.encode("idna").lower() == modern else ""
    except UnicodeError:
        return ""


def _ipv4(name: str) -> str | None:
    """Also the short, decimal and hexadecimal forms. A leading zero is octal to some clients only, so it is refused."""
    parts = name.split(".")
    if len(parts) > 4 or not all(re.fullmatch(r"0|[1-9][0-9]*|0x[0-9a-f]+", part) for part in parts):
        return None
    *leading, last = (int(part, 0) for part in parts)
    try:
        return ".".join(map(str, bytes(leading) + last.to_bytes(4 - len(leading))))
    except (ValueError, OverflowError):
        return None


def _ipv6(text: str) -> str | None:
    from ipaddress import IPv6Address

    try:
        address = IPv6Address(text)
    except ValueError:
        return None
    return None if address.scope_id else str(address.ipv4_mapped or address)


def is_ip_address(host: str) -> bool:
    """Of a canonical host."""
    return ":" in host or host.rpartition(".")[2].isdigit()


class HostList:
    """Entries such as `example.com`, `*.example.com`, `10.0.0.0/8` and `*`, each with its position in `setting`."""

    def __init__(self, entries: Iterable[tuple[int, str]], setting: str) -> None:
        self.exact: dict[str, str] = {}
        self._suffixes: dict[str, str] = {}
        self._networks: dict[Any, str] = {}
        self._has_star = False
        for position, entry in entries:
            try:
                self._add(entry)
            except ValueError:
                hint = "write example.com for that host or *.example.com for its subdomains: no scheme, port or path"
                raise SettingError((setting, position), f"'{entry}' is not a domain or an address", hint) from None

    def _add(self, entry: str) -> None:
        if entry == "*":
            self._has_star = True
        elif "/" in entry:
            from ipaddress import ip_network

            self._networks[ip_network(entry)] = entry
        else:
            name = entry.removeprefix("*.")
            host = _canonical(f"[{name.strip('[]')}]" if ":" in name else name, False)
            if host is None or (name != entry and is_ip_address(host)):
                raise ValueError(entry)
            if name == entry:
                self.exact[host] = entry
            else:
                self._suffixes[f".{host}"] = entry

    def match(self, host: str) -> str | None:
        """The entry, as it was written, that covers a canonical host."""
        if host in self.exact:
            return self.exact[host]
        if self._networks and is_ip_address(host):
            from ipaddress import ip_address

            address = ip_address(host)
            for network, entry in self._networks.items():
                if address in network:
                    return entry
        for suffix, entry in self._suffixes.items():
            if host.endswith(suffix):
                return entry
        return "*" if self._has_star else None

    def covers(self, other: "HostList", *, by_name: bool = False) -> bool:
        """Whether it matches every host that `other` does. With `by_name`, its `*` covers only another `*`."""
        if self._has_star and not by_name:
            return True
        return (
            self._has_star >= other._has_star
            and all(self.match(host) not in (None, "*") for host in other.exact)
            and all(suffix.endswith(tuple(self._suffixes)) for suffix in other._suffixes)
            and all(
                any(network.version == each.version and network.subnet_of(each) for each in self._networks)
                for network in other._networks
            )
        )

    def samples(self) -> list[str]:
        """A host for each entry."""
        ends = [str(network[end]) for network in self._networks for end in (-1, 0)]
        return [*self.exact, *(f"www{suffix}" for suffix in self._suffixes), *ends]
