"""A made-up secret of each kind. They are put together here, so that no scanner takes this file for a leak."""

from collections.abc import Collection

_NOISE = "Zq7Lw2Rk9Tb4Xn6Vd1Hs8Mc3Jf5Gp0Yt7Ue2Wa9Kb4"
_SAMPLES = {
    "private_key": "-----BEGIN " + f"PRIVATE KEY-----\n{_NOISE}",
    "aws_key": f"AKIA{_NOISE[:16].upper()}",
    "github_token": f"ghp_{_NOISE[:36]}",
    "gitlab_token": f"glpat-{_NOISE[:20]}",
    "slack_token": f"xoxb-1{_NOISE[:20]}",
    "stripe_key": f"sk_test_{_NOISE[:24]}",
    "anthropic_key": f"sk-ant-{_NOISE}",
    "openai_key": f"sk-{_NOISE}",
    "google_key": f"AIza{_NOISE[:35]}",
    "api_token": f"npm_{_NOISE[:36]}",
    "jwt": ".".join(("eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiJhbm4ifQ", _NOISE)),
    "authorization": f"Bearer {_NOISE}",
    "url_password": f"postgres://ann:{_NOISE[:12]}@localhost/db",
    "password": f"password={_NOISE[:12]}",
    "cookie": f"Cookie: session={_NOISE}",
    "credit_card": "4111 1111 1111 1111",
    "us_ssn": "219-09-9999",
    "iban": "DE89 3704 0044 0532 0130 00",
    "email": "ann@example.com",
    "phone": "+1 202 555 0143",
}


def samples_of_kinds(kinds: Collection[str]) -> list[str]:
    return [text for kind, text in _SAMPLES.items() if kind in kinds]
