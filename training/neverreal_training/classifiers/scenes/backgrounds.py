"""Backgrounds and clutter made from random numbers alone, with colours in [0, 1]."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.randomness import BatchRandom, coordinates, saturated, turned

WHITE = 0.35  # the share of backgrounds, as in shops' pictures
SHAPES = 4


def _colour(count: int, device: torch.device) -> Tensor:
    """Mostly muted and a little warm, as tables, walls and leaves are."""
    rng, channels = BatchRandom(device, count, 1), BatchRandom(device, count, 3)
    warmth = torch.linspace(1, -1, 3, device=device).view(3, 1, 1) * rng.uniform(-0.1, 0.35)
    vivid = saturated(channels.uniform(-0.6, 0.6), rng.uniform(0, 1).square() * 1.3)
    hue = vivid - vivid.mean(1, keepdim=True) + warmth * rng.chance(0.6)
    return (rng.uniform(0.05, 1) * (1 + 1.5 * hue)).clamp(0, 1)


def foliage(count: int, device: torch.device) -> Tensor:
    """The greens and browns of leaves and stalks."""
    rng = BatchRandom(device, count, 1)
    hue = torch.cat([rng.uniform(0.3, 1.1), rng.uniform(0.8, 1), rng.uniform(0.1, 0.5)], 1)
    return hue * rng.uniform(0.1, 0.7)


def grain(count: int, size: int, device: torch.device) -> Tensor:
    """Noise (count, 1, size, size) at several scales, some of it stretched like wood."""
    rng = BatchRandom(device, count, 1)
    total = torch.zeros(count, 1, size, size, device=device)
    for cells in ((3, 3), (7, 7), (16, 16), (40, 40), (24, 2), (2, 24)):
        coarse = torch.randn(count, 1, *cells, device=device) * rng.uniform(0, 1) ** 3
        total += F.interpolate(coarse, size, mode="bilinear")
    return total


def with_shape(
    scene: Tensor,
    texture: Tensor,
    radii: tuple[float, float],
    shown: Tensor,
    colour: Tensor | None = None,
) -> Tensor:
    """Lay a box, plate or leaf, plain or striped, on the scenes where `shown` is 1."""
    count, _, size, _ = scene.shape
    rng = BatchRandom(scene.device, count, 1)
    x, y = coordinates(size, scene.device)
    angle = rng.uniform(0, math.pi) * rng.chance(0.6) + rng.normal(0.05)
    x, y = turned(x - rng.uniform(-0.9, 0.9), y - rng.uniform(-0.9, 0.9), angle)
    wide, tall = rng.factor(*radii), rng.factor(*radii)
    across, down = (x / wide).square(), (y / tall).square()
    reach = torch.lerp(across + down, torch.maximum(across, down), rng.chance(0.5))
    cover = ((1 - reach) * (torch.minimum(wide, tall) * size / 4)).clamp(0, 1) * shown
    stripes = (y * rng.factor(8, 50)).sin() * (rng.chance(0.25) * rng.uniform(0, 0.5))
    shade = 1 + stripes + texture * rng.normal(0.25)
    colour = _colour(count, scene.device) if colour is None else colour
    return torch.lerp(scene, colour * shade, cover)


def backgrounds(texture: Tensor) -> Tensor:
    count, device = len(texture), texture.device
    rng = BatchRandom(device, count, 1)
    blend = (texture * rng.factor(0.5, 6)).sigmoid()
    scene = torch.lerp(_colour(count, device), _colour(count, device), blend)
    busy = rng.uniform(0, 1.3)
    for index in range(SHAPES):
        shown = (rng.uniform(0, 1) < busy).float()
        scene = with_shape(scene, texture.roll(index + 1, 0), (0.08, 1.4), shown)
    return torch.lerp(scene, rng.uniform(0.92, 1.1).clamp(max=1), rng.chance(WHITE))
