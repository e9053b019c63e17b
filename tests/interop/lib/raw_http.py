"""Callers of `overload/` on raw loopback sockets, so that one process can hold thousands of them."""

import json
import multiprocessing
import os
import resource
import select
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from typing import Any

from calls import CAPABILITIES, HANDSHAKE
from harness import Json, example, expect, free_port, process_on
from wire import META, STATELESS

TIMEOUT_SECONDS = 30
MEMORY_CAP_BYTES = 2_000_000_000
MIB = 1024 * 1024
RESULT_PATTERN = b'"result":'
HEALTH_REQUEST = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
# Longer than any check runs.
FOREVER_MS = 3_600_000


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    # Closes every socket that was opened to this server.
    sockets: ExitStack

    def connect(self) -> socket.socket:
        return self.sockets.enter_context(socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECONDS))


ServerFactory = Callable[[], AbstractContextManager[Server]]


def find_binary() -> str:
    """The binary in $OVERLOAD, or else the debug build."""
    return os.environ.get("OVERLOAD") or example("interop-overload")


@contextmanager
def start_server(*flags: str, command: list[str] | None = None, stderr: int = subprocess.DEVNULL) -> Iterator[Server]:
    """Runs `command`, by default the binary alone, under `prlimit --data`."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    port = free_port()
    # 1,024 is the usual soft limit on file descriptors, which the server has to raise.
    limits = ["prlimit", f"--data={MEMORY_CAP_BYTES}", "--nofile=1024:"]
    arguments = [*limits, *(command or [find_binary()]), "serve", "--http", "{port}", *flags]
    with ExitStack() as sockets, process_on(port, *arguments, stderr=stderr) as process:
        yield Server(process, port, sockets)


def read_response(connection: socket.socket) -> HTTPResponse:
    response = HTTPResponse(connection)
    response.begin()
    return response


def read_message(response: HTTPResponse) -> Json:
    """The body of a JSON response, or the next message of an event stream."""
    expect(response.status, 200)
    if response.headers["Content-Type"] == "application/json":
        return json.load(response)
    # Keep-alive comments restart the socket's timeout.
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (line := response.readline()).startswith(b"data: {"):
        assert line, "the stream ended with no message"
        assert time.monotonic() < deadline, "timed out waiting for a message"
    return json.loads(line.removeprefix(b"data: "))


def read_result(connection: socket.socket) -> Json:
    with read_response(connection) as response:
        message = read_message(response)
    assert "result" in message and not message["result"].get("isError"), str(message)[:300]
    return message["result"]


def count_responses(connections: list[socket.socket], pattern: bytes = b"") -> int:
    """Counts the connections that are readable, with `pattern` in the first kilobyte. Consumes nothing."""
    poller = select.poll()
    by_descriptor = {connection.fileno(): connection for connection in connections}
    for descriptor in by_descriptor:
        poller.register(descriptor, select.POLLIN)
    readable = [by_descriptor[descriptor] for descriptor, _ in poller.poll(0)]
    if not pattern:
        return len(readable)
    return sum(pattern in connection.recv(1024, socket.MSG_PEEK) for connection in readable)


def wait_until(description: str, condition: Callable[[], bool], timeout_seconds: float = TIMEOUT_SECONDS) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {description}"
        time.sleep(0.05)


@dataclass
class Caller:
    """Sends `subject` as its bearer token. Each request opens a connection unless one is passed."""

    server: Server
    subject: str | None

    def encode_head(self, content_length: int, headers: dict[str, str]) -> bytes:
        fields = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": str(content_length)}
        if self.subject:
            fields["Authorization"] = f"Bearer {self.subject}"
        lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in (fields | headers).items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def encode(self, method: str, params: Json, headers: dict[str, str]) -> bytes:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        return self.encode_head(len(body), headers) + body

    def encode_stateless(self, method: str, **params: Any) -> bytes:
        meta = {META + "protocolVersion": STATELESS, META + "clientCapabilities": CAPABILITIES, "progressToken": 1}
        headers = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method}
        if name := params.get("name") or params.get("taskId"):
            headers["Mcp-Name"] = name
        return self.encode(method, params | {"_meta": meta}, headers)

    def send(self, request: bytes, connection: socket.socket | None = None) -> socket.socket:
        connection = connection or self.server.connect()
        connection.sendall(request)
        return connection

    def start_call(self, tool: str, connection: socket.socket | None = None, **arguments: Any) -> socket.socket:
        return self.send(self.encode_stateless("tools/call", name=tool, arguments=arguments), connection)

    def call_tool(self, tool: str, connection: socket.socket | None = None, **arguments: Any) -> Json:
        return read_result(self.start_call(tool, connection, **arguments))

    def assert_is_served(self, text: str = "abc") -> None:
        expect(self.call_tool("count_bytes", text=text)["content"][0]["text"], str(len(text)))

    def start_task(self, duration_ms: int, connection: socket.socket | None = None) -> str:
        return self.call_tool("sleep_in_task", connection, ms=duration_ms)["taskId"]

    def get_task_status(self, task_id: str) -> str:
        return read_result(self.send(self.encode_stateless("tasks/get", taskId=task_id)))["status"]

    def wait_for_task(self, task_id: str) -> None:
        wait_until("the task completes", lambda: self.get_task_status(task_id) == "completed")

    def open_session(self, connection: socket.socket) -> str:
        """Sends `initialize` and one request in the new session, and returns the session's id."""
        params = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "overload", "version": "1"}}
        response = read_response(self.send(self.encode("initialize", params, {}), connection))
        read_message(response)
        session_id = response.headers["Mcp-Session-Id"]
        self.ping_session(session_id, connection)
        return session_id

    def ping_session(self, session_id: str, connection: socket.socket) -> None:
        read_result(self.send(self.encode("ping", {}, {"Mcp-Session-Id": session_id}), connection))

    def subscribe(self, uri: str) -> HTTPResponse:
        request = self.encode_stateless("subscriptions/listen", notifications={"resourceSubscriptions": [uri]})
        stream = self.server.sockets.enter_context(read_response(self.send(request)))
        expect(read_message(stream).get("method"), "notifications/subscriptions/acknowledged")
        return stream


def run_scenario(create_server: ServerFactory, name: str, scenario: Callable[[Server], str]) -> bool:
    """Prints the outcome, and returns whether the scenario passed."""
    with create_server() as server:
        start = time.monotonic()
        try:
            outcome, has_passed = scenario(server), True
        except (AssertionError, HTTPException, OSError) as error:
            outcome, has_passed = f"FAILED with {error!r}; the server's exit code is {server.process.poll()}", False
        print(f"{name}: {outcome} ({time.monotonic() - start:.1f} s)", flush=True)
    return has_passed


def run_scenarios(
    scenarios: dict[str, Callable[[Server], str]],
    names: list[str],
    create_server: ServerFactory = start_server,
    process_count: int = 1,
) -> None:
    """Runs the scenarios in `names`, or all, each on a new server. Exits with 1 if any fails."""
    # Built before the fork, so that cargo runs once.
    find_binary()
    runs = [(create_server, name, scenarios[name]) for name in names or scenarios]
    with multiprocessing.get_context("fork").Pool(process_count) as pool:
        raise SystemExit(not all(pool.starmap(run_scenario, runs, chunksize=1)))
