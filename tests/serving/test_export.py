"""Exported archives, in a real TorchServe with its default settings."""

import base64
import io
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from benchmarks.serving.rivals import own_torchserve
from neverreal.cli import main
from tests.serving.pictures import picture, saved

JPEG = saved(picture(), "JPEG")


@pytest.fixture
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ts")
    words = ["export", str(model.bundle.folder), "--out", str(folder / "store")]
    assert CliRunner().invoke(main, words, catch_exceptions=False).exit_code == 0
    assert sorted(path.name for path in folder.glob("store/*")) == ["classify.mar", "generate.mar"]
    return folder


def test_an_archive_carries_the_code_that_it_runs(folder):
    zipfile.ZipFile(folder / "store" / "classify.mar").extractall(folder / "unpacked")
    script = "import neverreal.torchserve.handlers as handlers; print(handlers.__file__)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder / "unpacked")
    assert output.decode().startswith(str(folder.resolve() / "unpacked"))


def test_archives_answer_and_refuse_each_request_on_its_own(folder, model):
    with (
        own_torchserve(folder, 1, {"disable_system_metrics": "true"}) as server,
        httpx.Client(headers=server.headers, timeout=240, trust_env=False) as client,
        ThreadPoolExecutor(8) as pool,
    ):

        def post(name, **request):
            return pool.submit(client.post, f"{server.url}/predictions/{name}", **request)

        uploads = {
            "synthetic": post("classify", content=JPEG),
            "real": post("classify", files={"file": JPEG}, data={"classifier": "real"}),
            "mixed": post("classify", content=JPEG, headers={"X-Classifier": "mixed"}),
        }
        cut = post("classify", content=JPEG[:999])
        texts = [base64.b64encode(image).decode() for image in (JPEG, b"words")]
        several = post("classify", json={"images": texts, "top_k": 1})
        banana = post("generate", json={"label": "Banana", "seed": 3})
        kiwi = post("generate", json={"label": "kiwi"})
    for arm, reply in uploads.items():
        expected = model.classify(JPEG, arm).probabilities
        assert reply.result().json()["probabilities"] == pytest.approx(expected, abs=1e-4)
    good, bad = several.result().json()
    assert (list(good["probabilities"]), bad["status"]) == ([model.classify(JPEG).label], 415)
    assert (cut.result().status_code, kiwi.result().status_code) == (400, 422)
    assert "apple, banana, orange" in kiwi.result().json()["detail"]
    pixels = np.asarray(Image.open(io.BytesIO(banana.result().content)), int)
    assert np.abs(pixels - model.generate("banana", seed=3)[0]).max() <= 1
