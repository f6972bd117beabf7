"""The settings of the `guided` family, one row for each `--recipe`."""

from dataclasses import dataclass, replace

from neverreal_training.classifiers.recipe import ClassifierRecipe, classifier_seconds
from neverreal_training.engine.hub import RESNET
from neverreal_training.generators.family import GeneratorRecipe
from neverreal_training.metrics.recipe import ReplayRecipe

_GUIDE = ClassifierRecipe(
    layers=((16, 2), (32, 2), (32, 1), (64, 2), (64, 1)), batch=32, steps=300, lr=2e-3
)


@dataclass(frozen=True)
class LossWeights:
    divergence: float = 2e-3  # of the layouts from normal noise
    warm_pixels: float = 3.0
    guide: float = 1.0
    # These four compare a fake with its photograph position by position, as far as it was shown it.
    pixels: float = 1.8
    features: float = 1.0
    guide_maps: float = 0.25
    hinted: float = 1.5  # a hinted fake's part in those, beside a reconstruction's
    # These ignore position.
    moments: float = 0.5
    patches: float = 1.0
    texture: float = 1.0
    feature_critic: float = 0.3
    pixel_critic: float = 0.02
    anchor: float = 0.1  # on the arranger's changes: left free, it draws one layout for all noise


@dataclass(frozen=True, kw_only=True)
class GuidedRecipe(GeneratorRecipe):
    family = "guided"
    backbones = (RESNET,)

    widths: tuple[int, ...] = (128, 96, 48, 24)  # of the decoder, from 4×4 upwards
    width: int = 64  # of the encoder, the arranger and the feature critic
    critic_widths: tuple[int, ...] = (16, 32, 64)
    code_size: int = 48
    code_noise: float = 0.3
    component_photographs: int = 8  # in the prior of the codes
    least_component: float = ReplayRecipe.least_component  # so a study's fakes are the export's
    layout_channels: int = 6
    rank: int = 48  # of a class's own covariance of layouts; at most half its photographs
    borrowed: float = 3.0  # photographs' worth of the other classes in that covariance
    views: int = 4000  # of the photographs, that the prior of the layouts is fitted to
    warped_share: float = 0.6  # of the reconstructions
    symmetries: bool = True  # whether to use the flips that leave the photographs as they were
    warm_batch: int = 16
    warm_steps: int = 500
    batch: int = 10
    rebuilt: int = 1  # of the batch; the others come from the prior
    hint: float = 0.8  # the largest share of its photograph's layout that one of those gets
    adversarial_steps: int = 1350
    full_set: int = 400  # the photographs that the step counts are stated for
    growth: float = 0.25  # steps scale with the number of photographs to this power
    warm_lr: float = 2.5e-3
    generator_lr: float = 2.5e-3
    critic_lr: float = 1e-3
    warm_betas: tuple[float, float] = (0.9, 0.99)
    betas: tuple[float, float] = (0.5, 0.99)
    weight_decay: float = 0.1
    penalty_weight: float = 10.0
    sharpening: float = 3.0  # of the images that the pixel critic sees
    ema: float = 0.03  # share of the adversarial steps that the shipped weights are averaged over
    stretches: tuple[float, ...] = (1.07,) * 5  # of the layouts' prior, while fakes lie too near
    weights: LossWeights = LossWeights()
    guide: ClassifierRecipe = _GUIDE

    def plenty(self, photographs: int) -> float:
        """Below 1 for a set so small that its photographs would be learnt by their codes."""
        return min(1, photographs / (3 * self.code_size))

    def steps(self, photographs: int) -> tuple[int, int]:
        """Warm and adversarial steps for a training set of this size."""
        scale = (photographs / self.full_set) ** self.growth
        scale *= self.plenty(photographs) ** 0.5
        return round(self.warm_steps * scale), round(self.adversarial_steps * scale)

    def method(self) -> str:
        return (
            "A conditional WGAN-GP, warm-started as the decoder of a spatial autoencoder, which "
            f"also learns through the frozen features of timm/{RESNET} (pretrained on ImageNet) "
            "and of a small classifier of the same photographs."
        )


def guided_seconds(recipe: GuidedRecipe, photographs: int, size: int) -> float:
    warm, adversarial = recipe.steps(photographs)
    decoder = 2e-5 * sum(recipe.widths[1:]) * (size / 64) ** 2
    features = 0.009 * max(1, size / 64) ** 2
    return (
        classifier_seconds(recipe.guide, 5, size)
        + warm * recipe.warm_batch * decoder
        + adversarial * recipe.batch * (decoder + features)
    )


_FAST = GuidedRecipe()

GUIDED_RECIPES = {
    "fast": _FAST,
    "best": replace(
        _FAST, widths=(160, 128, 64, 32), warm_steps=1000, adversarial_steps=4000, threaded=True
    ),
    "smoke": replace(
        _FAST,
        widths=(16, 16, 8, 8),
        width=8,
        critic_widths=(4, 8, 8),
        code_size=8,
        layout_channels=2,
        rank=4,
        views=64,
        warm_batch=8,
        warm_steps=20,
        batch=4,
        adversarial_steps=4,
        growth=0,
        guide=replace(_GUIDE, layers=((8, 2), (16, 2)), batch=16, steps=10),
    ),
}
