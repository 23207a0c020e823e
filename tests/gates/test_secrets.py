import json
from base64 import urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper import GatekeeperError, ToolCall
from tests.helpers import actions, call, policy, verdicts

MASK = "█" * 8
NOISE = "q7Rw2Zk9Lm4Xv8Tb" * 6
AWS = "AKIA" + NOISE[:16].upper()
CARD = "4111" + "1" * 12
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{NOISE}\n{NOISE}==\n-----END RSA " + "PRIVATE KEY-----"
SAMPLES = [
    ("aws_key", "{}", AWS),
    ("private_key", "{}", PEM),
    ("github_token", "-{}", "ghp_" + NOISE[:36]),
    ("gitlab_token", "{}", "glpat-" + NOISE[:20]),
    ("slack_token", "{}", "xoxb-" + "1234567890-" + NOISE[:24]),
    ("stripe_key", "{}", "sk_live_" + NOISE[:24]),
    ("anthropic_key", "{}", "sk-ant-" + "api03-" + NOISE),
    ("openai_key", "line\\n{}", "sk-proj-" + NOISE[:48]),
    ("google_key", "?k%3D{}&a", "AIza" + NOISE[:35]),
    ("api_token", "{}", "npm_" + NOISE[:36]),
    ("jwt", "{}.", urlsafe_b64encode(b'{"alg":"HS256"}').decode() + f".{NOISE[:20]}.{NOISE[:43]}"),
    ("authorization", "Authorization: Bearer {}", NOISE[:32]),
    ("authorization", "Basic {}", urlsafe_b64encode(b"ann:letmein").decode()),
    ("url_password", "postgres://app:{}@db/x", "let@mein"),
    ("password", "AWS_SECRET_ACCESS_KEY={}", NOISE[:40]),
    ("password", "connect(password='{}')", "letmein"),
    ("password", "login --password {} -v", "$ecret99"),
    ("password", "token: {}", NOISE[:32]),
    ("url_password", "curl -u ann:{} -s", "letmein"),
    ("password", "DB_PASSWORD={}", "sunshine"),
    ("password", "password={}", "sunshine"),
    ("password", "password={}", "123456"),
    ("password", "DB_PASSWORD={}", "my_secret.pw"),
    ("authorization", "-H 'Authorization: Token {}'", "abcdefgh"),
    ("password", "password='{}'", "plum-otter"),
    ("password", "PGPASSWORD={} psql", "sunshine"),
    ("password", "db:\n  password: {}\n", "sunshine"),
    ("password", "Server=x;Pwd={};", "hunter2222"),
    ("password", "mysql -u root -p{} shop", "Summer2024"),
    ("password", "sshpass -p {} ssh a", "Summer2024"),
    ("password", "docker login -u ann -p '{}'", "Summer 2024"),
    ("authorization", '"Authorization": "Token {}"', NOISE[:12]),
    ("cookie", "curl -H 'Cookie: {}'", "theme=dark; session=" + NOISE[:8]),
    ("us_ssn", '"ssn": "{}"', "12345" + "6789"),
    ("credit_card", '"cvv": "{}"', "123"),
    ("credit_card", "{}", "\u00a0".join(["4111", *["1111"] * 3])),
    ("credit_card", "{}", "\u2011".join(["4111", *["1111"] * 3])),
    ("iban", "{}", "DE89 3704 0044 0532 0130 00".replace(" ", "\u202f")),
    ("credit_card", "card {}.", CARD),
    ("credit_card", "2024 {} 12/29", "4111 " + "1111 1111 1111"),
    ("credit_card", "{}", "3782-" + "822463-10005"),
    ("iban", "{} THEN", "DE89 3704 " + "0044 0532 0130 00"),
    ("iban", "{}", "GB82WEST" + "12345698765432"),
    ("us_ssn", "{}", "123-45-" + "6789"),
    ("email", "<{}>", "zoë.o'neil@example.com"),
    ("phone", "call {}.", "+44 20 7946 0958"),
    ("phone", "{}", "(212) 555-0142"),
]


def secrets(top=None, **settings):
    return policy({"type": "secrets", "kinds": ["credentials", "personal"], **settings}, **top or {})


BLOCKING, REDACTING = secrets(), secrets({"after_mutate": "recheck"}, action="redact")


@pytest.mark.parametrize(("kind", "around", "secret"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_each_kind_is_found_and_masked(kind, around, secret):
    sent = call(body=f"see {around.format(secret)} now")
    (blocked,), (redacted,) = verdicts(BLOCKING, sent), verdicts(REDACTING, sent)
    assert (blocked.action, blocked.provenance.rule) == ("block", f"secrets.{kind}")
    assert (redacted.action, redacted.arguments) == ("mutate", {"body": f"see {around.format(MASK)} now"})
    assert secret not in str(blocked.to_dict()) + str(redacted.to_dict())


@pytest.mark.parametrize(
    "text",
    [
        CARD[:-1] + "2",
        f"0.{CARD}",
        "DE88370400440532013000",
        "000-12-3456",
        "1766666666666 2026-03-01 10:20:30 +0100",
        "550e8400-e29b-41d4-a716-446655440000 " + "ab12" * 10,
        "task-management-and-scheduling-service sk-learn-is-a-library-for-models",
        "password = os.environ['DB_PASSWORD']; api_key: str; secret=settings.secret2",
        'API_KEY="${API_KEY}" password: "<your password>" ghp_' + "x" * 36,
        "postgres://user:password@localhost/db https://example.com:8080/a@b",
        "git@example.com:a/b.git icon@2x.png lodash@4.17.21",
        "connect(user=user, password=entered, token=token)\nlogin(password=given)\nif password==stored: x",
        "password: SecretStr\nsecret: boolean\npassword = entered\nPWD=/home/ann",
        "mysql -p shop; mkdir -pv a; ssh -p 2222 a; docker run --name mysql -p3306:3306 a",
        "Authorization: required. Authorization: Bearer $TOKEN Cookie: theme=dark",
        "a basic understanding of bearer authentication-schemes",
    ],
)
def test_look_alikes_pass(text):
    assert actions(BLOCKING, call(body=text)) == ["allow"]


def test_keys_numbers_and_json_text_are_searched():
    escaped = json.dumps([AWS]).replace("A", "\\u0041")
    (verdict,) = verdicts(REDACTING, call(a={AWS: 1}, b=int(CARD), c=escaped, password="let me in", d=1))
    assert verdict.arguments == {"a": {MASK: 1}, "b": MASK, "c": f'["{MASK}"]', "password": MASK, "d": 1}
    assert AWS not in str(verdict.to_dict())


@given(st.lists(st.sampled_from([*(sample[2] for sample in SAMPLES), *' "@=:-', "password=", "://"]), max_size=6))
def test_redacting_twice_changes_nothing_more(parts):
    (verdict,) = verdicts(REDACTING, call(body="".join(parts)))
    assert verdict.action != "block"
    assert actions(BLOCKING, ToolCall("t", verdict.arguments)) == ["allow"]


def test_kinds_and_arg_narrow_the_search():
    assert actions(policy({"type": "secrets"}), call(to="ann@example.com"), call(a=CARD)) == ["allow", "block"]
    narrow = secrets(kinds=["aws_key"], arg="a")
    assert actions(narrow, call(a=CARD, b=AWS), call(a=[AWS])) == ["allow", "block"]
    with pytest.raises(GatekeeperError, match="credit_card"):
        secrets(kinds=["creditcard"])


def test_behind_a_mask_only_a_block_is_sure():
    clean, leaking = (ToolCall("t", {"a": MASK, "b": text}, masked=("a",)) for text in ("hello", AWS))
    assert actions(BLOCKING, clean, leaking, ToolCall("t")) == ["unknown", "block", "unknown"]
    assert actions(REDACTING, leaking) == ["unknown"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("Authorization", "Token " + NOISE[:12]),
        ("Cookie", "session=" + NOISE[:8]),
        ("customerSSN", 123456789),
        ("cvv", "123"),
        ("card_cvc", 1234),
        ("Pwd", "sunshine"),
        ("DB_PASSWORD", "sunshine"),
    ],
)
def test_a_key_gives_its_value_away(key, value):
    sent = [call(a={key: value}), call(a=[{"name": key, "value": value}]), call(a={"other": value})]
    assert actions(BLOCKING, *sent) == ["block", "block", "allow"]
