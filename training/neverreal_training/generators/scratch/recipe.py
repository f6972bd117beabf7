"""The settings of the `scratch` family, one row for each `--recipe`."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from neverreal_training.generators.family import GeneratorRecipe


@dataclass(frozen=True, kw_only=True)
class ScratchRecipe(GeneratorRecipe):
    family = "scratch"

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
    warm_lr: float
    generator_lr: float
    critic_lr: float
    orthogonal: bool  # orthogonalised updates (Muon) for hidden layers; otherwise Adam throughout
    betas: tuple[float, float]
    weight_decay: float  # keeps hidden layers small, and so still learning late in a run
    lr_decay: bool  # whether the adversarial learning rates warm up and decay
    penalty_weight: float
    penalty_share: float  # of each batch
    one_sided: bool
    sharpening: float  # of the images that the critic sees
    ema: float  # share of the steps that the shipped weights are averaged over
    full_set: int = 3900  # the photographs that the step counts are stated for
    encoder_widths: tuple[int, ...] = (16, 32, 64)
    warm_betas: tuple[float, float] = (0.9, 0.99)
    kl_weight: float = 5e-4
    reconstruction_weight: float = 70.0
    feature_weight: float = 5.0
    texture_weight: float = 0.1
    prior_by_appearance: bool = False  # whether the last prior groups photographs by their pixels
    # Each adds this share of the codes' spread within classes to a prior that replays photographs.
    widenings: tuple[float, ...] = (0.1, 0.1, 0.15, 0.2, 0.25)

    def steps(self, photographs: int) -> tuple[int, int]:
        """Warm and adversarial steps for a training set of this size."""
        scale = (photographs / self.full_set) ** self.growth
        warm, adversarial = (
            max(1, round(steps * scale)) if steps else 0
            for steps in (self.warm_steps, self.adversarial_steps)
        )
        return warm, adversarial

    def method(self) -> str:
        if self.warm_steps:
            return (
                "A conditional WGAN-GP with conditional batch norm and a projection critic, "
                "warm-started as the decoder of a variational autoencoder and sampled from a "
                "Gaussian mixture fitted to each class's codes."
            )
        return (
            "A conditional WGAN-GP with conditional batch norm, a projection critic and a normal "
            f"prior, with {self.critic_steps} critic steps to each generator step."
        )


def scratch_seconds(recipe: ScratchRecipe, photographs: int, size: int) -> float:
    stages = enumerate(pairwise(recipe.generator_widths))
    products = sum(a * b * 4**stage for stage, (a, b) in stages) * size**2 / 16
    warm, adversarial = recipe.steps(photographs)
    step = 0.005 + recipe.batch * recipe.critic_steps * products * 2e-10
    return (warm / 2 + adversarial) * step


_FAST = ScratchRecipe(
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
    warm_lr=2.5e-3,
    generator_lr=8e-4,
    critic_lr=1e-3,
    orthogonal=True,
    betas=(0.5, 0.99),
    weight_decay=0.1,
    lr_decay=True,
    penalty_weight=10,
    penalty_share=0.25,
    one_sided=True,
    sharpening=3,
    ema=0.02,
)

SCRATCH_RECIPES = {
    "fast": _FAST,
    "best": replace(
        _FAST,
        generator_widths=(192, 128, 64, 32),
        critic_widths=(32, 64, 96),
        warm_steps=10000,
        adversarial_steps=38000,
        component_photographs=32,
        prior_by_appearance=True,
        weight_decay=0.03,
        threaded=True,
    ),
    "reference": ScratchRecipe(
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
        warm_lr=0,
        generator_lr=1e-4,
        critic_lr=2e-4,
        orthogonal=False,
        betas=(0.0, 0.9),
        weight_decay=0,
        lr_decay=False,
        penalty_weight=10,
        penalty_share=1,
        one_sided=False,
        sharpening=0,
        ema=0,
        threaded=True,
    ),
    "smoke": replace(
        _FAST,
        latent_size=8,
        generator_widths=(16, 16, 8, 8),
        critic_widths=(4, 8, 8),
        batch=8,
        warm_steps=30,
        adversarial_steps=6,
        growth=0,
        warm_lr=3e-3,
    ),
}
