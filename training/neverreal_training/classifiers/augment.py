"""The augmentation that every arm shares."""

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.randomness import BatchRandom, coordinates, saturated, turned
from neverreal_training.classifiers.recipe import Augmentation


def augment(images: Tensor, most: Augmentation, mirror: bool) -> Tensor:
    """Turn, zoom, shift and relight images in [-1, 1]."""
    rng = BatchRandom(images.device, len(images))
    x, y = turned(*coordinates(images.shape[2], images.device), rng.uniform(-most.turn, most.turn))
    zoom, stretch = rng.factor(1 / most.zoom, most.zoom), rng.factor(1 / most.stretch, most.stretch)
    x = x * (zoom * stretch * (rng.sign() if mirror else 1)) + rng.uniform(-most.shift, most.shift)
    y = y * (zoom / stretch) + rng.uniform(-most.shift, most.shift)
    grid = torch.stack([x, y], 3)
    images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)

    rng, channels = (
        BatchRandom(images.device, len(images), 1),
        BatchRandom(images.device, len(images), 3),
    )
    gain = rng.factor(1 / most.light, most.light) * (1 + channels.normal(most.tint))
    images = saturated(images + 1, rng.factor(1 / most.saturation, most.saturation)) * gain - 1
    return images.clamp(-1, 1).contiguous(memory_format=torch.channels_last)
