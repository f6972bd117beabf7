"""`make up`, `make down` and the small serving image, in real containers."""

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest

from neverreal.bundle import open_bundle, pack_model

pytestmark = pytest.mark.slow

KEY = "container-test-key"
KILL_JAVA = 'for p in /proc/[0-9]*; do [ "$(cat $p/comm)" != java ] || kill -9 ${p#/proc/}; done'


def get(url, **query):
    headers = {"Authorization": f"Bearer {KEY}"}
    return httpx.get(url, params=query, headers=headers, timeout=30, trust_env=False)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


@pytest.fixture(scope="module")
def stack(make_in_docker, docker):
    make = make_in_docker
    port, prometheus_port = free_ports(2)
    make.environment["NEVERREAL_API_KEY"] = KEY
    ours = ("--quiet", "--filter", f"label=com.docker.compose.project={make.project}")

    def up(**variables):
        return make("up", PORT=port, PROMETHEUS_PORT=prometheus_port, **variables)

    def container(name):
        return docker("ps", *ours, "--filter", f"label=com.docker.compose.service={name}")

    try:
        up()
        url = f"http://127.0.0.1:{port}"
        assert get(f"{url}/generate", label="banana").status_code == 200  # with no waiting
        prometheus = f"http://127.0.0.1:{prometheus_port}"
        yield SimpleNamespace(url=url, prometheus=prometheus, up=up, container=container)
    finally:
        make("down")
        assert not docker("ps", "--all", *ours)
        assert not docker("network", "ls", *ours)
        for volume in docker("volume", "ls", *ours).split():
            docker("volume", "rm", volume)
        for image in docker("images", "--quiet", f"neverreal-torchserve:*-{make.project}").split():
            docker("rmi", "--force", image)


def test_the_contract_holds(stack, root):
    environment = os.environ | {"NEVERREAL_TEST_URL": stack.url, "NEVERREAL_API_KEY": KEY}
    command = [sys.executable, "-m", "pytest", "-q", "tests/serving/test_contract.py"]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert httpx.get(f"{stack.url}/model", trust_env=False).status_code == 401


@pytest.mark.parametrize(("name", "port"), [("service", 8000), ("prometheus", 9090)])
def test_containers_are_confined_and_published_on_loopback_only(stack, docker, name, port):
    (container,) = json.loads(docker("inspect", stack.container(name)))
    assert docker("exec", container["Id"], "id", "-u") == "10001"
    assert container["HostConfig"]["ReadonlyRootfs"]
    published = container["HostConfig"]["PortBindings"]
    assert list(published) == [f"{port}/tcp"]
    assert [binding["HostIp"] for binding in published[f"{port}/tcp"]] == ["127.0.0.1"]


def test_torchserve_listens_on_the_containers_loopback(stack, docker):
    table = docker("exec", stack.container("service"), "sh", "-c", "cat /proc/net/tcp*")
    listening = [row[1] for row in map(str.split, table.splitlines()) if row[3] == "0A"]
    assert len(listening) > 2
    assert [each for each in listening if "00007F:" not in each] == [f"00000000:{8000:04X}"]


def test_prometheus_scrapes_the_service(stack, wait_until):
    def requests_seen():
        reply = get(f"{stack.prometheus}/api/v1/query", query="sum(neverreal_requests_total)")
        return [float(series["value"][1]) for series in reply.json()["data"]["result"]]

    assert wait_until(requests_seen, "Prometheus has scraped the service")[0] >= 1


def test_killing_java_gives_503_and_then_service_again(stack, docker, wait_until):
    image = get(f"{stack.url}/generate", label="apple", seed=1).content
    docker("exec", stack.container("service"), "sh", "-c", KILL_JAVA)
    statuses = []

    def answered():
        reply = get(f"{stack.url}/generate", label="apple", seed=1)
        statuses.append(reply.status_code)
        return reply.is_success and reply.content

    assert wait_until(answered, "the service is back") == image
    assert set(statuses) == {503, 200}


def test_up_serves_the_model_of_a_run_that_only_its_owner_can_read(stack, tmp_path, draw):
    bundle, model = open_bundle(), tmp_path / "my run" / "model"
    classes = [f"my {name}" for name in bundle.manifest.classes]
    # Format 2, as `train` leaves it before the generator is ready.
    changes = {"classes": classes, "generator": None, "default_classifier": "mixed"}
    networks = {name: bundle.read(name) for name in bundle.manifest.files if "classifier" in name}
    _, files = pack_model(bundle.manifest.model_copy(update=changes), networks)
    model.mkdir(parents=True)
    for name, content in files.items():
        (model / name).write_bytes(content)
    for path in (model, *model.iterdir()):
        path.chmod(0o700)
    stack.up(MODEL=model.parent, ARGS="--classifier real --root-path /fruit")
    assert get(f"{stack.url}/fruit/model").json()["classes"] == classes
    image = io.BytesIO()
    draw("banana", 0).save(image, "PNG")
    key = {"Authorization": f"Bearer {KEY}"}
    url = f"{stack.url}/classify"
    reply = httpx.post(url, content=image.getvalue(), headers=key, timeout=30, trust_env=False)
    assert reply.json()["classifier"] == "real"
    assert list(reply.json()["probabilities"]) == classes


def test_the_small_image_serves_without_torch_or_java(make_in_docker, docker, wait_until):
    make_in_docker("images", IMAGES="serve")
    image = "neverreal-serve:cpu"
    assert int(docker("image", "inspect", "--format", "{{.Size}}", image)) < 400e6
    container = docker("run", "--detach", "--read-only", "--publish", "127.0.0.1::8000", image)
    try:
        health = ("inspect", "--format", "{{.State.Health.Status}}", container)
        wait_until(lambda: docker(*health) != "starting", "the health check has run")
        assert docker(*health) == "healthy"
        reply = get(f"http://{docker('port', container, 8000)}/generate", label="banana")
        assert reply.headers["content-type"] == "image/png"
        assert docker("exec", container, "id", "-u") == "10001"
        heavy = ("/usr", "/opt", "-name", "java", "-type", "f", "-o", "-name", "libtorch*")
        assert not docker("exec", container, "find", *heavy)
    finally:
        docker("rm", "--force", container)
