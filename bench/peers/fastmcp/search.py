"""Serves the tool definitions in a JSON file behind FastMCP's BM25 search, on stdio."""

import json
import sys
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool


def main() -> None:
    server = FastMCP("search", transforms=[BM25SearchTransform()])
    for definition in json.loads(Path(sys.argv[1]).read_bytes()):
        server.add_tool(
            Tool(
                name=definition["name"],
                description=definition["description"],
                parameters=definition["inputSchema"],
            )
        )
    server.run(show_banner=False, log_level="ERROR")


if __name__ == "__main__":
    main()
