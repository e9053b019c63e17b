"""The `mcp-fn` binary in front of an HTTP API, with the official TypeScript clients as its callers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any

from gateway import build_gateway
from harness import INTEROP, Endpoint, Json, expect, listening, output

TIMEOUT_SECONDS = 120
# Has every byte value, and a line that resembles a multipart boundary.
BINARY_CONTENT = bytes(range(256)) + b"\r\n--boundary--\r\n"


@contextmanager
def serve_gateway(*source_flags: str) -> Iterator[str]:
    """Runs the binary on a loopback port, and yields its endpoint's URL."""
    with listening(build_gateway(), *source_flags, "serve", "--http", "127.0.0.1:{port}", env={}) as port:
        yield f"http://127.0.0.1:{port}/mcp"


def send_requests(client: str, endpoint: Endpoint, *requests: tuple[str, Json]) -> list[Json]:
    """Sends `requests` in order from one TypeScript client, and returns their results."""
    arguments = [INTEROP / "lib/client.ts", client, json.dumps(endpoint), json.dumps(requests)]
    return json.loads(output("node", "--experimental-strip-types", *arguments, timeout=TIMEOUT_SECONDS))


def create_call(tool_name: str, /, **arguments: Any) -> tuple[str, Json]:
    return "tools/call", {"name": tool_name, "arguments": arguments}


def parse_result(result: Json) -> Any:
    """Returns the JSON in the first block of a successful result."""
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


def get_error_text(result: Json) -> str:
    assert result.get("isError"), result
    return result["content"][0]["text"]


def get_tool_names(listing: Json) -> list[str]:
    return [tool["name"] for tool in listing["tools"]]


def fetch_bytes(port: int, path: str, headers: dict[str, str] | None = None) -> bytes:
    """Sends a GET directly to the API on the loopback `port`."""
    connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        expect((path, response.status), (path, 200))
        return response.read()
    finally:
        connection.close()


def list_operations(document: Json) -> list[tuple[str, Json]]:
    """Returns the HTTP method and the definition of each operation."""
    methods = {"get", "put", "post", "delete", "options", "head", "patch", "trace"}
    return [(key, value) for item in document["paths"].values() for key, value in item.items() if key in methods]
