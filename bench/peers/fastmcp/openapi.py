"""Serves an OpenAPI document with FastMCP, in its fastest HTTP mode: JSON replies and no sessions."""

import argparse
import json
from pathlib import Path

import httpx2
from fastmcp import FastMCP

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("document", type=Path)
parser.add_argument("--base-url", required=True)
parser.add_argument("--port", type=int, required=True)
options = parser.parse_args()

client = httpx2.AsyncClient(base_url=options.base_url, trust_env=False)
server = FastMCP.from_openapi(json.loads(options.document.read_bytes()), client, validate_output=False)
# The banner would check for a newer release at each start.
server.run(
    "http",
    show_banner=False,
    host="127.0.0.1",
    port=options.port,
    json_response=True,
    stateless_http=True,
    log_level="error",
)
