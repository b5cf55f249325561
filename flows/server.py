"""Reach a Prefect server: the user's, or else one on loopback that dies with this process.

Prefect reads its settings when it is first imported, so nothing here imports it. That also lets the
server start while we import everything else.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from crowdmatch.errors import CrowdmatchError, InputError

LOOPBACK = "127.0.0.1"
START_SECONDS = 180
# Run logs still reach the server. Only Prefect's own printing is turned off.
QUIET = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
}
# Nobody could ever look at a temporary server, and its tables are made without migrations.
TEMPORARY = {
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",
}


@dataclass(frozen=True)
class Server:
    api_url: str
    log: Path | None = None
    """Where our own server's output goes."""

    @property
    def ui_url(self) -> str | None:
        return self.api_url.removesuffix("/api") if self.log else None

    def wait(self) -> None:
        import httpx
        from prefect import get_client

        if self.log is None:
            with get_client(sync_client=True) as client:
                if fault := client.api_healthcheck():
                    raise CrowdmatchError(f"The server in PREFECT_API_URL is not there: {fault}.")
            return
        try:
            # Its socket is listening already, so this returns when it is up or has died.
            httpx.get(f"{self.api_url}/health", timeout=START_SECONDS).raise_for_status()
        except httpx.HTTPError:
            last_words = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise CrowdmatchError(f"Prefect's server did not start: {last_words}") from None


@contextmanager
def prefect_server(folder: Path, *, lasting: bool = False, port: int = 0) -> Iterator[Server]:
    """Our own keeps its data in `folder`, which must be new unless the server is `lasting`.

    Only a lasting one has the UI and the scheduler.
    """
    for variable, value in QUIET.items():
        os.environ.setdefault(variable, value)
    if url := os.environ.get("PREFECT_API_URL"):
        yield Server(url)
        return
    folder.mkdir(parents=True, exist_ok=True)
    with _listen(port) as listener, (folder / "server.log").open("wb") as log:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
        os.environ.update(_own_settings(url, folder, lasting))
        arguments = [str(listener.fileno()), "lasting" if lasting else "temporary"]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "crowdmatch.flows.server_process", *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C is for us: we still need it to record the stop.
        )
    try:
        yield Server(url, folder / "server.log")
    finally:
        process.communicate()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot use port {port} ({error.strerror}); give another --port."
        ) from None


def _own_settings(url: str, folder: Path, lasting: bool) -> dict[str, str]:
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    settings = {
        "PREFECT_API_URL": url,
        "PREFECT_HOME": str(folder),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "no_proxy": ",".join(filter(None, [no_proxy, LOOPBACK])),
    }
    return settings if lasting else settings | TEMPORARY
