"""A client of `replica/` for either era, that turns each way of failing into a `Failed`."""

import itertools
import json
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from harness import PATIENCE, Json
from replicas import eventually

YES = {"action": "accept", "content": {"confirm": True}}
CAPABILITIES = {"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
INFO = {"name": "interop", "version": "1"}
META = {"protocolVersion": "2026-07-28", "clientCapabilities": CAPABILITIES, "clientInfo": INFO}

_ids = itertools.count()


class Failed(Exception):
    """An error that a client can act on. A timeout is none."""

    def __init__(self, kind: str, detail: object) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def _result(reply: Json) -> Json:
    if "error" in reply or reply["result"].get("isError"):
        raise Failed("an error from the server", reply)
    return reply["result"]


def text(result: Json) -> str:
    return result["content"][0]["text"]


class Caller:
    def __init__(self, port: int, like: "Caller | None" = None) -> None:
        self.port = port
        self.session: dict[str, str] = dict(like.session) if like else {}
        self.last_event = ""

    def exchange(self, message: Json | None, headers: dict[str, str]) -> Iterator[Json]:
        """Posts `message`, or with none does a GET, and gives each message that comes back."""
        plain = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        body = message and json.dumps({"jsonrpc": "2.0", **message}).encode()
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            try:
                connection.request("POST" if body else "GET", "/mcp", body, plain | self.session | headers)
                response = connection.getresponse()
                if response.status in (502, 503):
                    raise Failed(str(response.status), response.read())
                assert response.status != 404, f"404: {response.read()!r}"
                if name := response.headers["Mcp-Session-Id"]:
                    self.session = {"Mcp-Session-Id": name}
                for line in response:
                    if line.startswith(b"id: "):
                        self.last_event = line[4:].decode().strip()
                    elif line.startswith((b"{", b"data: {")):
                        yield json.loads(line.removeprefix(b"data: "))
            except (ConnectionError, HTTPException) as error:
                raise Failed("a closed connection", error) from error

    def start(self, method: str, /, **params: Any) -> Iterator[Json]:
        headers = {}
        if not self.session and method != "initialize":
            params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in META.items()}
            headers = {"MCP-Protocol-Version": META["protocolVersion"], "Mcp-Method": method}
            headers["Mcp-Name"] = params.get("name") or params["taskId"]
        return self.exchange({"id": next(_ids), "method": method, "params": params}, headers)

    def finish(self, messages: Iterator[Json]) -> Json:
        """The result at the end of `messages`. Each question on the way gets a yes."""
        for message in messages:
            if "method" not in message:
                return _result(message)
            if "id" in message:
                eventually("the answer is taken", lambda: self._answer(message["id"]))
        raise Failed("a closed connection", "no reply")

    def _answer(self, question: object) -> bool:
        try:
            return not [*self.exchange({"id": question, "result": YES}, {})]
        except Failed:
            return False

    def request(self, method: str, /, **params: Any) -> Json:
        return self.finish(self.start(method, **params))

    def open(self) -> "Caller":
        self.request("initialize", protocolVersion="2025-11-25", capabilities=CAPABILITIES, clientInfo=INFO)
        return self

    def call(self, name: str, /, **arguments: Any) -> Json:
        return self.request("tools/call", name=name, arguments=arguments)

    def confirm(self, name: str, tag: str, asked: Json) -> str:
        """Sends the round that answers `asked`."""
        answers = dict.fromkeys(asked["inputRequests"], YES)
        retry = {"requestState": asked["requestState"], "inputResponses": answers}
        return text(self.request("tools/call", name=name, arguments={"tag": tag}, **retry))

    def status(self, task: Json) -> str | None:
        """None while the server cannot say."""
        try:
            return self.request("tasks/get", taskId=task["taskId"])["status"]
        except Failed as failure:
            assert failure.kind != "an error from the server", f"a task is lost: {failure}"
            return None


def failure_of(work: Any, /, *arguments: Any, **named: Any) -> str:
    """How `work` fails, or nothing if it does not."""
    try:
        work(*arguments, **named)
    except Failed as failure:
        return str(failure)
    return ""
