"""Each refusal of the gate, against a real server."""

import base64
import json
import re

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.results import write_run
from tests.support.web import TOKEN, WebClient, web_ui

BEARER = {"Authorization": f"Bearer {TOKEN}"}
FRIEND = "https://bench.example.org"
SOCKETS = [
    "/api/launch/ws",
    "/api/containers/one/logs-ws",
    "/api/containers/one/sdk-ws",
    "/api/pty/one",
    "/api/pty-debug/one",
    "/runs/one/screen",
]
TERMINALS = SOCKETS[3:]


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    write_run(results, "toy", "passed", run_id="one").joinpath("reference.patch").write_text("the fix\n")
    return results


@pytest.fixture(scope="module")
def tokenless(settings, one_run):
    with web_ui(settings, one_run, origins=(FRIEND,)) as web:
        yield web


@pytest.fixture(scope="module")
def guarded_server(settings, one_run):
    with web_ui(settings, one_run, token=TOKEN, origins=(FRIEND,)) as web:
        yield web


@pytest.fixture
def guarded(guarded_server):
    with WebClient(guarded_server.url) as web:
        yield web


@pytest.fixture(scope="module")
def hosted(settings, one_run):
    with web_ui(
        settings.with_values(SSEBENCH_WEBUI_HOSTED="yes", SSEBENCH_WEBUI_TERMINAL="1"), one_run
    ) as web:
        yield web


def handshake(web, path, **options):
    try:
        with web.socket(path, **options):
            return 101
    except InvalidStatus as refused:
        assert json.loads(refused.response.body)["error"]
        return refused.response.status_code


def offering(token):
    return ["ssebench", f"ssebench.token.{base64.urlsafe_b64encode(token.encode()).decode().rstrip('=')}"]


def operations(web, **headers):
    paths = web.get("/api/openapi.json", headers=headers).json()["paths"]
    return [(method, re.sub(r"{.*?}", "one", path)) for path in paths for method in paths[path]]


def sign_in(web, token=TOKEN, **form):
    return web.post("/sign-in", data={"token": token, **form}, headers={"Origin": web.url})


def test_every_operation_needs_the_token(guarded):
    listed = operations(guarded, **BEARER)
    assert len(listed) > 25
    for method, path in [*listed, ("get", "/api/openapi.json"), ("get", "/"), ("get", "/runs/one")]:
        response = guarded.request(method, path)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
    assert guarded.get("/api/containers/one", headers=BEARER).json()["status"] == "passed"


@pytest.mark.parametrize(
    "value", [f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", "Bearer", f"Basic {TOKEN}", TOKEN, b"Bearer \xe9"]
)
def test_a_wrong_token_is_refused(guarded, value):
    assert guarded.get("/api/health", headers={"Authorization": value}).status_code == 401


def test_the_token_does_not_count_in_a_url(guarded):
    assert guarded.get("/api/health", params={"token": TOKEN}).status_code == 401


def test_only_the_probe_static_files_and_signing_in_are_open(guarded):
    assert [guarded.get(path).status_code for path in ("/healthz", "/static/icon.svg", "/sign-in")] == [
        200
    ] * 3
    assert guarded.get("/static/%2e%2e/api/health").status_code == 401
    assert guarded.options("/api/health").status_code == 401


@pytest.mark.parametrize("path", SOCKETS)
def test_every_websocket_needs_the_token(guarded, path):
    assert handshake(guarded, path) == 401
    assert handshake(guarded, path, subprotocols=offering("another-made-up-token")) == 401
    assert handshake(guarded, path, subprotocols=["ssebench", "ssebench.token.a"]) == 401
    assert handshake(guarded, path, additional_headers=BEARER) == (409 if path in TERMINALS else 101)


def test_a_websocket_takes_the_token_as_a_subprotocol_and_does_not_repeat_it(guarded):
    with guarded.socket(SOCKETS[0], subprotocols=offering(TOKEN)[::-1]) as socket:
        assert socket.subprotocol == "ssebench"


@pytest.mark.parametrize(
    "host", ["bench.example.org", "localhost.example.org", "127.0.0.1.example.org:80", "0.0.0.0", "[::2]:1"]
)
def test_without_a_token_only_a_loopback_host_is_answered(tokenless, guarded, host):
    for path in ("/api/health", "/", "/static/icon.svg"):
        assert tokenless.get(path, headers={"Host": host}).status_code == 403
    assert guarded.get("/api/health", headers={"Host": host, **BEARER}).status_code == 200


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:3001", "127.0.0.1:1", "[::1]:3001"])
def test_loopback_hosts_are_answered(tokenless, host):
    assert tokenless.get("/api/health", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("path", SOCKETS)
def test_a_websocket_with_a_foreign_host_is_refused(tokenless, path):
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(bytes(16)).decode(),
    }
    response = tokenless.get(path, headers={"Host": "bench.example.org", **upgrade})
    assert response.status_code == 403 and "loopback" in response.text


@pytest.mark.parametrize(
    "origin",
    ["https://other.example.org", "null", "http://127.0.0.1:1", f"{FRIEND}:8443", f"{FRIEND}.example.org"],
)
def test_a_foreign_origin_is_refused_even_with_the_token(tokenless, guarded, origin):
    for web in (tokenless, guarded):
        for method, path in (
            ("GET", "/api/health"),
            ("POST", "/api/containers/one/stop"),
            ("POST", "/sign-in"),
        ):
            response = web.request(method, path, headers={"Origin": origin, **BEARER})
            assert response.status_code == 403 and "access-control-allow-origin" not in response.headers
        for path in SOCKETS:
            assert handshake(web, path, origin=origin, additional_headers=BEARER) == 403


def test_the_own_and_the_listed_origin_are_answered(guarded):
    for origin in (guarded.url, FRIEND):
        response = guarded.post("/api/containers/one/stop", headers={"Origin": origin, **BEARER})
        assert response.status_code == 200
        assert handshake(guarded, SOCKETS[0], origin=origin, additional_headers=BEARER) == 101
    assert response.headers["access-control-allow-origin"] == FRIEND
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = guarded.options("/api/launch", headers={"Origin": FRIEND, **asking})
    assert (
        preflight.status_code == 200 and preflight.headers["access-control-allow-headers"] == "authorization"
    )
    assert "access-control-allow-credentials" not in preflight.headers
    assert guarded.get("/api/health", headers={"Origin": FRIEND}).status_code == 401


def test_a_browser_signs_in_and_out(guarded):
    sent = guarded.get("/runs/one?tab=x", headers={"Accept": "text/html"})
    assert (sent.status_code, sent.headers["location"]) == (303, "/sign-in?next=%2Fruns%2Fone%3Ftab%3Dx")
    wrong = sign_in(guarded, "another-made-up-token")
    assert "failed=1" in wrong.headers["location"] and "set-cookie" not in wrong.headers

    right = sign_in(guarded, next="/runs/one?tab=x")
    cookie = right.headers["set-cookie"]
    assert right.headers["location"] == "/runs/one?tab=x"
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    session = {"Cookie": cookie.partition(";")[0]}
    assert guarded.get("/api/containers/one").status_code == 200
    assert handshake(guarded, SOCKETS[0], origin=guarded.url, additional_headers=session) == 101

    guarded.post("/sign-out")
    assert guarded.get("/api/containers/one", headers=session).status_code == 401


def test_a_cookie_changes_nothing_without_the_own_origin(guarded):
    session = {"Cookie": sign_in(guarded).headers["set-cookie"].partition(";")[0]}
    assert guarded.post("/api/containers/one/stop").status_code == 403
    assert handshake(guarded, SOCKETS[0], additional_headers=session) == 403
    assert guarded.post("/api/containers/one/stop", headers={"Origin": guarded.url}).status_code == 200


def test_a_session_expires(guarded, monkeypatch):
    monkeypatch.setattr("ssebench.web.credentials.SESSION_SECONDS", -1)
    assert "set-cookie" in sign_in(guarded).headers
    assert guarded.get("/api/health").status_code == 401


def test_a_cookie_given_over_tls_is_secure(guarded):
    headers = {"Host": "bench.example.org", "Origin": FRIEND}
    assert "Secure" in guarded.post("/sign-in", data={"token": TOKEN}, headers=headers).headers["set-cookie"]


@pytest.mark.parametrize(
    "target", ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org", "/a\r\nX: y"]
)
def test_signing_in_leads_to_no_other_site(guarded, target):
    assert sign_in(guarded, next=target).headers["location"] == "/"


def test_a_hosted_server_only_reads(hosted):
    writes = [(method, path) for method, path in operations(hosted) if method != "get"]
    assert len(writes) >= 8
    reads = [("get", "/api/launch/doctor"), ("get", "/api/containers/one/assistant")]
    for method, path in [*writes, *reads, ("put", "/"), ("patch", "/api/health")]:
        response = hosted.request(method, path)
        assert response.status_code == 403 and "read-only" in response.text, path
    assert [handshake(hosted, path) for path in SOCKETS] == [101, 101, 101, 403, 403, 403]
    assert hosted.json("/api/containers/one/reference/patch") == {"diff": "the fix\n"}
    health = hosted.json("/api/health")
    assert (health["hosted"], health["terminal"], health["assistant"]) == (True, False, False)


def test_one_can_sign_in_to_a_hosted_server(serve):
    web = serve(token=TOKEN, hosted=True)
    sign_in(web)
    assert web.json("/api/health")["hosted"]


def test_the_terminal_can_be_turned_off(serve, settings):
    web = serve(settings.with_values(SSEBENCH_WEBUI_TERMINAL="off"))
    assert [handshake(web, path) for path in TERMINALS] == [403, 403, 403]


@pytest.mark.parametrize(
    ("path", "limit"),
    [("/api/launch", 2**20), ("/sign-in", 2**14), ("/datasets", 2**25), ("/bundles/apply", 2**25)],
)
def test_a_body_over_its_limit_is_refused(tokenless, path, limit):
    assert tokenless.post(path, content=b"?" * limit).status_code in (303, 400, 415, 422)
    for content in (b"?" * (limit + 1), iter([b"?" * limit, b"?"])):
        response = tokenless.post(path, content=content)
        assert response.status_code == 413 and "limit" in response.text


def test_a_websocket_message_over_its_limit_ends_the_connection(tokenless):
    with tokenless.socket(SOCKETS[0]) as socket, pytest.raises(ConnectionClosed) as closed:
        socket.send(b"?" * (2**20 + 1))
        while True:
            socket.recv(120)
    assert closed.value.rcvd.code == 1009


@pytest.mark.parametrize("path", ["/", "/api/health", "/api/nothing", "/static/icon.svg", "/sign-in"])
def test_every_answer_forbids_inline_and_foreign_code(tokenless, guarded, path):
    for web in (tokenless, guarded):
        headers = web.get(path).headers
        policy = dict(part.split(None, 1) for part in headers["content-security-policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
        assert headers["x-content-type-options"] == "nosniff"
    assert tokenless.get("/api/containers/one").headers["cache-control"] == "no-store"
