"""The classifiers that are exported: the study's arms again, on scenes where the data allows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neverreal_training.batches import ClassBalancedPool
from neverreal_training.classify.cutouts import cut_out, plain_ground
from neverreal_training.classify.scenes import LAYERS, compose, empty_scenes
from neverreal_training.classify.train import Source, augmented_source, fit
from neverreal_training.data.dataset import Images
from neverreal_training.job import Job
from neverreal_training.loop import CHECKPOINT
from neverreal_training.models.classifier import Classifier, SmallNetwork
from neverreal_training.recipes import ClassifierRecipe
from neverreal_training.weights import load_weights, save_weights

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


def scene_source(images: Images, ground: np.ndarray, job: Job) -> Source:
    cutouts = ClassBalancedPool(replace(images, pixels=cut_out(images.pixels, ground)), job.device)
    plain = augmented_source(images, job)

    def draw(count: int) -> tuple[Tensor, Tensor]:
        unchanged, labels = plain(round(count * PLAIN_SHARE))
        empty = empty_scenes(round(count * EMPTY_SHARE), unchanged.shape[2], job.device)
        nothing = torch.full((len(empty),), job.class_count, device=job.device)
        picks = cutouts.pick(count - len(unchanged) - len(empty), LAYERS)
        scenes = compose(cutouts.pixels[picks], job.mirror)
        return (
            torch.cat([scenes, unchanged, empty]),
            torch.cat([cutouts.labels[picks[:, 0]], labels, nothing]),
        )

    return draw


def train_served_classifier(
    photos: Images | None, fakes: Images | None, recipe: ClassifierRecipe, job: Job
) -> None:
    given = [images for images in (photos, fakes) if images is not None]
    # Scenes turn objects freely, which is wrong where even a mirror changes the class.
    ground = plain_ground(given[0].pixels) if job.mirror else None
    sources = [
        augmented_source(images, job) if ground is None else scene_source(images, ground, job)
        for images in given
    ]
    outputs = job.class_count + (ground is not None)
    classifier = fit(sources, given[0].pixels.shape[1], outputs, recipe, job)
    note = {
        "layers": recipe.layers,
        "class_count": job.class_count,
        "outputs": outputs,
        "photographs": len(photos or ()),
        "fakes": len(fakes or ()),
        "composed_scenes": ground is not None,
    }
    save_weights(job.folder / WEIGHTS, classifier.state_dict(), note)
    (job.folder / CHECKPOINT).unlink(missing_ok=True)
