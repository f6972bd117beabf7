"""Everything that decides how a classifier is built and trained. Needs no torch."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Augmentation:
    """The most that an image is changed, either way."""

    turn: float = 0.3  # radians
    zoom: float = 1.2
    stretch: float = 1.1
    shift: float = 0.12  # of half the side
    light: float = 1.3
    saturation: float = 1.3
    tint: float = 0.03  # a standard deviation


@dataclass(frozen=True)
class ClassifierRecipe:
    layers: tuple[tuple[int, int], ...]  # of the small network: each convolution's width and stride
    batch: int
    steps: int  # for three classes
    lr: float
    network: str | None = None  # a timm model in the small network's place
    pretrained: bool = False
    input_size: int | None = None  # of a timm model; by default the images', if it takes that
    growth: float = 0.6  # steps scale with the number of classes to this power
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.05
    label_smoothing: float = 0.05
    augmentation: Augmentation = Augmentation()

    def steps_for(self, class_count: int) -> int:
        return round(self.steps * max(1, class_count / 3) ** self.growth)

    def with_network(self, network: str | None, pretrained: bool) -> "ClassifierRecipe":
        if network is None:
            return self
        # Fine-tuning must not wipe out what the weights know.
        lr = 2e-4 if pretrained else 1e-3
        return replace(self, network=network, pretrained=pretrained, lr=lr)


@dataclass(frozen=True)
class MixingRecipe:
    """Half of the steps on fakes alone; then photographs, with as many fakes as proved useful."""

    most_fakes: float = 0.5  # of each batch, for fakes that teach every photograph's class
    strictness: float = 4.0  # the share falls with this power of how well they teach it
    most_judged: int = 1000  # training photographs that measure that


def classifier_seconds(recipe: ClassifierRecipe, class_count: int, size: int) -> float:
    """Roughly, for the small network on one core. It only orders jobs and estimates time left."""
    products, inputs, area = 0.0, 3, float(size**2)
    for width, stride in recipe.layers:
        area /= stride**2
        products += 9 * inputs * width * area
        inputs = width
    return recipe.steps_for(class_count) * (0.002 + recipe.batch * products * 3.5e-11)
