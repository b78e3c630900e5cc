"""Who is served, and who is refused."""

import logging
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

import httpx
import pytest
from opentelemetry import trace
from pydantic import ValidationError

from monitor.errors import ConfigError
from monitor.logs import configure_logs
from monitor.web.access import MAX_BODY_BYTES, WRITE_TOKEN_VARIABLE, Right, Tokens
from monitor.web.config import WebConfig
from tests.support.running import wait_until


def bearer(right):
    return {"Authorization": f"Bearer {right * 8}"}


def first_line_of_reply(url, request):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60) as connection:
        connection.sendall(request.encode())
        return connection.makefile().readline()


def test_settings_that_would_publish_the_page_are_refused(tokens, monkeypatch):
    with pytest.raises(ConfigError, match=r"other machines could read.*read_token_file"):
        Tokens.of(WebConfig(host="0.0.0.0"))
    assert Tokens.of(WebConfig(host="0.0.0.0", **tokens)).right_of("") is Right.NONE
    for token, cause in (("short", "at least 20 characters"), ("read" * 8, "the same")):
        monkeypatch.setenv(WRITE_TOKEN_VARIABLE, token)
        with pytest.raises(ConfigError, match=cause) as raised:
            Tokens.of(WebConfig(read_token_file=tokens["read_token_file"]))
        assert token not in str(raised.value)
    for keys in ({"host": "forest.example"}, {"tile_url": "https://a; script-src */{z}/{x}/{y}"}):
        with pytest.raises(ValidationError, match="write"):
            WebConfig(**keys)


def test_every_route_needs_a_token_and_only_one_may_write(serve, tokens, clearing):
    served = serve(**tokens)
    routes = served.api.get("openapi.json").json()["paths"]
    assert len(routes) == 12
    for path, methods in routes.items():
        for method in methods:
            for headers in ({}, bearer("wrong")):
                url = served.url + path[1:] + f"?token={'write' * 8}"
                assert served.api.request(method, url, headers=headers).status_code == 401, path

    served.api.headers.update(bearer("read"))
    assert served.give(clearing, "standing").status_code == 403
    assert not served.verdicts(clearing)
    served.api.headers.update(bearer("write"))
    assert served.give(clearing, "confirmed", reporter="a name", note="a note").status_code == 202
    for right, shown in (("write", True), ("read", False)):
        text = served.api.get(f"incidents/{clearing}", headers=bearer(right)).text
        assert ("a name" in text, "a note" in text) == (shown, shown)
    through_a_proxy = {"Host": "forest.example", "X-Forwarded-For": "192.0.2.1"}
    assert served.api.get("incidents", headers=through_a_proxy).status_code == 200


def test_with_no_token_other_sites_and_proxies_are_refused(served, clearing):
    version = served.api.get(f"incidents/{clearing}").json()["version"]
    verdict = {"version": version, "outcome": "standing"}
    for headers in (
        {"Host": "forest.example"},
        {"Host": "127.0.0.1.forest.example"},
        {"Origin": "https://forest.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Referer": "https://forest.example/"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
    ):
        assert served.api.get("incidents", headers=headers).status_code == 403, headers
        refusal = served.api.post(f"incidents/{clearing}/verdicts", json=verdict, headers=headers)
        assert "token" in refusal.json()["detail"]
    assert not served.verdicts(clearing)
    assert " 403 " in first_line_of_reply(served.url, "GET /api/site HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert served.api.get("incidents", headers=tunnel).status_code == 200
    page = served.api.get(served.url, headers={"Sec-Fetch-Site": "cross-site"}).raise_for_status()
    policy = page.headers["Content-Security-Policy"]
    assert ("frame-ancestors 'none'" in policy, "unsafe" in policy, "http" in policy) == (True, False, False)
    assert [served.api.get(served.url + path).status_code for path in ("docs", "static/app.py")] == [404, 404]


def test_oversized_requests_are_refused_without_being_read(served, clearing):
    start = f"POST /api/incidents/{clearing}/verdicts HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    assert " 413 " in first_line_of_reply(served.url, f"{start}Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n")
    assert " 411 " in first_line_of_reply(served.url, f"{start}Transfer-Encoding: chunked\r\n\r\n")
    assert "4,096 bytes" in served.api.get("incidents", params={"driver": "x" * 5000}).json()["detail"]
    assert served.api.get("incidents", headers={"Cookie": "x" * 17_000}).status_code == 431


def test_a_busy_port_is_named_with_the_cure(serve, served):
    port = urlsplit(served.url).port
    with pytest.raises(ConfigError, match=rf"127.0.0.1:{port} \(Address already in use\).*web.port"):
        serve(port=port)


def test_it_serves_tls_and_names_a_faulty_certificate(serve, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    url = serve(tls_cert_file=cert, tls_key_file=key).url
    assert (
        httpx.get(f"{url}api/site", verify=ssl.create_default_context(cafile=cert)).json()["title"]
        == "Forest"
    )
    with pytest.raises(ConfigError, match=r"key.pem.*as PEM"):
        serve(tls_cert_file=key)


def test_no_place_or_token_is_logged_or_traced_even_on_a_fault(serve, tokens, monkeypatch, capsys):
    def fail(_, filters, side_deg):
        raise RuntimeError(f"self-intersection at {filters.bounds_deg}")

    traced, said = [], []
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: traced.append(1))
    monkeypatch.setattr("monitor.store.listing.Listing.clusters", fail)
    configure_logs(logging.INFO)
    reply = serve(**tokens).api.get("map/incidents?bbox=-63.4321,-10,-62,-9", headers=bearer("read"))
    assert (reply.status_code, "63.4321" in reply.text, traced) == (500, False, [])
    wait_until(lambda: said.append(capsys.readouterr().err) or "RuntimeError" in "".join(said))
    assert "63.4321" not in "".join(said)
    assert "read" * 8 not in "".join(said)
