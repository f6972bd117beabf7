"""A family and an arm each take one row of a table, as docs/architecture.md says."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from neverreal_training.generators.base import Generator
from neverreal_training.generators.families import FAMILIES
from neverreal_training.generators.family import Family, GeneratorRecipe
from neverreal_training.recipes import RECIPES
from neverreal_training.runs.job import Placement
from neverreal_training.study import jobs
from neverreal_training.study.arms import ARMS
from neverreal_training.study.inputs import Inputs, Settings
from neverreal_training.study.plan import plan_study
from neverreal_training.study.results import Answers


@dataclass(frozen=True, kw_only=True)
class MeansRecipe(GeneratorRecipe):
    family = "means"


class Means(Generator):
    def __init__(self, class_count, size):
        super().__init__({"class_count": class_count, "size": size}, class_count, size, 1)
        self.register_buffer("means", torch.zeros(class_count, size, size, 3))

    def forward(self, noise, labels):
        return (self.means[labels] + 9 * noise[..., None, None]).clamp(0, 255).byte()


def train(photos, recipe, context):
    generator = Means(context.class_count, photos.pixels.shape[1])
    for label, mean in enumerate(generator.means):
        mean.copy_(torch.tensor(photos.pixels[photos.labels == label].mean(0)))
    return generator


def test_a_new_arm_learns_from_a_new_familys_fakes(tiny_dataset, tmp_path, monkeypatch):
    family = Family({"smoke": MeansRecipe()}, train, lambda shape: Means(**shape), lambda *_: 1)
    monkeypatch.setitem(FAMILIES, "means", family)
    monkeypatch.setitem(ARMS, "imagined", replace(ARMS["synthetic"], name="imagined"))
    inputs = Inputs(Settings(RECIPES["smoke"].with_family("means"), "matched"), tiny_dataset)
    (job,) = (job for job in plan_study(inputs, [8], [0]) if job.arm == "imagined")
    for each in (*job.needs, job):
        jobs.run(each, Placement("cpu", 1), inputs, tmp_path, lambda fraction: None)
    answers = Answers.model_validate_json((tmp_path / job.name / "record.json").read_bytes())
    assert (answers.arm, answers.photographs, answers.fakes) == ("imagined", 0, 96)
    assert np.mean(answers.predictions == tiny_dataset.test.labels) > 0.6
