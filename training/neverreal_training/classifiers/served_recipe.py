"""What decides the served classifiers, besides the small network's recipe. Needs no torch."""

from dataclasses import dataclass, replace

from neverreal_training.engine.hub import DINOV2

# The side at which photographs are kept for the pretrained classifier.
DETAIL = 224


@dataclass(frozen=True)
class SceneRecipe:
    """Shares of each batch. The rest are composed scenes."""

    plain_share: float = 1 / 8  # unchanged, so that pictures like the training set stay known
    empty_share: float = 1 / 8  # scenes with nothing in them
    # Low, because the empty scenes are far easier to reject than photographs of other things.
    familiar_below: float = 0.05


@dataclass(frozen=True)
class FamiliarRecipe:
    components: int  # principal ones, each with a variance of its own
    quantile: float = 0.97  # of held-out distances
    margin: float = 1.1  # times that quantile is the threshold


@dataclass(frozen=True)
class ValidationRecipe:
    """Cross-validating the small network, and what is fitted to held-out answers."""

    folds: int = 4
    steps_share: float = 1 / 8  # of the served network's steps, for each fold's
    familiar: FamiliarRecipe = FamiliarRecipe(components=24)
    most_images: int = 2000  # that calibrate a network and describe what is familiar


@dataclass(frozen=True)
class PretrainedRecipe:
    network: str = DINOV2
    side: int = DETAIL  # that the backbone runs at
    depth: int | None = None  # keep only this many of its first stages
    stages: int = 5  # whose features are pooled
    # Passes through the backbone: for each class, but within these limits in all.
    passes_per_class: int = 400
    passes: tuple[int, int] = (1200, 4000)
    ridge_penalties: tuple[float, ...] = (0.03, 0.1, 0.3)
    logistic_c: float = 0.1
    familiar: FamiliarRecipe = FamiliarRecipe(components=8)
    int8_images: int = 24  # set its ranges, and as many measure its error; with none, no int8
    int8_loss: float = 0.0025  # the most accuracy that it may be expected to cost

    def passes_for(self, class_count: int) -> int:
        return min(max(self.passes_per_class * class_count, self.passes[0]), self.passes[1])

    def seconds_per_pass(self) -> float:
        """Roughly, on one core. It only orders jobs and estimates time left."""
        return 0.045 * (self.side / DETAIL) ** 2


@dataclass(frozen=True)
class DistilledRecipe:
    # The teacher is the pretrained classifier again, fitted to images as the student sees them.
    teacher: PretrainedRecipe = PretrainedRecipe(side=126, int8_images=0)
    # Images that the teacher labels: for each class, but within these limits in all.
    bank_per_class: int = 400
    bank: tuple[int, int] = (1600, 4000)
    fake_share: float = 0.5  # of the bank; the rest are cropped and blended photographs
    photograph_share: float = 0.25  # of each batch, with their own labels; the rest is the bank
    steps_share: float = 1.0  # of the served network's steps
    lr: float = 2e-3
    least_bank_crop: float = 0.55  # of the side, before the teacher looks
    least_crop: float = 0.65  # and again, in each step
    most_blend: float = 0.5  # MixUp's largest share of another image
    softening: float = 2.0  # the temperature of the teacher's answers
    channels: int = 48  # principal components of its features that the student regresses
    map_weight: float = 4.0
    summary_weight: float = 2.0

    def bank_for(self, class_count: int) -> int:
        return min(max(self.bank_per_class * class_count, self.bank[0]), self.bank[1])


@dataclass(frozen=True)
class ModelRecipe:
    scenes: SceneRecipe = SceneRecipe()
    validation: ValidationRecipe = ValidationRecipe()
    pretrained: PretrainedRecipe = PretrainedRecipe()
    distilled: DistilledRecipe = DistilledRecipe()
    # Photographs lie further from fakes than other fakes do.
    familiar_from_fakes: FamiliarRecipe = FamiliarRecipe(components=24, margin=2.0)
    # A fold's network is weaker than the served one, so its temperature is raised to this power.
    temperature_power: float = 0.5

    def with_network(self, network: str | None) -> "ModelRecipe":
        """A backbone picked by hand is used whole and at the usual side, whatever the budget."""
        if network is None:
            return self
        pretrained = PretrainedRecipe(network, passes=self.pretrained.passes)
        teacher = replace(pretrained, int8_images=0)
        return replace(
            self, pretrained=pretrained, distilled=replace(self.distilled, teacher=teacher)
        )


_SLIVER = PretrainedRecipe(side=28, depth=1, passes=(64, 64), int8_images=0)
SMOKE_MODEL = ModelRecipe(
    validation=ValidationRecipe(folds=2, steps_share=0.5, most_images=100),
    pretrained=_SLIVER,
    distilled=DistilledRecipe(teacher=_SLIVER, bank=(32, 32), channels=8),
)
