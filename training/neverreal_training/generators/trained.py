"""A generator of any family: trained, stored and loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from neverreal_training.data.dataset import Images
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.loop import CHECKPOINT
from neverreal_training.engine.weights import load_weights, save_weights
from neverreal_training.generators.base import Generator
from neverreal_training.generators.collapse import SAMPLE, collapse_warnings
from neverreal_training.generators.families import FAMILIES
from neverreal_training.generators.family import GeneratorRecipe

WEIGHTS = "generator.safetensors"


@dataclass(frozen=True)
class TrainedGenerator:
    module: Generator
    family: str
    warnings: tuple[str, ...] = ()  # "{0}", "{1}", … stand for the class names

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "TrainedGenerator":
        tensors, note = load_weights(folder / WEIGHTS)
        family = note.get("family", "scratch")  # format 1 had no other
        module = FAMILIES[family].rebuild(note["shape"])
        module.load_state_dict(tensors)
        module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return cls(module.eval(), family, tuple(note["warnings"]))

    def save(self, folder: Path) -> None:
        note = {"family": self.family, "shape": self.module.shape, "warnings": self.warnings}
        save_weights(folder / WEIGHTS, self.module.state_dict(), note)

    @property
    def backbones(self) -> tuple[str, ...]:
        return FAMILIES[self.family].recipes["fast"].backbones

    def warnings_for(self, classes: Sequence[str]) -> list[str]:
        return [warning.format(*classes) for warning in self.warnings]

    def draw(self, per_class: int, seed: int) -> Images:
        return self.module.draw(per_class, seed)


def train_generator(
    photos: Images, recipe: GeneratorRecipe, context: TrainContext
) -> TrainedGenerator:
    if not (context.folder / WEIGHTS).exists():
        module = FAMILIES[recipe.family].train(photos, recipe, context)
        warnings = collapse_warnings(module.draw(SAMPLE, seed=0), photos)
        TrainedGenerator(module, recipe.family, warnings).save(context.folder)
    (context.folder / CHECKPOINT).unlink(missing_ok=True)
    return TrainedGenerator.load(context.folder, context.device)
