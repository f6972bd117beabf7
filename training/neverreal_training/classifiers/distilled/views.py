"""Random crops that can be applied alike to an image and to a feature map of it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.randomness import BatchRandom, coordinates, turned
from neverreal_training.classifiers.recipe import Augmentation


def random_crop(
    count: int, least: float, most: Augmentation, mirror: bool, device: torch.device
) -> Callable[[Tensor], Tensor]:
    """Crops down to `least` of the side, turned and stretched, for a batch of any resolution."""
    rng = BatchRandom(device, count)
    zoom, stretch = rng.factor(least, most.zoom), rng.factor(1 / most.stretch, most.stretch)
    angle, sign = rng.uniform(-most.turn, most.turn), rng.sign() if mirror else 1
    room = (1 - zoom).clamp(min=most.shift)
    right, down = room * rng.uniform(-1, 1), room * rng.uniform(-1, 1)

    def crop(images: Tensor) -> Tensor:
        x, y = turned(*coordinates(images.shape[2], device), angle)
        grid = torch.stack([x * (zoom * stretch * sign) + right, y * (zoom / stretch) + down], 3)
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

    return crop


def blended(rows: Tensor, shares: Tensor) -> Tensor:
    """MixUp: each row with a share of its neighbour."""
    return torch.lerp(rows, rows.roll(1, 0), shares.view(-1, *[1] * (rows.ndim - 1)))
