import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import neverreal
from benchmarks.scaling import makespan
from neverreal_training import Fakes, read_results
from neverreal_training.runs.job import Receipt
from tests.study.running import offline

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "python-api.md"


def keep_to_one_core():
    """A second worker would spend seconds on importing torch."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def test_the_documented_examples_run_as_a_script_without_a_main_guard(tiny_folder, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "script.py").write_text("\n".join(["print('script starts')", *examples]))
    (tmp_path / "photos").symlink_to(tiny_folder)
    ran = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env={**os.environ, **offline(tmp_path)},
        preexec_fn=keep_to_one_core,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("script starts") == 1
    audit = read_results(tmp_path / "runs/vendor/results.json")
    assert (audit.protocol, len(audit.cells)) == ("audit", 3)
    assert {cell.fakes for cell in audit.cells} == {0, 24}
    assert any("fewer than the photographs" in warning for warning in audit.warnings)
    assert any("narrower than ±9.3 points" in warning for warning in audit.warnings)
    assert audit.generators[0].test_copy_rate is not None
    assert (tmp_path / "runs/vendor/report.html").exists()
    assert not (tmp_path / "runs/vendor/model").exists()


@pytest.fixture(scope="module")
def model():
    return neverreal.load()


def test_fakes_are_the_models_images_with_the_classes_in_turn(model):
    fakes = Fakes(model, per_class=2, seed=7, transform=np.asarray)
    assert [label for _, label in fakes] == [0, 1, 2, 0, 1, 2]
    expected = model.generate(model.classes[2], count=2, seed=7)[1]
    assert np.abs(fakes[-1][0].astype(int) - expected).max() <= 1


def test_fakes_are_the_same_in_a_loaders_workers_and_after_pickling(model):
    fakes = Fakes(model, per_class=3)
    expected = torch.stack([image for image, _ in fakes])
    loaded = torch.cat([images for images, _ in DataLoader(fakes, batch_size=4, num_workers=1)])
    assert torch.allclose(loaded, expected, atol=1.01 / 255)
    assert torch.equal(pickle.loads(pickle.dumps(fakes))[4][0], expected[4])
    assert 0 <= expected.min() < expected.max() <= 1


def test_the_estimate_for_more_workers_respects_what_jobs_wait_for():
    def job(seconds, *needs):
        fields = {"hardware": "", "threads": 1, "cpu_seconds": seconds, "resumed": False}
        return Receipt(kind="generator", needs=list(needs), seconds=seconds, **fields)

    jobs = {"short": job(2), "long": job(10), "a": job(3, "long"), "b": job(3, "long")}
    assert [makespan(jobs, workers) for workers in (1, 2, 64)] == [18, 13, 13]
    assert makespan(jobs, 64, overhead=1) == 15
