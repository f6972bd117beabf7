"""The Ray executor, on a private cluster on this machine's loopback."""

import ipaddress
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest

from tests.study.running import (
    PATIENCE,
    all_ended,
    completed,
    descendants,
    grid,
    numbers,
    offline,
    receipts,
    started,
    wait_for_a_job,
    wait_until,
)

pytestmark = pytest.mark.slow
pytest.importorskip("ray")

HEAD = """
import sys
from neverreal_training.runs.executors import connect
connect._TOKEN = sys.argv[1]
with connect.connected("local", 1) as ray:
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()
"""
OPTIONS = ("--sizes", "8,16")


@pytest.fixture(scope="module")
def on_the_pool(tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    completed(grid(tiny_folder, folder / "out", *OPTIONS), folder)
    return numbers(folder / "out")


def busy_worker(process):
    for child in descendants(process):
        with suppress(psutil.Error):
            if " ".join(child.cmdline()).startswith(("ray::generator", "ray::served")):
                return child


def test_a_lost_worker_loses_nothing_and_results_equal_the_pools(
    tiny_folder, tmp_path, on_the_pool
):
    out = tmp_path / "out"
    command = grid(tiny_folder, out, *OPTIONS, "--ray", "local", "--workers", "1")
    with started(command, tmp_path) as process:
        wait_until(lambda: busy_worker(process), process).kill()
        cluster = descendants(process)
        for member in cluster:
            with suppress(psutil.Error):
                assert "dashboard.py" not in " ".join(member.cmdline())
                for connection in member.net_connections():
                    address = ipaddress.ip_address(connection.laddr.ip)
                    assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
        shown, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    assert "Lost the worker" in shown
    assert numbers(out) == on_the_pool
    wait_until(lambda: all_ended(cluster))


def test_a_run_moves_between_ray_and_the_pool(tiny_folder, tmp_path, on_the_pool):
    out = tmp_path / "out"
    pool = grid(tiny_folder, out, *OPTIONS, "--workers", "1")
    ray = [*pool, "--ray", "local"]
    for command, number in ((ray, signal.SIGKILL), (pool, signal.SIGKILL), (ray, signal.SIGINT)):
        with started(command, tmp_path) as process:
            wait_for_a_job(out, process)
            children = descendants(process)
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
            _, errors = process.communicate(timeout=PATIENCE)
            wait_until(lambda: all_ended(children))  # noqa: B023
        assert "Traceback" not in errors
    done = receipts(out)
    completed(pool, tmp_path)
    assert done.items() < receipts(out).items()
    assert numbers(out) == on_the_pool


def test_a_cluster_with_a_token_admits_only_that_token(tiny_folder, tmp_path, on_the_pool):
    token, pipes = secrets.token_hex(32), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as short:  # a socket's path has a length limit
        shared = {"RAY_TMPDIR": short, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        arguments = [sys.executable, "-c", HEAD, token]
        environment = {**os.environ, **offline(tmp_path), **shared}  # as the pool ran
        # Ray lowers its workers' priority, so other work in their session would starve them.
        with subprocess.Popen(
            arguments, text=True, env=environment, start_new_session=True, **pipes
        ) as head:
            address = head.stdout.readline().strip()
            command = grid(tiny_folder, tmp_path / "out", *OPTIONS, "--ray", address)
            shared["RAY_AUTH_MODE"] = "token"
            wrong = {**shared, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
            _, errors = completed(command, tmp_path, status=1, env=wrong)
            assert "wants its token" in errors.splitlines()[-1]  # Ray logs a line of its own first
            assert "Traceback" not in errors
            completed(command, tmp_path, env={**shared, "RAY_AUTH_TOKEN": token})
    assert numbers(tmp_path / "out") == on_the_pool
