"""The shapes of each kind of secret.

Every repeat is bounded or possessive, and a long run is either consumed or entered only at its start, so a search is
linear. They are for `re`, since they need look-behind, and each is compiled when a text first has one of its cues.

The checksums inside GitHub and npm tokens are not verified, so a mistyped token still counts. In text, a password of
several plain words is taken for prose.
"""

from collections.abc import Callable
from typing import NamedTuple

from gatekeeper_gates._secrets import checks


class Shape(NamedTuple):
    """The secret is the pattern's last group that matched, or all of the match."""

    kind: str
    cues: tuple[str, ...]
    """In lower case. A text with none of them is not searched. `#` stands for three digits in a row."""
    pattern: str
    accepts: Callable[[str], bool] = checks.is_filled_in
    key: str | None = None
    """If set, the shape is that of a value under a key that ends like this."""


SECRET_NAME = (
    # The first letters rule out most places at once.
    r"(?=[ABPRSabprs_][ACEOPRTUaceopru])"
    r"(?i:pass(?:word|wd|phrase)|secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|account|private)[_-]?key"
    r"|(?:access|auth|api|refresh|session|bot|bearer)[_-]?token|(?-i:_TOKEN|(?<!_TO)_PASS|(?<=[A-Z])_PWD))"
)
"""How the name of a password or a token ends."""

_NAME_CUES = ("pass", "secret", "key", "token", "pwd")
# An escape, as in JSON text or a URL, ends in a letter or a digit but divides words all the same.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_WORD_START = r"(?:(?<![A-Za-z])|(?=[A-Z])|(?<=\\[nrt]))"
_NUMBER_START = r"(?=\d)(?:(?<![\w.])(?<!\w-)|(?<=\\[nrt])|(?<=[a-z]\.))"
_NUMBER_END = r"(?!\w|[.-]\d|-[a-f]{2})"
_GETS = r"""\\?["']?\]?[ \t]{0,8}(?::=|=>|[:=])[ \t]{0,8}"""
_ASSIGNED = SECRET_NAME + _GETS
_BARE = r"""[^\s"'`\\,;&)}]++"""
_LINE_END = r"(?=[ \t]{0,8}(?:$|[\r\n]|\\[nr]| #))"
# A word of a command line, in quotes or not.
_OPERAND = r"""(?:\\?"([^"\\\n]{1,256}+)|'([^'\n]{1,256}+)|([^\s"'`\\;&|]++))"""
_CREDENTIAL = r"(?:[A-Za-z][\w-]{1,20}+ ++(?:[a-z]{1,8}+=\\?\"?(?=\w))?)?([\w.~+/:-]{8,}+=*+)(?![(\[])"
_WHOLE_HEADER = r"""(?i:token|bearer|api-?key|key|bot) ++([\w.~+/:-]{6,}+=*+)(?=\\?["']|$)"""
_COOKIES = r"""([\w.%-]{1,128}+=[^\r\n"'\\]{1,8192}+)"""


def _named(kind: str, cues: str, name: str, value: str, accepts: Callable[[str], bool] = bool) -> tuple[Shape, Shape]:
    """A value that only its name gives away: under a key, and after the name in text."""
    in_text = Shape(kind, tuple(cues.split()), rf"""{name}{_GETS}(?:\\?["'])?{value}""", accepts)
    return in_text, Shape(kind, (), rf"^\s*+{value}", accepts, key=name)


def _option(programs: str, option: str) -> Shape:
    """A password on the command line of one of `programs`, whose `option` means something else to others."""
    pattern = (
        rf"\b(?:{programs.replace(' ', '|')})[a-z-]{{0,8}}+(?: ++[^\s;&|]{{1,128}}+){{0,12}}? ++{option}{_OPERAND}"
    )
    return Shape("password", tuple(programs.split()), pattern, checks.is_option_password)


def _token(kind: str, cues: str, pattern: str, accepts: Callable[[str], bool] = checks.is_filled_in) -> Shape:
    return Shape(kind, tuple(cues.split()), f"{_START}(?:{pattern})", accepts)


def _ibans() -> str:
    by_length: dict[int, list[str]] = {}
    for country, length in checks.IBAN_LENGTHS.items():
        by_length.setdefault(length, []).append(country)
    forms = (rf"(?:{'|'.join(names)})\d\d(?: ?[A-Z0-9]){{{length - 4}}}" for length, names in by_length.items())
    return rf"(?=[A-Za-z]{{2}}\d\d){_START}(?i:{'|'.join(forms)})(?![A-Za-z0-9])"


_CREDENTIALS = (
    Shape(
        "private_key",
        ("private key",),
        # A key that was cut off has no last line.
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,.]++|\\++[nr/]|-(?!----))*+"
        r"(?:-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?",
        bool,
    ),
    _token("aws_key", "akia asia abia acca", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("github_token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\w{22,}+"),
    _token("gitlab_token", "glpat- glrt- gldt-", r"gl(?:pat|rt|dt)-[\w-]{20,}+"),
    _token("slack_token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}+"),
    _token("slack_token", "hooks.slack.com", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,}+)"),
    _token("stripe_key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}+"),
    _token("anthropic_key", "sk-ant-", r"sk-ant-[\w-]{20,}+"),
    _token("openai_key", "sk-", r"sk-(?!ant-)[\w-]{20,}+", checks.looks_random),
    _token("google_key", "aiza ya29. gocspx-", r"AIza[\w-]{35,}+|ya29\.[\w.-]{30,}+|GOCSPX-[\w-]{24,}+"),
    _token(
        "api_token",
        "npm_ pypi- hf_ gsk_ xai- sg. dop_v1_ shpat_ lsv2_ hvs.",
        r"(?:npm_|hf_|gsk_|xai-|dop_v1_|shpat_|lsv2_(?:pt|sk)_)[A-Za-z0-9]{30,}+\w*+|pypi-AgE[\w-]{50,}+"
        r"|SG\.[\w-]{22}\.[\w-]{43}|hvs\.[\w-]{24,}+",
        checks.looks_random,
    ),
    _token("jwt", "eyj", r"eyJ[\w-]*+(?:\.[\w-]++){0,4}", checks.is_jwt),
    Shape("authorization", ("bearer",), r"(?i:bearer) ++([\w.~+/-]{16,}+=*+)", checks.looks_random),
    Shape("authorization", ("basic",), r"(?i:basic) ++([A-Za-z0-9+/]{8,}+=*+)", checks.is_login),
    Shape("url_password", ("://",), r"""://[^\s/:@"']{0,128}+:([^\s/"'\\]{1,256})@(?=[\w\[])""", checks.is_literal),
    Shape("password", _NAME_CUES, rf"""{_ASSIGNED}\\?["']([^\s"'\\]++)\\?["']""", checks.is_password),
    Shape("password", _NAME_CUES, rf"{_ASSIGNED}({_BARE})", checks.is_bare_password),
    # A shell, a URL or a connection string has no blank around =. A keyword argument ends in a comma or a bracket.
    Shape("password", _NAME_CUES, rf"{SECRET_NAME}=(?!=)({_BARE})(?![,)]|\s{{1,80}}+\))", checks.is_word_password),
    Shape("password", _NAME_CUES, rf"{SECRET_NAME}(?<=[A-Z])=(?!=)({_BARE})(?![,)])", checks.is_environment_password),
    Shape("password", _NAME_CUES, rf"{SECRET_NAME}: ([^\W_][\w-]*+){_LINE_END}", checks.is_yaml_password),
    Shape(
        "password", ("pwd",), rf"(?:(?<=;)|(?<=; )|(?<![^\s\"']))(?i:pwd)=({_BARE})(?![,)])", checks.is_word_password
    ),
    Shape("password", (), r"^([^/\\]++)$", checks.is_password, key=r"^(?i:pwd)"),
    _option("mysql mariadb", "-p"),
    _option("mongo", "-p ++"),
    _option("redis-cli", "(?:-a|--pass) ++"),
    Shape("password", ("sshpass",), rf"\bsshpass(?: -[ve])? ++-p *+{_OPERAND}", checks.is_option_password),
    Shape(
        "password",
        ("login",),
        rf"\b(?:docker|podman|az|oc) login(?: ++[^\s;&|]{{1,128}}+){{0,8}}? ++-p ++{_OPERAND}",
        checks.is_option_password,
    ),
    *_named("authorization", "authorization", "(?i:authorization)", _CREDENTIAL, checks.is_credential),
    *_named("authorization", "authorization", "(?i:authorization)", _WHOLE_HEADER, checks.is_password),
    *_named("cookie", "cookie", "(?i:cookies?)", _COOKIES, checks.has_session_cookie),
    Shape("password", ("--",), rf"""--(?:{SECRET_NAME}|token) ["']?(?!-)([^\s"'`\\]++)""", checks.is_bare_password),
    Shape(
        "password", ("token",), r"""(?<![\w-])(?i:token)\\?["']? ?[:=] ?\\?["']?([\w+/=-]{20,}+)""", checks.looks_random
    ),
    Shape(
        "url_password", ("curl",), r"""(?<= )(?:-u|--user) ["']?[\w.@-]++:(?!\d++\s)([^\s"'\\]++)""", checks.is_literal
    ),
)

_PERSONAL = (
    Shape("credit_card", ("#",), rf"{_NUMBER_START}[2-6]\d{{13,18}}+{_NUMBER_END}", checks.is_card),
    Shape(
        "credit_card",
        ("#",),
        # Looking ahead lets a number that is no card overlap one that is.
        rf"{_NUMBER_START}(?=([2-6]\d{{3}}[ -](?:\d{{4}}[ -]\d{{4}}[ -]\d{{4}}|\d{{6}}[ -]\d{{4,5}})){_NUMBER_END})",
        checks.is_card,
    ),
    *_named(
        "credit_card", "cvv cvc", rf"{_WORD_START}(?i:cv[vc]2?(?:[_ -]?(?:code|number))?)", r"(\d{3,4})(?![\w.]\w|\w)"
    ),
    *_named(
        "us_ssn",
        "ssn social",
        rf"{_WORD_START}(?i:(?:ssn|social[_ -]?security)(?:[_ -]?(?:number|no))?)",
        r"((?!000)\d{3}[ .-]?\d\d[ .-]?\d{4})(?!\w)",
    ),
    Shape("iban", ("#",), _ibans(), checks.is_iban),
    Shape("us_ssn", ("#",), rf"{_NUMBER_START}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{_NUMBER_END}", bool),
    Shape(
        "email",
        ("@", "%40"),
        r"(?u:(?:(?<![\w.+\\-])|(?<=\\[nrt])|(?<=\\)(?![nrt]))(?:[\w.+-]++(?:'[\w.+-]++)?)(?:@|%40)"
        r"(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}+(?![\w(]))",
        checks.is_mailbox,
    ),
    Shape(
        "phone",
        ("+", "#"),
        r"(?=[+(\d])(?:(?<![\w.+/-])|(?<=\\[nrt]))"
        r"(?:\+[1-9](?:[ .-]?\(?\d\)?){9,14}|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4})" + _NUMBER_END,
        checks.is_phone,
    ),
)

# For redacting a capture, where masking a variable's name costs little and missing a password costs much.
EAGER_SHAPES = (
    Shape(
        "password",
        _NAME_CUES,
        rf"""(?:{_ASSIGNED}|\b(?i:pwd){_GETS}|--{SECRET_NAME} (?!-)){_OPERAND}""",
        checks.may_be_password,
    ),
    Shape("password", (), r"(?s)^.++", checks.may_be_password, key=SECRET_NAME),
    *_named("authorization", "authorization", "(?i:authorization)", _CREDENTIAL),
    *_named("cookie", "cookie", "(?i:cookies?)", _COOKIES),
    *_named("credit_card", "card", r"(?i:card[_ -]?(?:number|num|no))", r"(\d(?:[ .-]?\d){11,18})"),
)

SHAPES = _CREDENTIALS + _PERSONAL
GROUPS = {
    "credentials": tuple(dict.fromkeys(shape.kind for shape in _CREDENTIALS)),
    "personal": tuple(dict.fromkeys(shape.kind for shape in _PERSONAL)),
}
