"""The family's row of the table. torch is imported only where a generator is built."""

from typing import TYPE_CHECKING, Any

from neverreal_training.generators.family import Family
from neverreal_training.generators.guided.recipe import GUIDED_RECIPES, guided_seconds

if TYPE_CHECKING:
    from neverreal_training.generators.base import Generator


def _train(*arguments: Any) -> "Generator":
    from neverreal_training.generators.guided.train import train

    return train(*arguments)


def _rebuild(shape: dict[str, Any]) -> "Generator":
    from neverreal_training.generators.guided.generator import GuidedGenerator

    return GuidedGenerator(**shape)


GUIDED = Family(GUIDED_RECIPES, _train, _rebuild, guided_seconds)
