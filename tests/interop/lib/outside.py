"""Builds crates outside the checkout, which depend on it through a git URL as a user's would."""

import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from harness import CACHE, ROOT, cargo_build, output


@cache
def git_url() -> str:
    """A repository of the working tree as it is now, committed or not."""
    repository = CACHE / "snapshot.git"
    output("git", "init", "--quiet", "--bare", repository)
    # The same tree gives the same commit, so Cargo does not build it again.
    fixed = {"NAME": "interop", "EMAIL": "interop@localhost", "DATE": "2000-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in fixed.items()}

    def git(*arguments: str) -> str:
        return output("git", "--git-dir", repository, "--work-tree", ROOT, *arguments, cwd=ROOT, env=os.environ | env)

    git("add", "--all")
    git("update-ref", "HEAD", git("commit-tree", "-m", "Snapshot", git("write-tree")))
    return repository.as_uri()


def build(
    name: str,
    main: str,
    *,
    release: bool,
    library: str | None = None,
    features: tuple[str, ...] = (),
    dependencies: str = "",
) -> str:
    """Builds a binary from the source `main`. `library` is the source of its dependency `the_lib`.

    `features` are those of mcp-fn, and `dependencies` are further lines of the manifest.
    """
    with tempfile.TemporaryDirectory() as folder:
        crate = Path(folder)
        manifest = dependencies + ('the_lib = { path = "the_lib" }\n' if library else "")
        _write(crate, name, "main.rs", main, manifest + "[profile.dev]\ndebug = false\n[profile.release]\nlto = true\n")
        if library:
            _write(crate / "the_lib", "the_lib", "lib.rs", library, "")
        # Pins the other dependencies, so that a new release of one cannot change the outcome.
        shutil.copy(ROOT / "Cargo.lock", crate)
        profile = "release" if release else "dev"
        flags = ["--profile", profile, "--target-dir", str(CACHE / "target")]
        flags += [f"--features=mcp-fn/{feature}" for feature in features]
        return cargo_build(*flags, cwd=crate)[name]


def _write(crate: Path, name: str, file: str, source: str, manifest_end: str) -> None:
    (crate / "src").mkdir(parents=True)
    (crate / "src" / file).write_text(source)
    package = f'[package]\nname = "{name}"\nversion = "1.2.3"\nedition = "2024"\n'
    (crate / "Cargo.toml").write_text(f'{package}[dependencies]\nmcp-fn = {{ git = "{git_url()}" }}\n{manifest_end}')
