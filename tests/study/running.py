"""Running the long commands as a user does, in processes that a test can kill."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE = 600


def grid(data, out, *options):
    return ["grid", data, "--out", out, "--recipe", "smoke", "--size", "32", *options]


def offline(tmp_path):
    """Leaves out the pretrained network, which would add seconds to every process."""
    return {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}


@contextmanager
def started(arguments, tmp_path, **popen):
    with subprocess.Popen(
        [*popen.pop("prefix", ()), sys.executable, "-m", "neverreal", *map(str, arguments)],
        env={**os.environ, **offline(tmp_path), **popen.pop("env", {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background would otherwise pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **popen,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def completed(arguments, tmp_path, status=0, **popen):
    with started(arguments, tmp_path, **popen) as process:
        out, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, out + errors
    return out, errors


def wait_until(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.02)
    return found


def receipts(out):
    """When each finished job ended."""
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("jobs/*/done.json")}


def wait_for_a_job(out, process):
    before = len(receipts(out))
    wait_until(lambda: len(receipts(out)) > before, process)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def all_ended(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, processes))


def numbers(out):
    """Everything that a run computed, without how long it took or where."""
    results = json.loads((out / "results.json").read_text())
    for name in ("seconds", "hardware", "command"):
        del results[name]
    patterns = ("results.csv", "jobs/*/*.safetensors", "jobs/*/log.jsonl", "model/*.onnx")
    files = [path for pattern in patterns for path in out.glob(pattern)]
    return results, {str(path.relative_to(out)): path.read_bytes() for path in files}
