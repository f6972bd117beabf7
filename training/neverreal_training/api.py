"""The long commands as Python objects. Their fields are the command line's options."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from neverreal_training.workflows.options import Options, StudyOptions

if TYPE_CHECKING:
    from neverreal_training.study.results import Results


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """`neverreal train`: a model to serve, from all the training photographs."""

    def run(self) -> Path:
        """Train, or go on training, and return the model folder."""
        from neverreal_training.workflows.model import run_training

        return run_training(self)


@dataclass(frozen=True, kw_only=True)
class Study(StudyOptions):
    """`neverreal grid`; or `neverreal audit`, when given a folder of `synthetic` images."""

    def run(self) -> "Results":
        """Run the study, or go on with it, and return what it wrote to `results.json`."""
        from neverreal_training.workflows.study import run_study

        return run_study(self)
