"""Calls each tool of a document, and reports each request that Prism's validating mock rejects.

The binary sends its requests to a recorder, and this script replays them to Prism. A tool result does not show
Prism's verdict, which is in a response header.
"""

import json
import queue
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gateway import build_gateway
from harness import Json, expect, free_port
from imported_api import TIMEOUT_SECONDS, get_error_text, list_operations
from schema_samples import generate_value
from wire import STATELESS, Session


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


recorded_requests: queue.SimpleQueue[Request] = queue.SimpleQueue()


class RecordingHandler(BaseHTTPRequestHandler):
    def record_request(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        recorded_requests.put(Request(self.command, self.path, headers, body))
        self.send_response(204)
        self.end_headers()

    do_GET = do_PUT = do_POST = do_DELETE = do_OPTIONS = do_HEAD = do_PATCH = do_TRACE = record_request

    def log_message(self, *_: object) -> None:
        pass


def reject_external_reference(node: Json) -> Json:
    reference = node.get("$ref")
    if isinstance(reference, str) and not reference.startswith("#"):
        sys.exit(f"Prism would fetch the external $ref {reference!r}. Bundle the document into one file.")
    return node


@contextmanager
def run_prism(document: Json) -> Iterator[int]:
    """Yields the port of a mock of `document`. Callbacks are removed, since Prism would send them."""
    for _, operation in list_operations(document):
        operation.pop("callbacks", None)
    port = free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(document, file)
        file.flush()
        command = ["prism", "mock", "--host", "127.0.0.1", "--port", str(port), "--cors=false", file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert any("Prism is listening" in line for line in process.stdout), "Prism did not load the document"
                threading.Thread(target=process.stdout.read, daemon=True).start()
                yield port
            finally:
                process.kill()


@contextmanager
def connect_gateway(document_path: Path, document: Json) -> Iterator[Session]:
    """Yields a session with the binary, whose API is the recorder."""
    schemes = document.get("securityDefinitions") or document.get("components", {}).get("securitySchemes", {})
    with ThreadingHTTPServer(("127.0.0.1", 0), RecordingHandler) as recorder:
        threading.Thread(target=recorder.serve_forever, daemon=True).start()
        command = [build_gateway(), "--openapi", document_path, "--tool-search", "off"]
        command += ["--base-url", f"http://127.0.0.1:{recorder.server_port}"]
        command += [f"--credential={name}=user:password" for name in schemes]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}) as process:
            try:
                session = Session(process, STATELESS, {})
                session.start()
                yield session
            finally:
                process.kill()


def list_tools(session: Session) -> list[Json]:
    pages = [session.result("tools/list")]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(session.result("tools/list", cursor=cursor))
    return [tool for page in pages for tool in page["tools"]]


def find_violation(prism_port: int, request: Request) -> str | None:
    """Replays `request` to Prism, and returns the cause if Prism rejects it."""
    with closing(HTTPConnection("127.0.0.1", prism_port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(request.method, request.target, request.body or None, request.headers)
        response = connection.getresponse()
        body = response.read().decode(errors="replace")
    # The header also has the violations of Prism's own example response, after those of the request.
    violations = response.headers.get("sl-violations", "")
    if '"location":["request"' in violations or response.status >= 400:
        return f"{response.status} {violations or body}"
    return None


def main() -> None:
    document_path = Path(sys.argv[1])
    document = json.loads(document_path.read_bytes(), object_hook=reject_external_reference)
    outcome_counts: Counter[str] = Counter()
    json_requests = []
    with run_prism(document) as prism_port, connect_gateway(document_path, document) as session:
        tools = list_tools(session)
        expect(len(tools), len(list_operations(document)))
        for tool in tools:
            for variant, include_optional in (("required arguments", False), ("all arguments", True)):
                arguments = generate_value(tool["inputSchema"], include_optional)
                result = session.result("tools/call", name=tool["name"], arguments=arguments)
                if recorded_requests.empty():
                    outcome, cause = "rejected by mcp-fn", get_error_text(result)
                else:
                    request = recorded_requests.get()
                    cause = find_violation(prism_port, request)
                    outcome = "rejected by Prism" if cause else "accepted"
                    if not cause and request.body.startswith(b"{"):
                        json_requests.append(request)
                outcome_counts[f"{variant}, {outcome}"] += 1
                if cause:
                    print(f"{tool['name']}, {variant}: {outcome}: {cause:.700}\n    {json.dumps(arguments):.700}", flush=True)
        # A negative control: the same requests, with a number of the same length in place of the object.
        controls = [replace(request, body=b"1".ljust(len(request.body))) for request in json_requests[:20]]
        detected_count = sum(find_violation(prism_port, request) is not None for request in controls)

    print(f"{len(tools)} operations. Prism rejected {detected_count} of {len(controls)} deliberately invalid requests.")
    for outcome, count in sorted(outcome_counts.items()):
        print(f"{count:6} {outcome}")
    assert detected_count or not controls, "Prism validates no request body"
    sys.exit(any("rejected" in outcome for outcome in outcome_counts))


if __name__ == "__main__":
    main()
