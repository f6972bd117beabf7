"""Pretrained features, for the image metrics, the replay check and the linear probe."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neverreal.files import write_atomically
from neverreal_training.data.dataset import Dataset, Pixels
from neverreal_training.engine.backbones import frozen_backbone
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.pixels import to_signed
from neverreal_training.metrics.recipe import MetricsRecipe
from neverreal_training.metrics.samples import ScoredSplit, scored_images

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    train: Vectors
    scored: Vectors

    def save(self, path: Path) -> None:
        save_arrays(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Features":
        with np.load(path) as stored:
            return cls(stored["train"], stored["scored"])


def save_arrays(path: Path, **arrays: Any) -> None:
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())


def describe_photographs(
    dataset: Dataset, split: ScoredSplit, recipe: MetricsRecipe, device: torch.device
) -> Features | None:
    train = describe(dataset.train.pixels, recipe, device)
    scored = describe(scored_images(dataset, split).pixels, recipe, device)
    if train is None or scored is None:
        return None
    return Features(train, scored)


@torch.no_grad()
def describe(pixels: Pixels, recipe: MetricsRecipe, device: torch.device) -> Vectors | None:
    """One row per image, or None when the network's weights cannot be had."""
    network = frozen_backbone(recipe.network, recipe.feature_size, device)
    if network is None:
        return None
    step = 32 if device.type == "cpu" else 256
    starts = range(0, len(pixels), step)
    batches = (torch.tensor(pixels[start : start + step], device=device) for start in starts)
    with mixed_precision(device):
        # The class token says what a picture is of, and the patches' mean what it is made of.
        tokens = (network.model.forward_features(network.prepared(to_signed(b))) for b in batches)
        rows = [torch.cat([each[:, 0], each[:, 1:].mean(1)], 1) for each in tokens]
    return torch.cat(rows).float().cpu().numpy()
