"""The small classifiers that are exported: calibrated, and able to say what is familiar."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from neverreal_training.classifiers.augment import augment
from neverreal_training.classifiers.calibration import temperature
from neverreal_training.classifiers.familiarity import FAMILIAR_BELOW, Familiarity, fit_familiarity
from neverreal_training.classifiers.folds import assign_folds, spread_evenly
from neverreal_training.classifiers.mixing import train_fakes_first
from neverreal_training.classifiers.networks import SmallNetwork
from neverreal_training.classifiers.recipe import ClassifierRecipe, MixingRecipe
from neverreal_training.classifiers.scenes.train import fit_on_scenes, ground_for
from neverreal_training.classifiers.served_recipe import (
    FamiliarRecipe,
    ModelRecipe,
    ValidationRecipe,
)
from neverreal_training.data.dataset import Images
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.inference import in_batches
from neverreal_training.engine.loop import CHECKPOINT, reseed
from neverreal_training.engine.pixels import to_signed
from neverreal_training.engine.weights import load_weights, save_weights

WEIGHTS = "classifier.safetensors"
# Later layers are so bent on the classes that they map anything at all to one of them.
_TEXTURE_LAYERS = 3


class SmallClassifier(nn.Module):
    """Pixels in; probabilities and the score behind `familiar` out, as it is exported."""

    def __init__(
        self,
        network: SmallNetwork,
        class_count: int,
        familiarity: Familiarity | None,
        temperature: float = 1.0,
    ) -> None:
        """With no `familiarity`, the network has an output for "none of the classes"."""
        super().__init__()
        self.network, self.familiarity = network, familiarity
        self.class_count, self.temperature = class_count, temperature

    def forward(self, pixels: Tensor) -> Tensor:
        logits, texture = _with_texture(self.network, to_signed(pixels))
        probabilities = (logits[:, : self.class_count] / self.temperature).softmax(1)
        if self.familiarity is None:
            return torch.cat([probabilities, logits.softmax(1)[:, self.class_count :]], 1)
        return torch.cat([probabilities, self.familiarity(texture)], 1)


@dataclass(frozen=True)
class Provenance:
    layers: tuple[tuple[int, int], ...]
    photographs: int
    fakes: int
    familiar_below: float = FAMILIAR_BELOW
    teacher: tuple[str, str] | None = None  # its backbone's name and licence


@dataclass(frozen=True)
class ServedClassifier:
    module: SmallClassifier
    provenance: Provenance

    @property
    def composed_scenes(self) -> bool:
        return self.module.familiarity is None

    def save(self, folder: Path) -> None:
        module = self.module
        note = {"class_count": module.class_count, "temperature": module.temperature}
        save_weights(folder / WEIGHTS, module.state_dict(), note | asdict(self.provenance))
        (folder / CHECKPOINT).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: Path) -> "ServedClassifier":
        tensors, note = load_weights(folder / WEIGHTS)
        parts = {name.partition(".")[::2]: tensor for name, tensor in tensors.items()}
        distance = {name: part for (owner, name), part in parts.items() if owner == "familiarity"}
        module = SmallClassifier(
            SmallNetwork(note["layers"], len(tensors["network.head.bias"])),
            note.pop("class_count"),
            Familiarity(**distance) if distance else None,
            note.pop("temperature"),
        )
        module.load_state_dict(tensors)
        return cls(module.eval(), Provenance(**note))


def train_served_classifier(
    photos: Images | None,
    fakes: Images | None,
    recipe: ClassifierRecipe,
    model: ModelRecipe,
    context: TrainContext,
    unseen_fakes: Images | None = None,
    mixing: MixingRecipe | None = None,
    scenes: bool = True,
) -> None:
    """One that sees no photograph is calibrated here, on `unseen_fakes`; the others on folds."""
    given = [images for images in (photos, fakes) if images is not None]
    ground, validation = ground_for(given[0], context) if scenes else None, model.validation
    if photos and fakes and mixing and ground is None:
        classes = range(context.class_count)
        network = train_fakes_first(photos, fakes, classes, recipe, mixing, context)[0].network
        assert isinstance(network, SmallNetwork)
    else:
        network = fit_on_scenes(given, ground, recipe, model.scenes, context)
    familiar = validation.familiar if photos else model.familiar_from_fakes
    module = SmallClassifier(
        network,
        context.class_count,
        familiarity_of(network, given[0], familiar, validation, context)
        if ground is None
        else None,
    )
    if unseen_fakes is not None:
        reseed(context.device, context.seed)
        logits = in_batches(
            lambda images: network(augment(images, recipe.augmentation, context.mirror)),
            unseen_fakes.pixels,
            context.device,
        )[:, : context.class_count]
        # Fakes are easier than photographs, so they are never a reason to be surer.
        module.temperature = max(1.0, temperature(logits.numpy(), unseen_fakes.labels))
    familiar_below = FAMILIAR_BELOW if ground is None else model.scenes.familiar_below
    provenance = Provenance(recipe.layers, len(photos or ()), len(fakes or ()), familiar_below)
    ServedClassifier(module, provenance).save(context.folder)


def familiarity_of(
    network: SmallNetwork,
    images: Images,
    recipe: FamiliarRecipe,
    validation: ValidationRecipe,
    context: TrainContext,
) -> Familiarity:
    some = images.take(spread_evenly(images.labels, validation.most_images, context.seed))
    texture = in_batches(
        lambda batch: _with_texture(network, batch)[1], some.pixels, context.device
    )
    return fit_familiarity(texture, assign_folds(some, validation.folds, context.seed), recipe)


def _with_texture(network: SmallNetwork, images: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and how strongly each early filter responds."""
    features = images
    responses: list[Tensor] = []
    for layer in network.body:
        features = layer(features)
        if isinstance(layer, nn.ReLU) and len(responses) < _TEXTURE_LAYERS:
            responses.append(nn.functional.adaptive_avg_pool2d(features, 1).flatten(1))
    return network.logits(features), (torch.cat(responses, 1) + 0.02).log()
