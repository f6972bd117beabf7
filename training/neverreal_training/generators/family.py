"""What a generator family provides. Needs no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from neverreal_training.data.dataset import Images
    from neverreal_training.engine.context import TrainContext
    from neverreal_training.generators.base import Generator


@dataclass(frozen=True, kw_only=True)
class GeneratorRecipe:
    """A family adds every setting that changes its weights, and no estimate of time."""

    family: ClassVar[str]
    backbones: ClassVar[tuple[str, ...]] = ()  # the pretrained networks that it learns through
    threaded: bool = False  # so long that a run's only generator takes every core

    def method(self) -> str:
        """One sentence for reports."""
        raise NotImplementedError


@dataclass(frozen=True)
class Family:
    recipes: Mapping[str, GeneratorRecipe]  # by `--recipe`
    train: Callable[["Images", Any, "TrainContext"], "Generator"]  # from its checkpoint, if any
    rebuild: Callable[[dict[str, Any]], "Generator"]  # untrained, from `Generator.shape`
    seconds: Callable[[Any, int, int], float]  # rough, from a recipe, photographs and image side
