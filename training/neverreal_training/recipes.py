"""The recipes: every setting of a training run, one row each."""

from dataclasses import dataclass, replace
from typing import Literal

# Step counts are stated for three classes of 1,300 photographs.
FULL_SET = 3900


@dataclass(frozen=True)
class GeneratorRecipe:
    networks: Literal["compact", "reference"]
    latent_size: int
    generator_widths: tuple[int, ...]  # from 4×4 upwards
    critic_widths: tuple[int, ...]  # from the image downwards
    batch: int
    warm_steps: int  # as the decoder of an autoencoder; with none, the prior stays normal
    adversarial_steps: int  # generator steps
    growth: float  # steps scale with the number of photographs to this power
    component_photographs: int  # in the prior; a longer run remembers more, so it needs more
    critic_steps: int  # for each generator step
    warm_rate: float
    generator_rate: float
    critic_rate: float
    orthogonal: bool  # orthogonalised updates (Muon) for hidden layers; otherwise Adam throughout
    betas: tuple[float, float]
    weight_decay: float  # keeps hidden layers small, and so still learning late in a run
    decay: bool  # whether the adversarial learning rates warm up and decay
    penalty_weight: float
    penalty_share: float  # of each batch
    one_sided: bool
    sharpening: float  # of the images that the critic sees
    averaging: float  # share of the steps that the shipped weights are averaged over
    seconds_per_step: float  # rough, on one core; only orders jobs and estimates time left

    def steps(self, photographs: int) -> tuple[int, int]:
        """Warm and adversarial steps for a training set of this size."""
        scale = (photographs / FULL_SET) ** self.growth
        warm, adversarial = (
            max(1, round(steps * scale)) if steps else 0
            for steps in (self.warm_steps, self.adversarial_steps)
        )
        return warm, adversarial

    def cost(self, photographs: int) -> float:
        warm, adversarial = self.steps(photographs)
        return (warm / 2 + adversarial) * self.seconds_per_step


@dataclass(frozen=True)
class ClassifierRecipe:
    layers: tuple[tuple[int, int], ...]  # width and stride of each convolution
    batch: int
    steps: int
    rate: float
    seconds_per_step: float

    def steps_for(self, class_count: int) -> int:
        """`steps` is for three classes; more classes have more to tell apart."""
        return round(self.steps * max(1, class_count / 3) ** 0.6)

    def cost(self) -> float:
        return self.steps * self.seconds_per_step


@dataclass(frozen=True)
class Recipe:
    name: str
    method: str  # one sentence for reports
    protocol: Literal["matched", "shared"]
    seeds: int
    fakes_per_class: int  # under `matched`
    generator: GeneratorRecipe
    classifier: ClassifierRecipe  # of the study's cells
    served: ClassifierRecipe


_FAST = Recipe(
    name="fast",
    method=(
        "A conditional WGAN-GP with conditional batch norm and a projection critic, warm-started "
        "as the decoder of a variational autoencoder and sampled from a Gaussian mixture fitted "
        "to each class's codes."
    ),
    protocol="matched",
    seeds=3,
    fakes_per_class=1300,
    generator=GeneratorRecipe(
        networks="compact",
        latent_size=32,
        generator_widths=(128, 96, 48, 24),
        critic_widths=(16, 32, 64),
        batch=16,
        warm_steps=900,
        adversarial_steps=850,
        growth=0.33,
        component_photographs=12,
        critic_steps=1,
        warm_rate=2.5e-3,
        generator_rate=8e-4,
        critic_rate=1e-3,
        orthogonal=True,
        betas=(0.5, 0.99),
        weight_decay=0.1,
        decay=True,
        penalty_weight=10,
        penalty_share=0.25,
        one_sided=True,
        sharpening=3,
        averaging=0.02,
        seconds_per_step=0.12,
    ),
    classifier=ClassifierRecipe(
        layers=((16, 2), (32, 2), (32, 1), (64, 2), (64, 1)),
        batch=32,
        steps=300,
        rate=2e-3,
        seconds_per_step=0.03,
    ),
    served=ClassifierRecipe(
        layers=((16, 2), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), (128, 1)),
        batch=32,
        steps=2400,
        rate=2e-3,
        seconds_per_step=0.12,
    ),
)

_BEST = replace(
    _FAST,
    name="best",
    generator=replace(
        _FAST.generator,
        generator_widths=(192, 128, 64, 32),
        critic_widths=(32, 64, 96),
        warm_steps=10000,
        adversarial_steps=38000,
        component_photographs=32,
        weight_decay=0.03,
        seconds_per_step=0.25,
    ),
    served=replace(_FAST.served, steps=5000),
)

_REFERENCE = replace(
    _FAST,
    name="reference",
    method=(
        "A conditional WGAN-GP with conditional batch norm, a residual projection critic and a "
        "normal prior, trained for 100 epochs with three critic steps to each generator step."
    ),
    protocol="shared",
    seeds=1,
    generator=GeneratorRecipe(
        networks="reference",
        latent_size=128,
        generator_widths=(256, 256, 128, 64, 32),
        critic_widths=(64, 128, 256, 512),
        batch=64,
        warm_steps=0,
        adversarial_steps=2033,  # 100 epochs of 61 critic steps
        growth=1,
        component_photographs=0,
        critic_steps=3,
        warm_rate=0,
        generator_rate=1e-4,
        critic_rate=2e-4,
        orthogonal=False,
        betas=(0.0, 0.9),
        weight_decay=0,
        decay=False,
        penalty_weight=10,
        penalty_share=1,
        one_sided=False,
        sharpening=0,
        averaging=0,
        seconds_per_step=40,
    ),
)

_SMOKE_CLASSIFIER = ClassifierRecipe(
    layers=((8, 2), (16, 2), (16, 2)), batch=16, steps=30, rate=4e-3, seconds_per_step=0.008
)
_SMOKE = replace(
    _FAST,
    name="smoke",
    method="A few steps of tiny networks, for testing the machinery; its figures mean nothing.",
    seeds=1,
    fakes_per_class=32,
    generator=replace(
        _FAST.generator,
        latent_size=8,
        generator_widths=(16, 16, 8, 8),
        critic_widths=(4, 8, 8),
        batch=8,
        warm_steps=30,
        adversarial_steps=6,
        growth=0,
        warm_rate=3e-3,
        seconds_per_step=0.03,
    ),
    classifier=_SMOKE_CLASSIFIER,
    served=_SMOKE_CLASSIFIER,
)

RECIPES = {recipe.name: recipe for recipe in (_FAST, _BEST, _REFERENCE, _SMOKE)}
