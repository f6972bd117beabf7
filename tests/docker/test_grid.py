"""`make grid` in real containers: alone, interrupted, and on a Ray cluster that loses a worker."""

import json
import os
import signal
import subprocess

import pytest

pytestmark = pytest.mark.slow

SMOKE = "--recipe smoke --sizes 8,16 --seeds 2 --no-model"


def numbers(out):
    results = json.loads((out / "results.json").read_bytes())
    return {name: results[name] for name in ("cells", "comparisons", "generators", "probe")}


def finished_jobs(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("jobs/*/done.json")}


@pytest.fixture(scope="module")
def pooled(make_in_docker, tiny_folder, tmp_path_factory, docker, wait_until):
    """A study on the local pool, stopped with Ctrl-C and then run again."""
    out = tmp_path_factory.mktemp("grid") / "my runs, first"
    variables = {"DATA": tiny_folder, "OUT": out, "ARGS": SMOKE}
    process = make_in_docker.start("grid", **variables)
    wait_until(lambda: finished_jobs(out) or process.poll() is not None, "a job is done", 1800)
    assert process.poll() is None, process.stdout.read()
    os.killpg(process.pid, signal.SIGINT)
    assert "Run the same command to go on" in make_in_docker.finish(process, succeeds=False)
    assert not docker("ps", "--quiet", "--filter", f"volume={out}")
    assert not (out / "results.json").exists()
    kept = finished_jobs(out)
    assert "jobs" in make_in_docker("grid", **variables)  # progress
    assert kept.items() < finished_jobs(out).items()
    return out


def test_results_land_on_the_host_and_belong_to_the_user(pooled):
    assert len(numbers(pooled)["cells"]) == 6
    assert (pooled / "report.html").stat().st_size
    assert {path.stat().st_uid for path in pooled.rglob("*")} == {os.getuid()}


def test_the_image_has_the_pretrained_weights(pooled, docker):
    if not docker("run", "--rm", "--entrypoint", "ls", "neverreal-train:cpu", "/opt/weights"):
        pytest.skip("the hub could not be reached when the image was built")
    assert numbers(pooled)["probe"]


def test_ray_loses_a_worker_and_gives_the_local_pools_numbers(
    pooled, make_in_docker, tiny_folder, tmp_path, docker, wait_until
):
    """The same images, named by a table that lies elsewhere."""
    table, out = tmp_path / "labels" / "labels.csv", tmp_path / "out"
    table.parent.mkdir()
    rows = (f"{path},{path.parts[-2]},{path.parts[-3]}\n" for path in tiny_folder.glob("*/*/*"))
    table.write_text("image,label,split\n" + "".join(rows))
    process = make_in_docker.start("grid", DATA=table, OUT=out, ARGS=SMOKE, RAY=2)

    def nodes(role):
        return docker("ps", "--quiet", "--filter", f"name={make_in_docker.project}-ray.*{role}")

    def freeze_a_busy_worker():
        assert process.poll() is None, process.stdout.read()
        for worker in nodes("worker").split() if finished_jobs(out) else ():
            docker("pause", worker)  # so that the job seen is still unfinished at the kill
            if any(f"ray::{kind}" in docker("top", worker) for kind in ("generator", "classifier")):
                return worker
            docker("unpause", worker)

    worker = wait_until(freeze_a_busy_worker, "a worker is in the middle of a job", 600)
    mounts = json.loads(docker("inspect", "--format", "{{json .Mounts}}", worker))
    (network,) = json.loads(docker("inspect", "-f", "{{json .NetworkSettings.Networks}}", worker))
    docker("kill", worker)

    assert {mount["Destination"] for mount in mounts} == {"/tmp", "/pretrained"}
    assert docker("network", "inspect", "--format", "{{.Internal}}", network) == "true"
    check = "from ray._raylet import GcsClient; GcsClient('head:6379').get_all_node_info(5)"
    stranger = ["docker", "exec", "--env", "RAY_AUTH_TOKEN=wrong", nodes("head")]
    refused = subprocess.run([*stranger, "python", "-c", check], capture_output=True, text=True)
    assert refused.returncode
    assert "token" in refused.stderr.lower()

    assert "Lost the worker" in make_in_docker.finish(process)
    assert numbers(out) == numbers(pooled)
    assert not docker("ps", "--all", "--quiet", "--filter", f"name={make_in_docker.project}-ray")
