"""Overload, logs, signals, limits on files and dead processes."""

import contextlib
import json
import socket
import sys

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.serving import faults
from benchmarks.serving.running import alive, serving, wait_for
from neverreal.api import limits
from neverreal.api.limits import Budget, Claim
from neverreal.api.tally import Tally
from neverreal.errors import Unavailable
from tests.serving.in_process import Local, request
from tests.serving.pictures import picture, saved

JPEG = saved(picture(), "JPEG")


def scrape(server):
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(server.request("/metrics")[1].decode())
        for sample in family.samples
    }


def test_small_requests_pass_a_large_one(model):
    async def scenario(local):
        large = await local.in_hand(1, "/generate?label=apple&count=32")
        for parts in (("/classify", JPEG), ("/generate?label=apple",), ("/readyz",)):
            assert (await local.call(*parts)).status == 200
        assert not large.done()
        local.networks.gate.set()
        assert (await large)[0].status == 200

    Local(model).run(scenario)


@pytest.mark.parametrize(("limit", "value"), [("REQUESTS_IN_HAND", 2), ("BYTES_IN_HAND", 400_000)])
def test_overload_is_refused_at_once_and_passes(model, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    target = "/generate?label=apple&count=8"

    async def scenario(local):
        held = await local.in_hand(2, target)
        for refusal in (
            await local.call(target),
            await local.call("/classify", JPEG + bytes(9999)),
        ):
            assert (refusal.status, refusal.headers["retry-after"]) == (503, "1")
        assert (await local.call("/healthz")).status == 200
        local.networks.gate.set()
        assert [reply.status for reply in await held] == [200, 200]
        assert (await local.call(target)).status == 200

    Local(model).run(scenario)


@pytest.mark.parametrize("error", [Unavailable("down"), MemoryError()])
def test_readiness_follows_the_networks_and_liveness_does_not(model, error):
    async def scenario(local):
        local.networks.error = error
        targets = ("/healthz", "/readyz", "/generate?label=apple", "/generate?label=apple&count=99")
        assert [(await local.call(target)).status for target in targets] == [200, 503, 503, 503]
        local.networks.error = None
        assert (await local.call("/readyz")).status == 200

    Local(model).run(scenario)


def test_access_log_odd_class_names_and_sigterm(copy_model):
    classes = ['crème "brûlée"', "<b>\\", "梨\n"]
    with serving("--access-log", "--model", copy_model(classes=classes)) as server:
        for label in classes:
            body = json.dumps({"label": label.upper(), "format": "json"}).encode()
            assert json.loads(server.request("/generate", body)[1])["label"] == label
        assert json.loads(server.request("/classify", JPEG)[1])["label"] in classes
        server.request("/a%0Ab?key=secret")
        faults.abandon_uploads(server)
        faults.terminate(server)
        lines = [line.split() for line in server.log.read_text().splitlines()[1:]]
    assert {len(line) for line in lines} == {7}
    assert ["127.0.0.1", "GET", "/a%0Ab", "404"] in [line[1:5] for line in lines]


def test_torchserve_recovers_from_kills_and_leaves_nothing():
    with serving("--backend", "torchserve", "--workers", 1) as server:
        faults.kill_worker(server)
        faults.kill_java(server)
        faults.terminate(server)


@pytest.mark.slow
def test_java_does_not_outlive_a_killed_service():
    with serving("--backend", "torchserve", "--workers", 1, "--runtime", "torchscript") as server:
        family = server.family()
        assert server.java() and server.workers()
        server.process.kill()
        wait_for(lambda: not alive(family), 30)


@pytest.mark.slow
def test_an_unusable_gpu_stops_the_torchserve_back_end(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    options = ("--backend", "torchserve", "--workers", 1, "--device", "cuda")
    with pytest.raises(RuntimeError, match=r"Error: [^\n]*--device cpu\.\n$"), serving(*options):
        pass


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only there does the service fork")


@linux_only
def test_processes_share_the_work_the_counts_and_the_port():
    with serving("--workers", 3) as server:
        wait_for(lambda: len(server.family()) == 4, 30)
        for _ in range(60):
            assert server.request("/generate?label=apple&count=2")[0] == 200
        for _ in range(6):  # each scrape may reach another process
            samples = scrape(server)
            assert samples["neverreal_generated_images_total", "apple"] == 120
            assert samples["neverreal_batch_size_sum", "generator"] == 120
            assert samples["neverreal_batch_size_bucket", "1.0", "generator"] == 0
            assert samples["neverreal_batch_size_bucket", "2.0", "generator"] == 60
        with pytest.raises(RuntimeError, match="already in use"), serving("--port", server.port):
            pass
        faults.terminate(server)


@linux_only
def test_a_killed_worker_is_replaced_and_none_outlives_the_service():
    with serving("--workers", 1) as server, contextlib.ExitStack() as links:
        # Uploads that hold all the memory allowed, when the worker dies.
        for _ in range(4):
            link = links.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            link.sendall(request("/classify", bytes(2**26 - 9), content_length=2**26))
        wait_for(lambda: server.request("/generate?label=apple")[0] == 503, 30)
        before = scrape(server)
        faults.kill_process(server)
        after = scrape(server)
        assert after["neverreal_workers_replaced_total",] == 1
        assert after["process_cpu_seconds_total",] >= before["process_cpu_seconds_total",] > 0
        resident = after["process_resident_memory_bytes",]
        assert resident == pytest.approx(server.megabytes() * 1e6, rel=0.3)
        assert "killed by signal 9" in server.log.read_text().splitlines()[-1]
        family = server.family()
        server.process.kill()
        wait_for(lambda: not alive(family), 30)


@linux_only
def test_idle_connections_do_not_use_up_a_low_soft_limit_on_files():
    ours, files = psutil.Process(), psutil.RLIMIT_NOFILE
    soft, hard = ours.rlimit(files)
    with contextlib.ExitStack() as stack:
        stack.callback(ours.rlimit, files, (soft, hard))
        ours.rlimit(files, (128, hard))
        server = stack.enter_context(serving("--workers", 1))
        ours.rlimit(files, (soft, hard))
        address = ("127.0.0.1", server.port)
        links = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(200)]
        assert server.request("/healthz")[0] == 200
        links[0].sendall(request("/healthz"))
        assert links[0].recv(99).startswith(b"HTTP/1.1 200")


@linux_only
def test_a_budget_counts_what_another_process_holds(monkeypatch):
    budget = Budget(10, processes=2)
    monkeypatch.setattr(Tally, "row", 1)
    Claim(budget, 7)
    monkeypatch.setattr(Tally, "row", 0)
    with Claim(budget, 3), pytest.raises(Unavailable):
        Claim(budget, 1)
    assert budget.taken.total(0) == 7
