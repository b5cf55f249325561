"""Run the parallel tasks on a Dask cluster."""

from typing import Any
from urllib.parse import urlsplit

from prefect.settings import get_current_settings
from prefect.task_runners import TaskRunner

from crowdmatch.errors import CrowdmatchError, InputError

LOOPBACK_NAMES = {"127.0.0.1", "localhost", "::1"}
CONNECT_SECONDS = 15


def cluster_runner(address: str) -> TaskRunner[Any]:
    try:
        from distributed import Client
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("Setting 'dask_address' needs crowdmatch's dask extra.") from None
    # Workers report to the flow's server. Without one that they can reach, each starts its own.
    if _is_loopback(get_current_settings().api.url or "") and not _is_loopback(address):
        raise InputError(
            "Setting 'dask_address' names another machine, so PREFECT_API_URL must name "
            "a Prefect server that its workers can reach."
        )
    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except OSError as error:
        raise CrowdmatchError(f"There is no Dask scheduler with a worker at {address}.") from error
    return DaskTaskRunner(address=address)


def _is_loopback(address: str) -> bool:
    return urlsplit(address if "://" in address else f"//{address}").hostname in LOOPBACK_NAMES
