"""A small gateway that can be controlled in every style that a profile can express. Standard library only."""

import argparse
import json
import os
import signal
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--upstream")
parser.add_argument("--config", type=Path)
parser.add_argument("--rpc", action="store_true")
options = parser.parse_args()

routes_at = time.monotonic() + float(os.environ.get("ROUTES_AFTER", "0"))
saved = {}
current = {"url": options.upstream, "key": os.environ.get("UPSTREAM_KEY")}


def read_config(*_):
    config = json.loads(options.config.read_text(encoding="utf-8"))
    options.port = config["port"]
    current.update(url=config["upstream"], key=config["key"])
    print("config read", flush=True)


def administer(action, body):
    match action:
        case "providers":
            saved[number := len(saved) + 1] = body
            return {"id": number}
        case "current":
            current.update(saved[body["id"]])
        case "official":
            current.update(url=options.upstream, key=os.environ["UPSTREAM_KEY"])
        case _:
            current.update(body)
    return {}


def passed_on(headers):
    own = ("host", "connection", "content-length", "transfer-encoding", "authorization", "chatgpt-account-id")
    return {name: value for name, value in headers.items() if name.lower() not in own}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if os.environ.get("CRASH_ON_GET"):
            os._exit(1)
        self.answer(501 if time.monotonic() > routes_at else 404, b"no models")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if time.monotonic() < routes_at:
            self.answer(404, b"no routes yet")
        elif self.path == "/echo":
            self.answer(200, json.dumps({"body": body.decode(), "headers": dict(self.headers)}).encode())
        elif self.path.startswith("/admin/"):
            self.answer(200, json.dumps(administer(self.path.split("/")[2], json.loads(body))).encode())
        elif self.path.startswith("/v1/"):
            self.forward(body)
        else:
            self.answer(404, b"no such route")

    def forward(self, body):
        headers = passed_on(self.headers) | {"Authorization": f"Bearer {current['key']}"}
        request = urllib.request.Request(current["url"] + self.path.removeprefix("/v1"), body, headers)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        self.answer(answer.status, answer.read(), passed_on(answer.headers))

    def answer(self, status, body, headers=None):
        self.send_response_only(status)
        for name, value in (headers or {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.send_header("Set-Cookie", "session=1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def call(method, arguments):
    match method:
        case "getState":
            return {"providers": list(saved)}
        case "saveProvider":
            saved[arguments[0]["id"]] = arguments[0]
        case "switchProvider":
            current.update(saved[arguments[0]])
        case "listen":
            server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            return {"localBaseUrl": f"http://127.0.0.1:{server.server_port}"}
        case _:
            raise KeyError(method)
    return None


def serve_rpc():
    store = Path.home() / "providers.json"
    saved.update(json.loads(store.read_text()) if store.exists() else {})
    for request in map(json.loads, sys.stdin):
        print(f"handling {request['method']}")
        try:
            reply = {"ok": True, "result": call(request["method"], request.get("args"))}
        except KeyError as unknown:
            reply = {"ok": False, "error": f"unknown {unknown}"}
        store.write_text(json.dumps(saved))
        print(json.dumps({"requestId": request["requestId"], **reply}), flush=True)


if options.config:
    read_config()
    signal.signal(signal.SIGHUP, read_config)
if options.rpc:
    serve_rpc()
else:
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        print(f"listening on {server.server_port}", flush=True)
        server.serve_forever()
