"""The augmentation that every arm shares."""

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classify.chance import Dice, coordinates, saturated, turned

TURN = 0.3
ZOOM = 1.2
STRETCH = 1.1
SHIFT = 0.12
LIGHT = 1.3
SATURATION = 1.3
TINT = 0.03


def augment(images: Tensor, mirror: bool) -> Tensor:
    """Turn, zoom, shift and relight images in [-1, 1]."""
    dice = Dice(images.device, len(images))
    x, y = turned(*coordinates(images.shape[2], images.device), dice.uniform(-TURN, TURN))
    zoom, stretch = dice.factor(1 / ZOOM, ZOOM), dice.factor(1 / STRETCH, STRETCH)
    x = x * (zoom * stretch * (dice.sign() if mirror else 1)) + dice.uniform(-SHIFT, SHIFT)
    y = y * (zoom / stretch) + dice.uniform(-SHIFT, SHIFT)
    grid = torch.stack([x, y], 3)
    images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)

    dice, channels = Dice(images.device, len(images), 1), Dice(images.device, len(images), 3)
    gain = dice.factor(1 / LIGHT, LIGHT) * (1 + channels.normal(TINT))
    images = saturated(images + 1, dice.factor(1 / SATURATION, SATURATION)) * gain - 1
    return images.clamp(-1, 1).contiguous(memory_format=torch.channels_last)
