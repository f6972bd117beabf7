"""The family's row of the table. torch is imported only where a generator is built."""

from typing import TYPE_CHECKING, Any

from neverreal_training.generators.family import Family
from neverreal_training.generators.scratch.recipe import SCRATCH_RECIPES, scratch_seconds

if TYPE_CHECKING:
    from neverreal_training.generators.base import Generator


def _train(*arguments: Any) -> "Generator":
    from neverreal_training.generators.scratch.train import train

    return train(*arguments)


def _rebuild(shape: dict[str, Any]) -> "Generator":
    from neverreal_training.generators.scratch.generator import ScratchGenerator

    return ScratchGenerator(**shape)


SCRATCH = Family(SCRATCH_RECIPES, _train, _rebuild, scratch_seconds)
