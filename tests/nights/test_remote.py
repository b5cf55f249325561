"""Object storage and a Dask cluster, each served for real on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import fsspec
import polars as pl
import pytest

from crowdmatch.simulator import Size, simulate
from support.commands import SAMPLE, assert_same_night, wait_until, write
from support.exports import MTURK
from support.platform import Platform

SIXTH = "2026-06-06"
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

DIE_HALFWAY = """
import itertools, os, signal
from distributed import WorkerPlugin

started = itertools.count()

class Die(WorkerPlugin):
    def transition(self, key, start, finish, **details):
        # About halfway through the night.
        if finish == "executing" and next(started) == 15:
            try:
                os.mkdir({marker!r})
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(plugin=Die())
"""


@pytest.fixture
def start():
    """Start a Python module as a process that ends with the test."""
    with ExitStack() as processes:

        def start_module(*arguments, **options):
            command = [sys.executable, "-P", "-m", *map(str, arguments)]
            process = processes.enter_context(subprocess.Popen(command, **options))
            processes.callback(process.kill)
            return process

        yield start_module


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def bucket(start, tmp_path, monkeypatch):
    """The S3 file system, and the server's log of requests."""
    port, requests = free_port(), tmp_path / "requests.log"
    with requests.open("w") as log:
        start("moto.server", "--host", "127.0.0.1", "--port", port, stderr=log)
    for name, text in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, text)
    wait_until(lambda: is_listening(port))
    fsspec.get_filesystem_class("s3").clear_instance_cache()  # Those know an earlier port.
    system = fsspec.filesystem("s3", use_listings_cache=False)
    system.mkdir("bucket")
    return system, requests


def test_logs_come_from_a_bucket_and_nights_go_to_one(cli, bucket, sample_home, tmp_path):
    system, requests = bucket
    system.put(str(SAMPLE), "bucket/logs", recursive=True)
    where = ("s3://bucket/logs", "--home", "home", "--copy-to", "s3://bucket/nights")
    cli("run", *where, "--date", SIXTH).ok()

    assert_same_night(tmp_path / "home" / "latest", sample_home / "latest")
    with system.open(f"bucket/nights/date={SIXTH}/truths.parquet") as file:
        assert pl.read_parquet(file).equals(pl.read_parquet(sample_home / "latest/truths.parquet"))
    uploads = [line for line in requests.read_text().splitlines() if "PUT /bucket/nights" in line]
    assert "manifest.json" in uploads[-1]

    # Nothing is downloaded twice, and a copy that was cut short is made good.
    downloads = requests.read_text().count("GET /bucket/logs/")
    system.rm(f"bucket/nights/date={SIXTH}/manifest.json")
    backfill = ("backfill", *where, "--from", SIXTH, "--to", SIXTH)
    assert "1 unchanged" in cli(*backfill).ok().out
    assert requests.read_text().count("GET /bucket/logs/") == downloads
    assert json.loads(system.cat(f"bucket/nights/date={SIXTH}/manifest.json"))["date"] == SIXTH

    system.pipe("bucket/logs/users.csv", b"user_id\nnewcomer\n")
    assert "1 published" in cli(*backfill).ok().out


def test_an_unchanged_object_is_not_fetched_again(bucket, tmp_path):
    system, requests = bucket
    platform = Platform(tmp_path).put("batch.csv", MTURK).put("notes.csv", "a,b", "1,2")
    platform.put("gold.csv", "task_id,value", "1,cat").put("users.csv", "user_id", "a").load()
    system.put(str(platform.logs), "bucket/logs", recursive=True)
    platform.withdraw("users.csv")
    assert platform.load("s3://bucket/logs").loaded.files_read == 0
    downloads = requests.read_text().count("GET /bucket/logs/")
    assert platform.load("s3://bucket/logs").loaded.ignored == ["notes.csv"]
    assert requests.read_text().count("GET /bucket/logs/") == downloads

    system.pipe("bucket/logs/gold.csv", b"task_id,value\n1,dog\n")
    assert platform.load("s3://bucket/logs").values("gold") == {"1": "dog"}
    assert platform.load("s3://bucket/logs").loaded.files_read == 0
    assert requests.read_text().count("GET /bucket/logs/") == downloads + 1
    assert platform.load("s3://bucket/logs", date_order="dmy").loaded.files_read == 2


def test_a_cluster_that_loses_a_worker_gives_the_local_tables(cli, start, tmp_path):
    from distributed import Client

    port, preload = free_port(), tmp_path / "die.py"
    address = f"tcp://127.0.0.1:{port}"
    preload.write_text(DIE_HALFWAY.format(marker=str(tmp_path / "died")))
    start("dask", "scheduler", "--port", port, *LOOPBACK)
    worker = ("dask", "worker", address, "--no-nanny", "--nthreads", 1, "--preload", preload)
    workers = [start(*worker, *LOOPBACK) for _ in range(2)]
    with Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)

    logs = simulate(tmp_path, Size(users=60, tasks=900, days=6)).logs
    cli("run", logs, "--home", "local").ok()
    cli("run", logs, "--home", "home", "--dask-address", address, "--partition-rows", 1).ok()
    assert sorted(process.poll() is None for process in workers) == [False, True]
    assert_same_night(tmp_path / "home" / "latest", tmp_path / "local" / "latest")
    write(logs / "gold.csv", "task_id,note", "1,a")
    cli("run", logs, "--home", "home", "--dask-address", address).refused("gold.csv")
