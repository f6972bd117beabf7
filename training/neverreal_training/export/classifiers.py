"""A served classifier's files, and its card, whose accuracy is that of the ONNX file."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from neverreal.manifest import Accuracy, Backbone, ClassifierCard
from neverreal_training.classifiers.familiarity import FAMILIAR_BELOW
from neverreal_training.classifiers.folds import spread_evenly
from neverreal_training.classifiers.pretrained.ensemble import Pretrained
from neverreal_training.classifiers.served import ServedClassifier
from neverreal_training.classifiers.served_recipe import PretrainedRecipe
from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.export.convert import convert, onnx_session
from neverreal_training.export.int8 import quantised
from neverreal_training.metrics.intervals import accuracy_interval

_CHECKED_SMALL = 24
_CHECKED_LARGE = 3


@dataclass(frozen=True)
class Exported:
    files: dict[str, bytes]
    card: ClassifierCard


def detailed(images: Images) -> Pixels:
    """What the pretrained classifier takes."""
    return images.pixels if images.detail is None else images.detail


def export_small(
    name: str, served: ServedClassifier, scored: Images, split: str, cross_validated: float | None
) -> Exported:
    source = served.provenance
    files = _convert(name, served.module, scored.pixels[:_CHECKED_SMALL], 1e-4)
    method = f"A convolutional network of {len(source.layers)} layers"
    if not source.photographs:
        learned_from = "generated images only"
    elif source.teacher:
        learned_from = "photographs and generated images, labelled by a pretrained teacher"
        method += f", distilled from {source.teacher[0]}"
    elif source.fakes:
        learned_from = "photographs and generated images"
    else:
        learned_from = "photographs only"
    card = ClassifierCard(
        learned_from=learned_from,
        photographs=source.photographs,
        fakes=source.fakes,
        composed_scenes=served.composed_scenes,
        familiar_below=source.familiar_below,
        accuracies={split: _accuracy(files[f"classifier-{name}.onnx"], scored.pixels, scored, 64)},
        backbones=[Backbone(name=n, licence=text) for n, text in filter(None, [source.teacher])],
        method=f"{method}.",
        cross_validated=cross_validated,
    )
    return Exported(files, card)


def export_pretrained(
    pretrained: Pretrained,
    recipe: PretrainedRecipe,
    photos: Images,
    scored: Images,
    split: str,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Exported:
    module, network = pretrained.module, pretrained.module.backbone.network
    sample = detailed(photos)[spread_evenly(photos.labels, 2 * recipe.int8_images, seed=0)]
    sample = np.random.default_rng(0).permutation(sample)
    rounded = None
    if recipe.int8_images:
        rounded = quantised(pretrained, sample[: 2 * recipe.int8_images], recipe.int8_loss)
    progress(0.2)
    files = _convert("pretrained", module, sample[:_CHECKED_LARGE], 1e-3, rounded)
    progress(0.5)
    onnx_file = files["classifier-pretrained.onnx"]
    card = ClassifierCard(
        learned_from="photographs only, and a pretrained network",
        photographs=len(photos if module.small else pretrained.described),
        fakes=0,
        composed_scenes=False,
        familiar_below=FAMILIAR_BELOW,
        accuracies={split: _accuracy(onnx_file, detailed(scored), scored, 1)},
        image_size=module.backbone.given,
        backbones=[Backbone(name=network.name, licence=network.licence)],
        method=f"{network.name}, frozen, at {recipe.side} pixels"
        f"{' (int8 in ONNX)' if rounded else ''}. Cross-validation kept: "
        f"{'; '.join(pretrained.members)}.",
        cross_validated=pretrained.cross_validated,
    )
    return Exported(files, card)


def _convert(
    name: str,
    module: torch.nn.Module,
    pixels: Pixels,
    tolerance: float,
    rounded: torch.nn.Module | None = None,
) -> dict[str, bytes]:
    images = {"image": torch.tensor(pixels)}
    return convert(f"classifier-{name}", module, images, "probabilities", tolerance, rounded)


def _accuracy(onnx_file: bytes, pixels: Pixels, images: Images, batch: int) -> Accuracy:
    session = onnx_session(onnx_file)
    starts = range(0, len(pixels), batch)
    rows = [session.run(None, {"image": pixels[start : start + batch]})[0] for start in starts]
    correct = np.concatenate(rows)[:, :-1].argmax(1) == images.labels
    plain, balanced = (
        accuracy_interval(correct, images.labels, images.groups, balanced=each)
        for each in (False, True)
    )
    return Accuracy(
        accuracy=plain.estimate,
        low=plain.low,
        high=plain.high,
        images=len(images),
        balanced_accuracy=balanced.estimate,
        balanced_low=balanced.low,
        balanced_high=balanced.high,
        majority=np.bincount(images.labels).max() / len(images),
    )
