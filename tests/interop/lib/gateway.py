"""The `mcp-fn` binary."""

from functools import cache

from harness import ROOT, cargo_build


@cache
def build_gateway() -> str:
    """The path of a debug build."""
    # An example enables the dev-dependencies' features, so that the tests' build is reused.
    targets = ["--bin", "mcp-fn", "--example", "bench"]
    return cargo_build("--locked", "--workspace", "--all-features", *targets, cwd=ROOT)["mcp-fn"]
