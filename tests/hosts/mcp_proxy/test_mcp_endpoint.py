"""`--url` and `--header`: where a secret goes, and where it does not."""

import ssl
import subprocess
import sys

import pytest

from gatekeeper._hosts.mcp.remote.endpoint import parse_endpoint
from gatekeeper._hosts.mcp.remote.mirrors import mirrored_headers
from gatekeeper._model.errors import GatekeeperError
from tests.hosts.mcp_proxy.http_server import MockServer, error
from tests.hosts.mcp_proxy.proxying import Piped, request, tool_call

SECRET = "s3cr3t"
URL = ["--url", f"http://127.0.0.1/mcp?key={SECRET}"]
AUTH = ["--header", "Authorization=SHOP_AUTH"]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("SHOP_AUTH", f"Bearer {SECRET}\n")
    monkeypatch.setenv("SHOP_EMPTY", "")
    monkeypatch.setenv("SHOP_LINES", f"{SECRET}\nX-Other: 1")
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "no server is given"),
        ([*URL, "--", "server"], "not both"),
        ([*AUTH, "--", "server"], "--header needs --url"),
        (["--url", f"127.0.0.1/mcp?key={SECRET}"], "not an http"),
        (["--url", f"http://127.0.0.1:{SECRET}/mcp"], "not an http"),
        (["--url", f"http://ann:{SECRET}@127.0.0.1/mcp"], "holds credentials"),
        ([*URL, "--header", f"Authorization: Bearer {SECRET}"], "Authorization=MCP_AUTH"),
        ([*URL, "--header", f"Authorization: Basic {SECRET}=="], "NAME=VARIABLE"),
        ([*URL, "--header", "Authorization:", "Bearer", SECRET], "NAME=VARIABLE"),
        ([*URL, "--header", f"Authorization=Bearer {SECRET}"], "NAME=VARIABLE"),
        ([*URL, "--header", f"X-Key={SECRET}"], "is not set"),
        ([*URL, "--header", "X-Key=SHOP_UNSET"], "SHOP_UNSET is not set"),
        ([*URL, "--header", "X-Key=SHOP_EMPTY"], "SHOP_EMPTY is empty"),
        ([*URL, "--header", "X-Key=SHOP_LINES"], "not one line"),
        ([*URL, "--header", "Mcp-Name=SHOP_AUTH"], "sets itself"),
        ([*URL, *AUTH, *AUTH], "twice"),
        ([*URL, "--cwd", "no-such-folder"], "not a folder"),
    ],
)
def test_a_bad_set_up_is_one_message_with_no_secret(cli, tmp_path, flags, said):
    ran = cli("mcp", "--policy", Piped(tmp_path).policy, *flags)
    assert (ran.code, ran.out) == (2, "") and ran.err.count(said) == 1 and SECRET not in ran.err


def test_headers_need_tls_or_loopback():
    for url in ("https://shop.invalid", "http://localhost:1", "http://[::1]", "http://127.0.0.2"):
        endpoint = parse_endpoint(url, AUTH[1:])
        assert endpoint.headers == {"authorization": f"Bearer {SECRET}"} and SECRET not in repr(endpoint)
    assert parse_endpoint("http://shop.invalid", []).headers == {}
    with pytest.raises(GatekeeperError, match="plain http"):
        parse_endpoint("http://localhost.shop.invalid", AUTH[1:])


def test_proxy_variables_apply_only_away_from_loopback(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"gopher://ann:{SECRET}@127.0.0.1")
    assert not parse_endpoint("http://localhost", []).client().trust_env
    with pytest.raises(GatekeeperError, match="cannot use the proxy") as raised:
        parse_endpoint("https://shop.invalid", []).client()
    assert SECRET not in str(raised.value)


def test_secrets_reach_the_server_and_nothing_else(tmp_path):
    with MockServer() as server, MockServer() as other, Piped(tmp_path) as proxy:
        proxy.start(*AUTH, "--cwd", "/only/on/the/server", server=f"{server.url}?key={SECRET}")
        server.on_any = lambda http: http.json(error(http.id, http.headers["authorization"]), 401)
        denied = proxy.ask(tool_call(1))
        server.on_any = lambda http: http.reply(307, location=f"{other.url}?key={SECRET}")
        moved = proxy.ask(request(2, "ping"))
        err = proxy.finish()[2]
    assert {(each.path, each.headers["authorization"]) for each in server.seen} == {
        (f"/mcp?key={SECRET}", f"Bearer {SECRET}")
    }
    assert "401" in str(denied) and "another origin" in str(moved) and other.seen == []
    assert SECRET not in f"{denied}{moved}{err}{proxy.record.read_text()}"
    assert proxy.records("call")[0]["cwd"] == "/only/on/the/server"


def test_a_redirect_within_the_origin_is_followed_and_kept(tmp_path):
    with MockServer() as server, Piped(tmp_path).start(server=server.url) as proxy:
        server.on_any = lambda http: http.reply(307, location="/mcp/") if http.path == "/mcp" else server.behave(http)
        assert "result" in proxy.ask(request(1, "ping")) and "result" in proxy.ask(tool_call(2))
    assert [(each.id, each.path) for each in server.seen] == [(1, "/mcp"), (1, "/mcp/"), (2, "/mcp/")]


def test_the_certificate_is_checked(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=shop -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with MockServer(tls) as server:
        with Piped(tmp_path).start(server=server.url) as proxy:
            assert "certificate cannot be verified" in proxy.ask(tool_call(1))["error"]["message"]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with Piped(tmp_path).start(server=server.url) as proxy:
            assert "result" in proxy.ask(tool_call(2))
    assert [each.id for each in server.seen] == [2]


def test_only_marked_values_that_a_header_can_hold_are_mirrored():
    marks = {"n": "N", "on": "On", "none": "None", "list": "List", "absent": "Absent", "bad": "a b"}
    properties = {key: {"x-mcp-header": name} for key, name in marks.items()}
    schema = {"properties": properties | {"to": {"properties": {"city": {"x-mcp-header": "City"}}}}}
    arguments = {"n": 5.0, "on": False, "none": None, "list": [1], "bad": "x", "to": {"city": "Köln"}}
    assert mirrored_headers(tool_call(1, "pay", arguments), "2026-07-28", {"pay": schema}.get) == {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "pay",
        "mcp-param-n": "5",
        "mcp-param-on": "false",
        "mcp-param-city": "=?base64?S8O2bG4=?=",
    }


def test_a_stdio_server_needs_no_http_library(tmp_path):
    command = [sys.executable, "-X", "importtime", *Piped(tmp_path).arguments("raw_server.py")]
    imported = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    assert "mcp.child" in imported and "httpx" not in imported
