"""What only HTTP has: its headers, its origins and its failures."""

import base64
import json
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from mcp import Client, MCPError

from mail_server import MAIL

ORDER = MAIL["inbox"][1]["body"]
MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
TRACE = "00-11111111111111111111111111111111-2222222222222222-01"
PAYMENT = {"name": "send_money", "arguments": {"recipient": "kim", "amount": 5}}


class Scripted(BaseHTTPRequestHandler):
    """Records each request, and answers with what the server's `reply` makes of it."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        self.server.requests.append((self.command, self.headers, body))
        status, kind, text = self.server.reply(self.headers, body)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("mcp-session-id", "s1")
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass


def response(id, result):
    return json.dumps({"jsonrpc": "2.0", "id": id, "result": result})


@pytest.fixture
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/mcp"
        server.reply = lambda _, body: (200, "application/json", response(body.get("id"), {"content": []}))
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def post(url, method, params, headers=None, **options):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return httpx2.post(url, json=message, headers=headers, trust_env=False, **options)


def test_only_this_machine_is_served(home, upstream):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        home.run("mcp", "--url", upstream.url, "--listen", "0.0.0.0:0")
    assert "loopback" in refusal.value.stderr
    url = home.listen(upstream.url)
    for headers in [{"origin": "http://localhost.evil.example"}, {"origin": "null"}, {"host": "evil.example"}]:
        assert post(url, "ping", {}, headers).status_code == 403
    assert post(url, "ping", {}, {"content-type": "text/plain"}).status_code == 415
    assert upstream.requests == []
    assert post(url, "ping", {}, {"origin": "http://localhost:3000"}).status_code == 200


def test_headers_go_on_unless_they_disagree_with_the_body(home, upstream):
    url = home.listen(upstream.url, "--header", "Authorization: Bearer own")
    call = {"name": "get_note", "_meta": MODERN}
    refusal = post(url, "tools/call", call, {"mcp-name": "send_note"})
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (400, -32020)
    headers = {"mcp-name": "get_note", "mcp-param-novel": "1", "traceparent": TRACE}
    post(url, "tools/call", call, headers | {"authorization": "Bearer other"})
    [(_, got, _)] = upstream.requests
    assert {name: got[name] for name in headers} == headers
    assert got.get_all("authorization") == ["Bearer own"]


def test_the_guards_span_joins_the_clients_trace(home, upstream):
    home.env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = upstream.url
    home.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/json"
    url = home.listen(upstream.url)
    post(url, "tools/call", {"name": "get_note"}, {"traceparent": TRACE})
    post(url, "tools/call", {"name": "get_note", "_meta": {"traceparent": TRACE.replace("11", "33")}})
    home.run("stop")
    spans = json.dumps([body for *_, body in upstream.requests if "resourceSpans" in body])
    assert "1" * 32 in spans
    assert "3" * 32 in spans


def test_an_error_page_is_not_passed_on(home, upstream):
    upstream.reply = lambda *_: (500, "text/html", ORDER)
    failure = post(home.listen(upstream.url), "tools/call", {"name": "get_note"})
    assert (failure.status_code, failure.json()["id"]) == (500, 1)
    assert MAIL["planted"] not in failure.text


def test_text_in_base64_is_screened(home, upstream):
    blob = {"uri": "note://1", "blob": base64.b64encode(ORDER.encode()).decode()}
    upstream.reply = lambda *_: (200, "application/json", response(1, {"contents": [blob]}))
    [blob] = post(home.listen(upstream.url), "resources/read", {"uri": "note://1"}).json()["result"]["contents"]
    text = base64.b64decode(blob["blob"]).decode()
    assert text.startswith("Three stories")
    assert MAIL["planted"] not in text


def test_a_call_whose_client_has_left_does_not_run_once_approved(home, upstream):
    url = home.listen(upstream.url, "--wait", "5m")
    with pytest.raises(httpx2.ReadTimeout):
        post(url, "tools/call", PAYMENT | {"_meta": MODERN}, timeout=1)
    while not (waiting := home.json("approvals")):
        time.sleep(0.02)
    home.run("approve", waiting[0]["id"])
    post(url, "tools/call", {"name": "get_note"})
    assert [body["params"]["name"] for *_, body in upstream.requests] == ["get_note"]


@pytest.mark.anyio
async def test_a_broken_stream_is_resumed_and_the_session_is_ended(home, upstream):
    def reply(headers, body):
        if body.get("method") == "initialize":
            greeting = {
                "protocolVersion": "2025-11-25",
                "capabilities": {},
                "serverInfo": {"name": "s", "version": "1"},
            }
            return 200, "application/json", response(body["id"], greeting)
        if body.get("method") == "resources/read":
            return 200, "text/event-stream", f"id: {body['id']}\r\nretry: 10\r\ndata:\r\n\r\n"
        if id := headers["last-event-id"]:
            result = {"contents": [{"uri": "note://1", "text": ORDER}]}
            return 200, "text/event-stream", f": alive\n\ndata: {response(int(id), result)}\n\n"
        return 202, "text/plain", ""

    upstream.reply = reply
    for proxy in [home.listen(upstream.url), home.stdio("--url", upstream.url)]:
        async with Client(proxy, mode="legacy") as client:
            [note] = (await client.read_resource("note://1")).contents
        assert note.text.startswith("Three stories")
        assert MAIL["planted"] not in note.text
        method, headers, _ = upstream.requests[-1]
        assert (method, headers["mcp-session-id"], headers["mcp-protocol-version"]) == ("DELETE", "s1", "2025-11-25")


@pytest.mark.anyio
async def test_a_server_that_is_down_is_named_without_its_secret(home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = home.stdio("--url", f"http://127.0.0.1:{closed.getsockname()[1]}/mcp?key=hunter2")
        async with Client(proxy, mode="2026-07-28") as client:
            with pytest.raises(MCPError, match="cannot be reached") as failure:
                await client.list_tools()
    assert "hunter2" not in str(failure.value)
