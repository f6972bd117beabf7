"""Nothing is lost: real processes, really killed."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import pytest

from neverreal.errors import NeverrealError
from neverreal_training import Study, read_results
from neverreal_training.runs.executors.handover import Handover
from neverreal_training.runs.executors.pool import Pool
from tests.study.running import (
    PATIENCE,
    all_ended,
    completed,
    descendants,
    grid,
    numbers,
    receipts,
    started,
    wait_for_a_job,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("no_hub")


def test_a_killed_run_that_then_grows_equals_an_undisturbed_one(tiny_folder, tmp_path):
    calm, out = tmp_path / "calm", tmp_path / "out"
    study = Study(tiny_folder, calm, recipe="smoke", size=32, sizes=[8, 16], seeds=2, model=False)
    assert len(replace(study, protocol="shared", workers=2).run().cells) == 6
    assert not (calm / "model").exists()

    command = grid(tiny_folder, out, "--protocol", "shared", "--no-model", "--workers", "1")
    with started([*command, "--sizes", "8"], tmp_path) as process:
        wait_for_a_job(out, process)
        (worker,) = descendants(process)
        process.kill()
        wait_until(lambda: all_ended([worker]))
    assert not (out / "results.json").exists()

    done = receipts(out)
    with started([*command, "--sizes", "8,16", "--seeds", "2"], tmp_path) as process:
        wait_for_a_job(out, process)
        descendants(process)[0].kill()
        shown, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    assert shown.index("Recipe") < shown.index("jobs") < shown.index("Verdict")
    assert done.items() < receipts(out).items()
    assert numbers(out) == numbers(calm)

    done, seconds = receipts(out), read_results(out / "results.json").seconds
    assert replace(study, protocol="shared", out=out).run().seconds == seconds > 0
    assert receipts(out) == done


def test_a_disk_that_is_full_from_the_start(tiny_folder, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Pool, "warm_up", lambda pool, most: None)
    monkeypatch.setattr(Handover, "write", refuse)
    with pytest.raises(NeverrealError, match=r"disk is full.*same command"):
        Study(tiny_folder, tmp_path, recipe="smoke").run()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)]
)
def test_a_signal_stops_the_run_and_its_workers(number, send, tiny_folder, tmp_path):
    out = tmp_path / "out"
    with started(grid(tiny_folder, out, "--workers", "1"), tmp_path) as process:
        wait_for_a_job(out, process)
        workers = descendants(process)
        send(process.pid, number)
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 128 + number
    assert errors == "Stopped. Run the same command to go on.\n"
    assert all_ended(workers)
    assert json.loads((out / "run.json").read_text())["seconds"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("command", ["grid", "train"])
def test_kills_at_random_moments_leave_the_same_model(command, tiny_folder, tmp_path):
    def model(out):
        return {path.name: path.read_bytes() for path in out.glob("model/*.onnx")}

    def arguments(out, workers):
        return [command, *grid(tiny_folder, out, "--workers", workers)[1:]]

    calm, out, moments = tmp_path / "calm", tmp_path / "out", random.Random(0)
    completed(arguments(calm, 2), tmp_path)
    for kills in range(4):
        with started(arguments(out, 1 if kills else 2), tmp_path) as process:
            before = len(receipts(out))
            wait_until(lambda: len(receipts(out)) > before or process.poll() is not None)  # noqa: B023
            time.sleep(moments.random())
            workers = descendants(process) if process.poll() is None else []
            process.kill()
            wait_until(lambda: all_ended(workers))  # noqa: B023
    completed(arguments(out, 1), tmp_path)
    assert len(model(out)) == 4
    assert model(out) == model(calm)


@pytest.mark.slow
def test_a_disk_that_fills_midway(tiny_folder, tmp_path):
    """On a file system that holds the photographs and about one generator's files."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("cannot mount a small file system here")
    small, out, calm = tmp_path / "small", tmp_path / "out", tmp_path / "calm"
    small.mkdir()
    script = (
        f"mount -t tmpfs -o size=700k tmpfs '{small}' && \"$@\"; status=$?; "
        f"cp -r '{small}' '{out}'; exit $status"
    )
    options = ("--sizes", "8,16", "--no-model", "--workers", "1")
    prefix = ["unshare", "-rm", "sh", "-c", script, "-"]
    _, errors = completed(grid(tiny_folder, small, *options), tmp_path, status=1, prefix=prefix)
    assert "No space left" in errors
    assert errors.count("\n") == 1
    assert receipts(out)
    completed(grid(tiny_folder, out, *options), tmp_path)
    completed(grid(tiny_folder, calm, *options), tmp_path)
    assert numbers(out) == numbers(calm)


@pytest.mark.slow
def test_a_timm_network_on_the_validation_split(tiny_folder, tmp_path):
    options = ("--sizes", "8", "--no-model", "--workers", "1", "--split", "val", "--margin", "5")
    command = grid(tiny_folder, tmp_path / "out", *options, "--protocol", "shared", "--network")
    assert "no_such_net" in completed([*command, "no_such_net"], tmp_path, status=1)[1]
    _, errors = completed([*command, "resnet18", "--pretrained"], tmp_path, status=1)
    assert errors.count("\n") == 1  # its weights cannot be downloaded
    completed([*command, "test_resnet"], tmp_path)
    results, _ = numbers(tmp_path / "out")
    assert (results["network"], results["split"], results["margin"]) == ("test_resnet", "val", 0.05)
    assert results["dataset"]["scored"] == [4, 4, 4]
