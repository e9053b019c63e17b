"""Many calls at once to `strain/`, on either transport. Each is held to exactly one reply."""

import json
import os
import queue
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPResponse
from itertools import count
from typing import Any

from harness import PATIENCE, Json, expect, free_port, process_on
from wire import META, STATELESS, line

HANDSHAKE = "2025-11-25"
CAPABILITIES = {"elicitation": {}, "extensions": {META + "tasks": {}}}

_ids = count()


class Client:
    """One conversation in one revision. `send` gives a request's messages, of which the last is its reply."""

    def __init__(self, revision: str) -> None:
        self.revision = revision

    def send(self, request: Json, data: bytes | None = None) -> Iterator[Json]:
        """`data` is sent in place of the request's own text."""
        raise NotImplementedError

    def post(self, message: Json) -> None:
        """Sends a notification or a response."""
        raise NotImplementedError

    def cancel(self, request: Json) -> None:
        self.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request["id"]}})

    def open(self) -> None:
        if self.revision != STATELESS:
            self.result("initialize", protocolVersion=self.revision, capabilities=CAPABILITIES, clientInfo={"name": "strain", "version": "1"})

    def request(self, method: str, /, **params: Any) -> Json:
        name = f"r{next(_ids)}"
        meta = {META + "protocolVersion": self.revision, META + "clientCapabilities": CAPABILITIES} if self.revision == STATELESS else {}
        params["_meta"] = meta | {"progressToken": name} | params.get("_meta", {})
        return {"jsonrpc": "2.0", "id": name, "method": method, "params": params}

    def call(self, tool: str, /, **arguments: Any) -> Json:
        """Makes a tool call whose `text` is by default its id, so that questions and results show whose they are."""
        request = self.request("tools/call", name=tool, arguments=arguments)
        if tool in ("echo", "sleep", "block", "job", "nest") or tool.startswith("ask"):
            arguments.setdefault("text", request["id"])
        return request

    def reply(self, request: Json, data: bytes | None = None) -> Json:
        return reply_in(self.send(request, data))

    def result(self, method: str, /, **params: Any) -> Json:
        reply = self.reply(self.request(method, **params))
        assert "result" in reply, f"{method}: {reply}"
        return reply["result"]


def reply_in(messages: Iterator[Json]) -> Json:
    rest = list(messages)
    expect([index for index, message in enumerate(rest) if "method" not in message], [len(rest) - 1])
    return rest[-1]


def text_in(reply: Json) -> str:
    assert "content" in reply.get("result", {}), str(reply)[:300]
    return reply["result"]["content"][0]["text"]


class Pipes:
    """A server's standard streams, which clients of both eras share."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.waiting: dict[str, queue.SimpleQueue[Json | None]] = {}
        # Messages for a request that has had its reply, or for none.
        self.strays: list[Json] = []
        self.paused_until = 0.0
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def write(self, data: bytes) -> None:
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def _read(self) -> None:
        for message in map(json.loads, self.process.stdout):
            if (pause := self.paused_until - time.monotonic()) > 0:
                time.sleep(pause)
            if "method" in message:
                params = message["params"]
                owner = params.get("progressToken") or params.get("_meta", {}).get(META + "subscriptionId") or params.get("message")
                if owner is None:
                    continue
                inbox = self.waiting.get(owner)
            else:
                inbox = self.waiting.pop(message.get("id"), None)
            inbox.put(message) if inbox else self.strays.append(message)
        for inbox in list(self.waiting.values()):
            inbox.put(None)


class OverStdio(Client):
    def __init__(self, revision: str, pipes: Pipes) -> None:
        super().__init__(revision)
        self.pipes = pipes

    def send(self, request: Json, data: bytes | None = None) -> Iterator[Json]:
        inbox = self.pipes.waiting[request["id"]] = queue.SimpleQueue()
        self.pipes.write(data or line(request))

        def messages() -> Iterator[Json]:
            while message := inbox.get(timeout=PATIENCE):
                yield message
                if "method" not in message:
                    return
            raise AssertionError("the server closed its output")

        return messages()

    def post(self, message: Json) -> None:
        self.pipes.write(line(message))

    def cancel(self, request: Json) -> None:
        super().cancel(request)
        # Whatever comes for the request after this reply is a stray.
        self.result("prompts/list")
        self.pipes.waiting.pop(request["id"], None)


class OverHttp(Client):
    """Each request has a connection of its own."""

    def __init__(self, revision: str, port: int) -> None:
        super().__init__(revision)
        self.port = port
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
        self.last_event = ""
        self._responses: list[HTTPResponse] = []

    def fetch(self, verb: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> HTTPResponse:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(verb, "/mcp", body, self.headers | (headers or {}))
        response = connection.getresponse()
        # The response keeps the socket open until it is closed itself.
        if connection.sock:
            connection.sock.close()
        self._responses.append(response)
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response

    def messages(self, response: HTTPResponse) -> Iterator[Json]:
        for text in response:
            if text.startswith(b"id:"):
                self.last_event = text[3:].strip().decode()
            if (text := text.removeprefix(b"data:").strip()).startswith(b"{"):
                yield json.loads(text)

    def send(self, request: Json, data: bytes | None = None) -> Iterator[Json]:
        names = {"Mcp-Name": request["params"][key] for key in ("name", "uri", "taskId") if key in request["params"]}
        mirrored = {"Mcp-Method": request["method"]} | names if self.revision == STATELESS else {}
        return self.messages(self.fetch("POST", data or line(request), mirrored))

    def post(self, message: Json) -> None:
        expect(self.fetch("POST", line(message)).status, 202)

    def cancel(self, request: Json) -> None:
        self.disconnect() if self.revision == STATELESS else super().cancel(request)

    def disconnect(self) -> None:
        while self._responses:
            self._responses.pop().close()


class Served:
    """A running server, and a way to make clients of it."""

    def __init__(self, process: subprocess.Popen[bytes], port: int | None) -> None:
        self.process, self.port = process, port
        self.pipes = None if port else Pipes(process)

    def client(self, revision: str = STATELESS) -> OverStdio | OverHttp:
        client = OverStdio(revision, self.pipes) if self.pipes else OverHttp(revision, self.port)
        client.open()
        return client


@contextmanager
def served(command: list[str], transport: str, **limits: object) -> Iterator[Served]:
    """Runs a server with each of `limits` in its variable."""
    env = os.environ | {f"MCP_{name.upper()}": str(value) for name, value in limits.items()}
    options = {"env": env | {"RUST_BACKTRACE": "0"}, "stderr": subprocess.DEVNULL}
    if transport == "http":
        port = free_port()
        with process_on(port, *command, "serve", "--http", "127.0.0.1:{port}", **options) as process:
            yield Served(process, port)
        return
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    try:
        yield Served(process, None)
    finally:
        process.kill()
        process.wait()
