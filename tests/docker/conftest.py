"""Running `make` as a user does, and looking at what Docker then holds."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# What an outer `make test` passes down would otherwise reach the `make` under test.
OUTER = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL", "ARGS", "DATA", "FROM", "MODEL", "OUT", "RAY", "GPU"}


class Make:
    def __init__(self):
        self.program = shutil.which("make") or pytest.skip("make is not installed")
        self.environment = {name: os.environ[name] for name in os.environ.keys() - OUTER}
        self.environment["COMPOSE_PROJECT_NAME"] = self.project = f"neverreal-test-{os.getpid()}"
        self.folder = ROOT
        self.started = []

    def start(self, target, **variables):
        process = subprocess.Popen(
            [self.program, target, *(f"{name}={value}" for name, value in variables.items())],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A test run started in the background ignores SIGINT, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.started.append(process)
        return process

    def finish(self, process, succeeds=True):
        output, _ = process.communicate(timeout=1800)
        assert (process.returncode == 0) == succeeds, output[-4000:]
        return output

    def __call__(self, target, succeeds=True, **variables):
        return self.finish(self.start(target, **variables), succeeds)

    def stop_all(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
                process.communicate(timeout=120)


def run_docker(*arguments):
    done = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def have_image(name):
    command = ["docker", "image", "inspect", name]
    return shutil.which("docker") and not subprocess.run(command, capture_output=True).returncode


def wait_until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return result


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def make():
    return Make()


@pytest.fixture(scope="module")
def make_in_docker(tmp_path_factory):
    """`make` with the real Docker. It builds on the base image at hand and never pulls one."""
    make = Make()
    make.environment["HF_HUB_CACHE"] = str(tmp_path_factory.mktemp("hub"))  # the image has its own
    if os.environ.get("OFFLINE") == "1" or have_image("neverreal-base:offline"):
        make.environment["OFFLINE"] = "1"
    elif not have_image("debian:bookworm-slim"):
        pytest.skip("the images are not built: run `make images`")
    yield make
    make.stop_all()


@pytest.fixture(scope="session")
def docker():
    return run_docker


@pytest.fixture(scope="session", name="wait_until")
def wait_until_fixture():
    return wait_until
