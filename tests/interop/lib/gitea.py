"""A temporary Gitea on SQLite and loopback, with its outbound features disabled."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import CACHE, free_port, output, process_on
from imported_api import TIMEOUT_SECONDS, fetch_bytes

VERSION = "1.25.5"
USER_NAME = "tester"
CONFIGURATION = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Error
"""


@dataclass
class Gitea:
    port: int
    token: str

    def fetch_bytes(self, path: str) -> bytes:
        return fetch_bytes(self.port, path, {"Authorization": f"token {self.token}"})

    def fetch_json(self, api_path: str) -> Any:
        return json.loads(self.fetch_bytes(f"/api/v1{api_path}"))


def install_gitea() -> Path:
    prefix = CACHE / f"gitea-{VERSION}"
    if not (prefix / "bin/gitea").exists():
        flags = ["--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", *flags, f"gitea={VERSION}"], check=True)
    return prefix / "bin/gitea"


@contextmanager
def run_gitea() -> Iterator[Gitea]:
    """Starts Gitea with one user. Gitea does not run as root, so root starts it as `nobody`."""
    # `nobody` may lack access to the checkout and to `TMPDIR`, so the binary is copied to /tmp.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as directory:
        binary = shutil.copy(install_gitea(), directory)
        port = free_port()
        configuration_file = Path(directory, "app.ini")
        configuration_file.write_text(CONFIGURATION.format(port=port))
        account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        environment = {"HOME": directory, "USER": account.pw_name, "PATH": os.environ["PATH"]}
        options: dict[str, Any] = {"cwd": directory, "env": environment}
        if os.getuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (directory, configuration_file):
                os.chown(path, account.pw_uid, account.pw_gid)

        command = [binary, "--work-path", directory, "--config", str(configuration_file)]
        output(*command, "migrate", timeout=TIMEOUT_SECONDS, **options)
        user_flags = ["--username", USER_NAME, "--email", "tester@example.com", "--random-password", "--access-token"]
        report = output(*command, "admin", "user", "create", *user_flags, timeout=TIMEOUT_SECONDS, **options)
        token = next(line for line in report.splitlines() if "Access token" in line).split()[-1]
        with process_on(port, *command, "web", stdout=subprocess.DEVNULL, **options):
            yield Gitea(port, token)
