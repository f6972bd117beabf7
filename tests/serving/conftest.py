"""The shipped model, and copies of it to alter."""

import json
import shutil
import signal

import pytest
from click.testing import CliRunner

import neverreal
from neverreal import cli
from neverreal.bundle import shipped_model

# Tests that start a real TorchServe say so in their name or parameter.
NEED_JAVA = ("torchserve", "test_java_", "test_archives_answer")


def pytest_runtest_setup(item):
    if any(word in item.name for word in NEED_JAVA) and not shutil.which("java"):
        pytest.skip("TorchServe needs Java 17 on PATH")


@pytest.fixture(scope="session")
def model():
    return neverreal.load(device="cpu")


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # restored afterwards; the commands set it
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return lambda *words: CliRunner().invoke(cli.main, [*map(str, words)], catch_exceptions=False)


@pytest.fixture
def copy_model(tmp_path):
    """Copies the shipped model, with changes to its manifest."""

    def copy(**changes):
        folder = shutil.copytree(shipped_model(), tmp_path / "model")
        manifest = json.loads((folder / "manifest.json").read_bytes())
        (folder / "manifest.json").write_text(json.dumps(manifest | changes))
        return folder

    return copy
