"""A release whose settings differ redoes the jobs that they touch, and loses nothing."""

from dataclasses import replace

import numpy as np

from neverreal_training.runs.folder import RunFolder
from neverreal_training.study import generator_plan
from neverreal_training.study.model_plan import plan_model
from neverreal_training.study.plan import plan_study
from tests.study.planning import inputs_of

INPUTS = inputs_of(np.repeat(np.arange(3), 20))
RECIPE = INPUTS.settings.recipe


def study(**changes):
    settings = replace(INPUTS.settings, recipe=replace(RECIPE, **changes))
    return plan_study(replace(INPUTS, settings=settings), [20], [0])


def finish(path, jobs):
    with RunFolder.open(path) as folder:
        assert folder.adopt(jobs) is None
    for job in jobs:
        (path / "jobs" / job.name).mkdir(parents=True, exist_ok=True)
        (path / "jobs" / job.name / "done.json").touch()
    (path / "results.json").write_text("the first answer")


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_changed_loss_weight_redoes_the_generator_and_all_that_came_from_it(tmp_path):
    finish(tmp_path, study() + plan_model(INPUTS, 20, 0))
    before = names(tmp_path / "jobs")
    with RunFolder.open(tmp_path) as folder:
        said = folder.adopt(study(generator=replace(RECIPE.generator, kl_weight=1)))
    assert "generator-n20-s0.kl_weight was 0.0005, and is 1" in said
    redone, kept = names(tmp_path / "superseded/1/jobs"), names(tmp_path / "jobs")
    assert redone > {"generator-n20-s0", "classifier-synthetic-n20-s0", "export-n20-s0"}
    assert kept >= {"checks", "features", "probe-n20-s0"}
    assert redone | kept == before
    assert (tmp_path / "superseded/1/results.json").read_text() == "the first answer"


def test_a_changed_classifier_keeps_the_generator(tmp_path):
    finish(tmp_path, study())
    with RunFolder.open(tmp_path) as folder:
        folder.adopt(study(classifier=replace(RECIPE.classifier, label_smoothing=0)))
        assert folder.is_done("generator-n20-s0")
        assert not folder.is_done("classifier-real-n20-s0")


def test_other_estimates_of_time_change_nothing(tmp_path, monkeypatch):
    finish(tmp_path, study())
    monkeypatch.setattr(generator_plan, "_SCORES_SECONDS", 999)
    with RunFolder.open(tmp_path) as folder:
        assert folder.adopt(study()) is None
        assert all(map(folder.holds, study()))
    assert not (tmp_path / "superseded").exists()
