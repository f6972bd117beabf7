"""The recipes: one row for each budget. A generator's settings are its family's."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from neverreal_training.classifiers.recipe import ClassifierRecipe, MixingRecipe
from neverreal_training.classifiers.served_recipe import SMOKE_MODEL, ModelRecipe
from neverreal_training.generators.families import FAMILIES
from neverreal_training.generators.family import GeneratorRecipe
from neverreal_training.metrics.probe import ProbeRecipe
from neverreal_training.metrics.recipe import MetricsRecipe


@dataclass(frozen=True)
class Recipe:
    name: str
    protocol: Literal["matched", "shared"]
    seeds: int
    fakes_per_class: int  # under `matched`
    generator: GeneratorRecipe
    classifier: ClassifierRecipe  # of the study's cells
    mixing: MixingRecipe | None  # with none, half of every mixed batch is fake
    served: ClassifierRecipe
    metrics: MetricsRecipe
    probe: ProbeRecipe
    model: ModelRecipe  # the rest of what decides the served classifiers
    fakes_bytes: int = 256 * 2**20  # fewer fakes are drawn where they would not fit in this
    filmed_steps: int = 300  # the most that the study's classifiers take on filmed images
    caveat: str = ""

    @property
    def method(self) -> str:
        return self.caveat or self.generator.method()

    def with_family(self, family: str) -> "Recipe":
        return replace(self, generator=FAMILIES[family].recipes[self.name])

    def for_filmed_images(self) -> "Recipe":
        """Every arm scores alike on these within a few steps, and more would only cost time."""
        steps = min(self.classifier.steps, self.filmed_steps)
        return replace(self, classifier=replace(self.classifier, steps=steps), mixing=None)

    def described(self) -> dict[str, Any]:
        """As results and manifests hold it."""
        described = {"name": self.name, "method": self.method, **asdict(self)}
        described["generator"] = {"family": self.generator.family, **asdict(self.generator)}
        return described


_FAST = Recipe(
    name="fast",
    protocol="matched",
    seeds=3,
    fakes_per_class=1300,
    metrics=MetricsRecipe(),
    probe=ProbeRecipe(),
    model=ModelRecipe(),
    generator=FAMILIES["scratch"].recipes["fast"],
    classifier=ClassifierRecipe(
        layers=((16, 2), (32, 2), (32, 1), (64, 2), (64, 1)), batch=32, steps=700, lr=2e-3
    ),
    mixing=MixingRecipe(),
    served=ClassifierRecipe(
        layers=((16, 2), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), (128, 1)),
        batch=32,
        steps=2400,
        lr=2e-3,
    ),
)
_BEST = replace(_FAST, name="best", served=replace(_FAST.served, steps=5000))
_REFERENCE = replace(_FAST, name="reference", protocol="shared", seeds=1)

_SMOKE_CLASSIFIER = ClassifierRecipe(layers=((8, 2), (16, 2), (16, 2)), batch=16, steps=30, lr=4e-3)
_SMOKE = replace(
    _FAST,
    name="smoke",
    caveat="A few steps of tiny networks, for testing the machinery; its figures mean nothing.",
    seeds=1,
    fakes_per_class=32,
    probe=ProbeRecipe(fakes_per_class=16),
    classifier=_SMOKE_CLASSIFIER,
    mixing=None,
    served=_SMOKE_CLASSIFIER,
    model=SMOKE_MODEL,
    metrics=MetricsRecipe(feature_size=32, most_checked=60, most_described=60),
)

RECIPES = {
    recipe.name: recipe.with_family("scratch") for recipe in (_FAST, _BEST, _REFERENCE, _SMOKE)
}
