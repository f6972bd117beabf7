"""The classifiers that are exported: the study's arms again, on scenes where the data allows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neverreal_training.classifiers.networks import Classifier, SmallNetwork
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.classifiers.scenes.compose import LAYERS, compose, empty_scenes
from neverreal_training.classifiers.scenes.cutouts import cut_out, plain_ground
from neverreal_training.classifiers.train import Sampler, augmented_sampler, fit
from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.loop import CHECKPOINT
from neverreal_training.engine.weights import load_weights, save_weights

WEIGHTS = "classifier.safetensors"
# Of each batch: pictures as they were, so that ones like the training set are still known, and
# scenes with nothing in them. The rest are composed scenes.
PLAIN_SHARE = 1 / 8
EMPTY_SHARE = 1 / 8
# Low, because the empty scenes are far easier to reject than photographs of other things.
FAMILIAR_BELOW = 0.05


@dataclass(frozen=True)
class ServedClassifier:
    module: Classifier
    photographs: int
    fakes: int
    composed_scenes: bool

    @classmethod
    def load(cls, folder: Path) -> "ServedClassifier":
        tensors, note = load_weights(folder / WEIGHTS)
        module = Classifier(SmallNetwork(note["layers"], note["outputs"]), note["class_count"])
        module.load_state_dict(tensors)
        return cls(module.eval(), note["photographs"], note["fakes"], note["composed_scenes"])


def scene_sampler(
    images: Images, ground: np.ndarray, recipe: ClassifierRecipe, context: TrainContext
) -> Sampler:
    cutouts = ClassBalancedPool(
        replace(images, pixels=cut_out(images.pixels, ground)), context.device
    )
    plain = augmented_sampler(images, recipe, context)

    def draw(count: int) -> tuple[Tensor, Tensor]:
        unchanged, labels = plain(round(count * PLAIN_SHARE))
        empty = empty_scenes(round(count * EMPTY_SHARE), unchanged.shape[2], context.device)
        nothing = torch.full((len(empty),), context.class_count, device=context.device)
        picks = cutouts.pick(count - len(unchanged) - len(empty), LAYERS)
        scenes = compose(cutouts.pixels[picks], context.mirror)
        return (
            torch.cat([scenes, unchanged, empty]),
            torch.cat([cutouts.labels[picks[:, 0]], labels, nothing]),
        )

    return draw


def train_served_classifier(
    photos: Images | None, fakes: Images | None, recipe: ClassifierRecipe, context: TrainContext
) -> None:
    given = [images for images in (photos, fakes) if images is not None]
    # Scenes turn objects freely, which is wrong where even a mirror changes the class.
    ground = plain_ground(given[0].pixels) if context.mirror else None
    samplers = [
        augmented_sampler(images, recipe, context)
        if ground is None
        else scene_sampler(images, ground, recipe, context)
        for images in given
    ]
    outputs = context.class_count + (ground is not None)
    classifier = fit(samplers, outputs, recipe, context)
    note = {
        "layers": recipe.layers,
        "class_count": context.class_count,
        "outputs": outputs,
        "photographs": len(photos or ()),
        "fakes": len(fakes or ()),
        "composed_scenes": ground is not None,
    }
    save_weights(context.folder / WEIGHTS, classifier.state_dict(), note)
    (context.folder / CHECKPOINT).unlink(missing_ok=True)
