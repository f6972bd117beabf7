"""What commit e663ad7 stored still opens. write_fixtures.py made the archive with that commit."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import neverreal
from neverreal_training import read_results
from neverreal_training.runs.folder import Definition
from neverreal_training.study.generator_plan import generator_job
from neverreal_training.workflows.format_1 import job_settings
from tests.study.planning import inputs_of
from tests.study.running import completed, receipts

COMMAND = ["grid", "photos", "--recipe", "smoke", "--size", "32", "--workers", "1"]


@pytest.fixture
def release(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("runtime", ["onnx", "torchscript"])
def test_a_model_gives_the_same_answers(release, runtime):
    answers = json.loads((release / "answers.json").read_text())
    model = neverreal.load(release / "finished", runtime=runtime)
    for label, pixels in answers["generate"].items():
        assert np.abs(model.generate(label, 2, seed=3) - np.array(pixels)).max() <= 1
    for classifier, expected in answers["classify"].items():
        for file, answer in expected.items():
            found = model.classify(release / file, classifier)
            assert (found.label, found.familiar) == (answer["label"], answer["familiar"])
            assert found.probabilities == pytest.approx(answer["probabilities"], abs=1e-3)
    assert model.classify(release / file).classifier == "synthetic"


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_results_open_whole(release):
    path = release / "finished/results.json"
    assert holds(read_results(path).model_dump(), json.loads(path.read_text()))


def test_an_interrupted_run_goes_on_with_its_split_and_generators(release):
    out, before = release / "interrupted", read_results(release / "finished/results.json")
    done = receipts(out)["generator-n6-s0"]
    completed([*COMMAND, "--out", out, "--sizes", "6,10"], release, cwd=release)
    after = read_results(out / "results.json")
    assert (after.protocol, after.seeds) == (before.protocol, before.seeds)
    assert holds(after.dataset.model_dump(), before.dataset.model_dump(exclude_unset=True))
    assert receipts(out)["generator-n6-s0"] == done
    assert json.loads((out / "jobs/generator-n10-s0/done.json").read_text())["resumed"]
    resumed, unbroken = (
        (run / "jobs/generator-n10-s0/log.jsonl").read_text().splitlines()
        for run in (out, release / "finished")
    )
    # Another processor rounds differently, so only what the checkpoint held must be identical.
    assert resumed[:20] == unbroken[:20]
    assert json.loads(resumed[-1]) == pytest.approx(json.loads(unbroken[-1]), abs=0.1)
    assert neverreal.load(out).classes == ("apple", "banana", "orange")


def test_a_finished_run_keeps_its_cells(release):
    out = release / "finished"
    before = read_results(out / "results.json")
    written = (out / "results.json").read_bytes()
    completed([*COMMAND, "--out", out, "--sizes", "6,10", "--no-model"], release, cwd=release)
    assert (out / "superseded/1/results.json").read_bytes() == written
    after = read_results(out / "results.json")
    for cell in before.cells:
        kept = after.cell(cell.size, cell.arm)
        assert (kept.runs, kept.confusion) == (cell.runs, cell.confusion)


@pytest.mark.parametrize("name", ["fast", "best", "reference", "smoke"])
def test_no_recipe_trains_its_generators_again(release, name):
    recipe = json.loads((release / "answers.json").read_text())["recipes"][name]
    today = generator_job(inputs_of(np.arange(6) // 2, recipe=name), 2, 0)
    assert job_settings("generator", [], recipe, {}) == Definition.of(today).settings
