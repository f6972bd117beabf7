"""Overload, stalled callers, logs, signals and dead processes."""

import asyncio
import json
import socket
import sys
import threading

import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families
from uvicorn.server import ServerState

from benchmarks.serving import faults
from benchmarks.serving.running import alive, serving, wait_for
from neverreal import Model
from neverreal.api import app, engine, protocol, uploads
from neverreal.api.limits import Budget, Claim
from neverreal.api.tally import Tally
from neverreal.errors import Unavailable
from tests.serving.pictures import picture, saved

JPEG = saved(picture(), "JPEG")


class Gated:
    """The real networks, with calls of more than four images held until `gate` is set."""

    def __init__(self, networks):
        self.networks, self.device, self.streams = networks, "cpu", 1
        self.gate, self.error = threading.Event(), None

    def run(self, name, *inputs):
        if self.error:
            raise self.error
        if len(inputs[0]) > 4:
            assert self.gate.wait(60)
        return self.networks.run(name, *inputs)


@pytest.fixture
def build(model):
    networks, engines = Gated(model.networks), []

    def build():
        engines.append(engine.Engine(Model(model.bundle, networks), 1, 1, inline=True))
        about = {"backend": "embedded", "runtime": "onnx", "device": "cpu"}
        return app.Service(engines[0], about), networks

    yield build
    networks.gate.set()
    engines[0].close()


async def call(service, target, body=None, finished=True):
    path, _, query = target.partition("?")
    scope = {"type": "http", "path": path, "query_string": query.encode(), "headers": []}
    incoming, sent = asyncio.Queue(), []
    incoming.put_nowait({"type": "http.request", "body": body, "more_body": not finished})

    async def send(message):
        sent.append(message)

    await service({**scope, "method": "POST" if body else "GET"}, incoming.get, send)
    return sent[0]["status"], dict(sent[0]["headers"])


async def until_in_hand(*calls):
    tasks = [asyncio.ensure_future(each) for each in calls]
    await asyncio.sleep(0.01)
    return asyncio.gather(*tasks)


def test_small_requests_pass_a_large_one(build):
    service, networks = build()

    async def scenario():
        large = await until_in_hand(call(service, "/generate?label=apple&count=32"))
        for target, body in [
            ("/classify", JPEG),
            ("/generate?label=apple", None),
            ("/readyz", None),
        ]:
            assert (await call(service, target, body))[0] == 200
        assert not large.done()
        networks.gate.set()
        assert (await large)[0][0] == 200

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(engine, "REQUESTS_IN_HAND", 2), (app, "BYTES_IN_HAND", 400_000)]
)
def test_overload_is_refused_at_once_and_passes(build, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    service, networks = build()
    target = "/generate?label=apple&count=8"

    async def scenario():
        held = await until_in_hand(call(service, target), call(service, target))
        status, headers = await call(service, target)
        assert (status, headers[b"retry-after"]) == (503, b"1")
        assert (await call(service, "/healthz"))[0] == 200
        networks.gate.set()
        assert [status for status, _ in await held] == [200, 200]
        assert (await call(service, target))[0] == 200

    asyncio.run(scenario())


def test_stalled_callers_give_their_memory_back(build, monkeypatch):
    monkeypatch.setattr(uploads, "STALL_SECONDS", 0.01)
    monkeypatch.setattr(app, "BYTES_IN_HAND", 30_000)
    service, _ = build()

    async def scenario():
        for _ in range(2):
            assert (await call(service, "/classify", bytes(20_000), finished=False))[0] == 408

    asyncio.run(scenario())


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HTTP/1.1\r\nHo", b"GET /generate?label=apple&count=64 HTTP/1.1\r\n\r\n"]
)
def test_a_caller_that_neither_sends_nor_reads_is_dropped(build, monkeypatch, sent):
    monkeypatch.setattr(protocol, "STALL_SECONDS", 0.05)
    service, networks = build()
    networks.gate.set()
    config = uvicorn.Config(service, interface="asgi3", timeout_keep_alive=0.05, log_config=None)
    state = ServerState()

    async def scenario():
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        with theirs:
            theirs.sendall(sent)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: protocol.Protocol(config, state, {}), ours
            )
            while state.connections or state.tasks:
                await asyncio.sleep(0.01)
            assert ours.fileno() == -1

    asyncio.run(asyncio.wait_for(scenario(), 60))


def test_readiness_follows_the_networks_and_liveness_does_not(build):
    service, networks = build()
    networks.error = Unavailable("down")

    async def scenario():
        targets = ("/healthz", "/readyz", "/generate?label=apple", "/generate?label=apple&count=99")
        assert [(await call(service, target))[0] for target in targets] == [200, 503, 503, 503]
        networks.error = None
        assert (await call(service, "/readyz"))[0] == 200

    asyncio.run(scenario())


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
        wait_for(lambda: len(server.family()) == 3, 30)
        for _ in range(60):
            assert server.request("/generate?label=apple&count=2")[0] == 200
        for _ in range(6):  # each scrape may reach another process
            samples = {
                (sample.name, *sorted(sample.labels.values())): sample.value
                for family in text_string_to_metric_families(server.request("/metrics")[1].decode())
                for sample in family.samples
            }
            assert samples["neverreal_generated_images_total", "apple"] == 120
            assert samples["neverreal_batch_size_sum", "generator"] == 120
            assert samples["neverreal_batch_size_bucket", "1.0", "generator"] == 0
            assert samples["neverreal_batch_size_bucket", "2.0", "generator"] == 60
        with pytest.raises(RuntimeError, match="already in use"), serving("--port", server.port):
            pass
        faults.terminate(server)


@linux_only
@pytest.mark.parametrize("victim", [0, 2])
def test_no_process_outlives_a_killed_one(victim):
    with serving("--workers", 3) as server:
        wait_for(lambda: len(server.family()) == 3, 30)
        family = server.family()
        family[victim].kill()
        wait_for(lambda: not alive(family), 30)
        if victim:
            assert server.process.wait() == 1
            assert "killed by signal 9" in server.log.read_text().splitlines()[-1]


@linux_only
def test_a_budget_counts_what_another_process_holds(monkeypatch):
    budget = Budget(10, processes=2)
    monkeypatch.setattr(Tally, "row", 1)
    Claim(budget, 7)
    monkeypatch.setattr(Tally, "row", 0)
    with Claim(budget, 3), pytest.raises(Unavailable):
        Claim(budget, 1)
    assert budget.taken.total(0) == 7
