"""What a job may read: its photographs, its fakes, and the outputs of the jobs that it needs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neverreal_training.data.dataset import Images, Indices
from neverreal_training.gan.trained import TrainedGenerator
from neverreal_training.job import Job
from neverreal_training.study.analysis.features import Features
from neverreal_training.study.draws import draw, first_of_each
from neverreal_training.study.work import Inputs, Kind, Settings, Task

FEATURES = "features.npz"
FAKES_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Context:
    task: Task
    settings: Settings
    inputs: Inputs
    job: Job

    @property
    def chosen(self) -> Indices:
        """The same for every job of one size and seed."""
        return draw(self.inputs.dataset.train.labels, self.task.size, self.job.seed)

    @property
    def size(self) -> int:
        """Per class; for a job on all the photographs, that of the largest class."""
        return self.task.size or int(np.bincount(self.inputs.dataset.train.labels).max())

    def photographs(self) -> Images:
        return self.inputs.dataset.train.take(self.chosen)

    def folder_of(self, kind: Kind) -> Path:
        return next(self.job.folder.with_name(n.name) for n in self.task.needs if n.kind == kind)

    def generator(self) -> TrainedGenerator:
        return TrainedGenerator.load(self.folder_of("generator"), self.job.device)

    def all_fakes(self) -> Images:
        """As many as the recipe says, unless many classes or large images would fill the memory."""
        one_of_each = self.job.class_count * self.inputs.dataset.train.pixels[0].nbytes
        affordable = max(self.size, FAKES_BYTES // one_of_each)
        per_class = min(self.settings.recipe.fakes_per_class, affordable)
        return self.generator().draw(per_class, self.job.seed)

    def fakes(self) -> Images:
        """What the synthetic and mixed arms learn from."""
        if self.settings.protocol == "matched":
            return self.all_fakes()
        if (synthetic := self.inputs.synthetic) is not None:
            return synthetic
        counts = np.bincount(self.inputs.dataset.train.labels[self.chosen])
        fakes = self.generator().draw(self.size, self.job.seed)
        return fakes.take(first_of_each(fakes.labels, counts))

    def some_fakes(self, count: int) -> Images:
        """About `count`, to measure rather than to learn from."""
        if self.inputs.synthetic is not None:
            return self.inputs.synthetic
        per_class = min(-(-count // self.job.class_count), self.settings.recipe.fakes_per_class)
        return self.generator().draw(per_class, self.job.seed)

    def features(self) -> Features | None:
        path = self.folder_of("features") / FEATURES
        return Features.load(path) if path.exists() else None
