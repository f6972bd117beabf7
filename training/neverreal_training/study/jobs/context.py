"""What a job may read: its photographs, its fakes, and the outputs of the jobs that it needs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neverreal_training.data.dataset import Dataset, Images, Indices
from neverreal_training.engine.context import TrainContext
from neverreal_training.generators.trained import TrainedGenerator
from neverreal_training.metrics.features import Features
from neverreal_training.metrics.probe import Described
from neverreal_training.metrics.samples import scored_images
from neverreal_training.study.draws import draw, first_of_each
from neverreal_training.study.inputs import Inputs, Settings, StudyJob

FEATURES = "features.npz"


@dataclass(frozen=True)
class JobContext:
    job: StudyJob
    inputs: Inputs
    training: TrainContext

    @property
    def settings(self) -> Settings:
        return self.inputs.settings

    @property
    def dataset(self) -> Dataset:
        return self.inputs.dataset

    @property
    def chosen(self) -> Indices:
        """The same for every job of one size and seed."""
        return draw(self.dataset.train.labels, self.job.per_class, self.training.seed)

    @property
    def per_class(self) -> int:
        """For a job on all the photographs, the count of the largest class."""
        return self.job.per_class or int(np.bincount(self.dataset.train.labels).max())

    def photographs(self) -> Images:
        return self.dataset.train.take(self.chosen)

    def scored(self) -> Images:
        return scored_images(self.dataset, self.settings.split)

    def folder_of(self, kind: str) -> Path:
        need = next(need for need in self.job.needs if need.kind == kind)
        return self.training.folder.with_name(need.name)

    def generator(self) -> TrainedGenerator:
        """The mended one, for a job that waits for the replay check."""
        mended = any(need.kind == "replay" for need in self.job.needs)
        folder = self.folder_of("replay" if mended else "generator")
        return TrainedGenerator.load(folder, self.training.device)

    def all_fakes(self) -> Images:
        """As many as the recipe says, or as fit in its memory, but never fewer than the size."""
        recipe = self.settings.recipe
        one_of_each = self.training.class_count * self.dataset.train.pixels[0].nbytes
        affordable = min(recipe.fakes_per_class, recipe.fakes_bytes // one_of_each)
        return self.generator().draw(max(self.per_class, affordable), self.training.seed)

    def fakes(self) -> Images:
        """What the arms with fakes learn from."""
        if self.settings.protocol == "matched":
            return self.all_fakes()
        if (synthetic := self.inputs.synthetic) is not None:
            return synthetic
        counts = np.bincount(self.dataset.train.labels[self.chosen])
        fakes = self.generator().draw(self.per_class, self.training.seed)
        return fakes.take(first_of_each(fakes.labels, counts))

    def some_fakes(self, count: int) -> Images:
        """About `count`, to measure rather than to learn from."""
        if self.inputs.synthetic is not None:
            return self.inputs.synthetic
        per_class = -(-count // self.training.class_count)
        per_class = min(per_class, self.settings.recipe.fakes_per_class)
        return self.generator().draw(per_class, self.training.seed)

    def features(self) -> Features | None:
        path = self.folder_of("features") / FEATURES
        return Features.load(path) if path.exists() else None

    def fake_features(self) -> Described | None:
        path = self.folder_of("fake_features") / FEATURES
        if not path.exists():
            return None
        with np.load(path) as stored:
            return stored["features"], stored["labels"]
