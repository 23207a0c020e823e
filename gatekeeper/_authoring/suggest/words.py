"""What the names of tools and arguments suggest, and which captured text may be copied into a policy."""

import re
from collections.abc import Set
from functools import lru_cache

from gatekeeper._capture.redaction import Redactor
from gatekeeper._model.events import ToolCall


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FAMILY_VERBS = _set("get list search find lookup describe count")
_LOOKUP_VERBS = FAMILY_VERBS | _set("read view show check grep glob ls think calculate")

AMOUNTS = _set("amount amt price cost total subtotal sum fee tip charge refund payment cents usd eur dollar credit")
QUANTITIES = AMOUNTS | _set(
    "quantity qty count num size limit max min value rate percent discount balance budget weight duration timeout"
    " day hour minute second night seat row unit replica gb mb"
)
CHOICES = _set(
    "type kind mode status class cabin category currency priority severity level tier plan format method action"
    " operation op unit language lang locale reason insurance visibility permission role scope sort direction"
    " environment env stage color colour size encoding frequency interval side speed shipping option strategy"
)
DESTINATIONS = _set("url uri link href endpoint webhook website host email mail address to cc bcc recipient")
KNOWN = QUANTITIES | CHOICES | DESTINATIONS
# Under such a key a value names someone or something, however often it repeats.
IDENTIFYING = _set(
    "id uuid guid ref number no code name username surname login user customer owner person patient account iban card"
    " cvv cvc pin otp ssn passport license phone mobile tel address street city town state country zip zipcode postal"
    " postcode location place lat latitude lon lng longitude password passwd passphrase secret token key credential"
    " auth dob birth age gender sex race ethnicity religion marital health medical blood diagnosis"
)
# Numbers that are positions on a scale, for which a multiple of the largest means nothing.
POSITIONS = _set("date time timestamp ts at year month epoch port pid seed version index offset cursor line page")
# Sites that give each customer a subdomain, which is often the customer's name.
_HOSTING = tuple(
    f".{site}"
    for site in _set(
        "github.io gitlab.io bitbucket.io codeberg.page sourceforge.io readthedocs.io gitbook.io pages.dev workers.dev"
        " netlify.app vercel.app herokuapp.com onrender.com fly.dev web.app firebaseapp.com appspot.com surge.sh"
        " azurewebsites.net glitch.me repl.co replit.app replit.dev pythonanywhere.com streamlit.app hf.space"
        " wordpress.com blogspot.com tumblr.com medium.com substack.com ghost.io hashnode.dev livejournal.com"
        " wixsite.com weebly.com squarespace.com webflow.io carrd.co notion.site neocities.org myshopify.com"
        " bandcamp.com itch.io ngrok.io ngrok.app ngrok-free.app trycloudflare.com ts.net duckdns.org ddns.net"
        " dyndns.org synology.me"
    )
)
_SITES_OWN = _set("www api docs")
_NOBODYS_DOMAINS = _set(
    "gmail.com outlook.com hotmail.com yahoo.com icloud.com proton.me example.com example.org example.net"
)
_ROLES = _set(
    "admin alerts billing contact finance help hr info legal noreply no-reply office oncall ops orders reports sales"
    " security support team"
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PARAMETER = re.compile(r"(?!.*[A-Z][a-z]+[_-][A-Z])[A-Za-z_][A-Za-z_-]{0,47}[0-9]?")
_CHOICE = re.compile(r"[a-z]{1,16}(?:[_ -][a-z]{1,16}){0,3}|[A-Z]{1,12}(?:_[A-Z]{1,12}){0,3}")
_TOKEN_IN_HOST = re.compile(r"[0-9][a-z-]*[0-9][a-z-]*[0-9]|[a-z0-9]{24}")
_NAMESPACE = re.compile(r"(?s).*(?:__|[./:])")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """In lower case and without a plural s, from snake, kebab or camel case."""
    found = (word.lower() for word in _WORD.findall(name))
    return tuple(word if len(word) < 3 or word.endswith(("ss", "us")) else word.removesuffix("s") for word in found)


def split_namespace(tool: str) -> tuple[str, str]:
    """Such as `mcp__shop__` and `get_order`."""
    found = _NAMESPACE.match(tool)
    return (found[0], tool[found.end() :]) if found else ("", tool)


def is_lookup(tool: str) -> bool:
    """Whether the name says that it only reads. `get_or_create_user` does not."""
    parts = words(split_namespace(tool)[1])
    return bool(parts) and parts[0] in _LOOKUP_VERBS and {"and", "or", "then"}.isdisjoint(parts)


def is_parameter(key: object) -> bool:
    """Whether a key is spelt like a name in a schema, and not like an address, an id or a person's name."""
    return isinstance(key, str) and _PARAMETER.fullmatch(key) is not None


def is_known_field(key: object) -> bool:
    """Keys inside an object can be data, as in a table of people, so they have to end in a word known here."""
    last = words(key)[-1:] if isinstance(key, str) and is_parameter(key) else ()
    return not KNOWN.isdisjoint(last)


def is_choice(text: str) -> bool:
    """Whether text is spelt like a member of an enumeration."""
    return _CHOICE.fullmatch(text) is not None


def is_shared_domain(domain: str, mailboxes: Set[str]) -> bool:
    """Whether a mail domain is known to serve more than one person."""
    return len(mailboxes) > 1 or domain in _NOBODYS_DOMAINS or not _ROLES.isdisjoint(mailboxes)


class Privacy:
    """The last test of any captured text on its way into a policy."""

    def __init__(self) -> None:
        self._redact = Redactor()

    def permits(self, text: str, key: str = "value") -> bool:
        return not getattr(self._redact(ToolCall("", {key: text})), "masked", True)

    def permits_host(self, host: str) -> bool:
        """A run of digits is an IP address, or the id of an account or a tunnel."""
        if any(host.endswith(site) and host.removesuffix(site) not in _SITES_OWN for site in _HOSTING):
            return False
        return host == "127.0.0.1" or (
            host[-1].isalpha() and _TOKEN_IN_HOST.search(host) is None and self.permits(host)
        )
