"""Composing cut-outs into scenes that look more like the pictures people take.

Constants in capitals are the share of scenes that get an effect.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.randomness import BatchRandom, coordinates, saturated, turned
from neverreal_training.classifiers.scenes.backgrounds import (
    backgrounds,
    foliage,
    grain,
    with_shape,
)

LAYERS = 4  # cut-outs in a scene; in a heap each is repeated in a lattice

HEAP = 0.17
SINGLE = 0.25
BUNCH = 0.5  # close together and pointing the same way
ONE_VARIETY = 0.6
FLATTENED = 0.5  # towards one even colour, as studio light and drawings show things
RECOLOURED = 0.05  # to any colour at all, so that shape must be learned too
CAMOUFLAGED = 0.1  # on a ground of the object's own colour
PARTLY_HIDDEN = 0.4  # for each of three shapes laid on top


def compose(cutouts: Tensor, mirror: bool) -> Tensor:
    """Scenes in [-1, 1] from cut-outs (scenes, LAYERS, size, size, 4) of one class each."""
    count, _, size, _, _ = cutouts.shape
    rng = BatchRandom(cutouts.device, count, 1)
    cutouts = torch.where(rng.chance(ONE_VARIETY).bool()[..., None], cutouts[:, :1], cutouts)
    cutouts = cutouts.flatten(0, 1).permute(0, 3, 1, 2).float().div_(255)
    means = cutouts[:, :, ::4, ::4].mean((2, 3), keepdim=True).unflatten(0, (count, LAYERS))
    coverage = means[:, :, 3:].clamp(min=0.01)
    own_colours = means[:, :, :3] / coverage

    # A thin object is photographed from closer, so it is drawn larger than a round one.
    x, y, shown = _placements((0.85 / coverage[:, 0].clamp(min=0.15)) ** 0.25, size, mirror)
    placed = F.grid_sample(cutouts, torch.stack([x, y], -1).flatten(0, 1), align_corners=False)
    colours, alpha = (placed.unflatten(0, (count, LAYERS)) * shown[:, :, None]).split([3, 1], 2)
    texture = grain(count, size, rng.device)
    colours = _recoloured(colours, alpha, own_colours)
    colours = _relit(colours, alpha, x[:, :, None], y[:, :, None], texture.flip(0)[:, None])

    ground = own_colours[:, 0] * rng.uniform(0.7, 1.8)
    scene = torch.lerp(backgrounds(texture), ground, rng.chance(CAMOUFLAGED) * rng.uniform(0.5, 1))
    shadows = F.interpolate(F.avg_pool2d(alpha[:, :, 0], 4), size, mode="bilinear")
    shadows = F.pad(shadows, (0, 0, 2, -2)) * rng.uniform(0, 0.6)
    behind = (1 - shadows[:, :, None]) * (1 - alpha)
    for layer in range(LAYERS):
        scene = torch.addcmul(colours[:, layer], scene, behind[:, layer])
    leaf = foliage(count, rng.device)
    for colour in (None, leaf, leaf):
        scene = with_shape(scene, texture, (0.04, 0.4), rng.chance(PARTLY_HIDDEN), colour)
    return _photographed(scene)


def empty_scenes(count: int, size: int, device: torch.device) -> Tensor:
    """Clutter with none of the classes in it."""
    texture = grain(count, size, device)
    scene = backgrounds(texture)
    for index, radii in enumerate([(0.1, 0.9)] * 3 + [(0.03, 0.4)] * 5):
        scene = with_shape(
            scene, texture.roll(index, 0), radii, BatchRandom(device, count, 1).chance(0.8)
        )
    return _photographed(scene)


def _placements(enlargement: Tensor, size: int, mirror: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Where in its cut-out each pixel of each layer lies, and whether the layer shows there."""
    count, device = len(enlargement), enlargement.device
    scene, each = BatchRandom(device, count, 1), BatchRandom(device, count, LAYERS)
    kind, bunch = scene.uniform(0, 1), scene.chance(BUNCH)
    heap, single = kind < HEAP, kind > 1 - SINGLE
    radius = torch.where(single, scene.uniform(0.3, 1.05), scene.uniform(0.3, 0.95))
    radius = torch.where(heap, scene.uniform(0.2, 0.55), radius) * each.factor(0.87, 1.15)

    # Wide lenses and careless resizing squeeze a picture along one of its sides.
    squeeze = scene.normal(0.22).clamp(-0.8, 0.8)
    x, y = coordinates(size, device)
    room = (1 - radius).clamp(min=0.1)
    x = (x - room * scene.uniform(-0.7, 0.7)) * squeeze.relu().exp()
    y = (y - room * scene.uniform(-0.7, 0.7)) * (-squeeze).relu().exp()
    outside_heap = x.square() + y.square() > scene.factor(0.5, 4)
    scatter = torch.where(single, 0, radius * scene.uniform(0.5, 1.4) * (1 - 0.5 * bunch))
    x, y = x - scatter * each.uniform(-1, 1), y - scatter * each.uniform(-1, 1)
    angle = scene.uniform(0, 2 * math.pi) + each.normal(1) * (2 - 1.8 * bunch)
    x, y = turned(x / (radius * enlargement), y / (radius * enlargement), angle)
    stretch = scene.factor(1 / 1.15, 1.15)
    x, y = x * (stretch * (scene.sign() if mirror else 1)), y / stretch

    period = torch.where(heap, each.uniform(2.1, 3.2) / enlargement.sqrt(), 1e3)
    x, y = (axis - period * (axis / period).round() for axis in (x, y))
    # Thin things come more and less bent than the specimens; round ones stay round.
    y = y + (x.square() - 0.4) * (scene.normal(0.8) * (enlargement - 1).relu())
    first = (torch.arange(LAYERS, device=device) == 0).view(-1, 1, 1)
    shown = first | (~single & (heap | each.chance(0.7).bool()))
    return x, y, (shown & ~(heap & outside_heap)).float()


def _recoloured(colours: Tensor, alpha: Tensor, own_colours: Tensor) -> Tensor:
    count, device = len(colours), colours.device
    scene, channels = BatchRandom(device, count, 1, 1), BatchRandom(device, count, 1, 3)
    colours = torch.lerp(
        colours, own_colours * alpha, scene.chance(FLATTENED) * scene.uniform(0, 1)
    )
    anew = scene.chance(RECOLOURED)
    tint = torch.lerp(1 + channels.normal(0.06), channels.uniform(0.15, 1.4), anew)
    return saturated(colours, scene.factor(0.7, 1.55) * (1 - anew)) * tint


def _relit(colours: Tensor, alpha: Tensor, x: Tensor, y: Tensor, texture: Tensor) -> Tensor:
    count, device = len(colours), colours.device
    scene, each = BatchRandom(device, count, 1, 1), BatchRandom(device, count, LAYERS, 1)
    shade = 1 + x * each.normal(0.15) + y * each.normal(0.15) + texture * scene.normal(0.12)
    # Cut-outs are lit dimly to keep their ground white; most pictures are brighter.
    gain = scene.factor(0.9, 2.4) * each.factor(0.85, 1.15) * shade
    # Clipping one channel would change the hue, so all three stop together.
    colours = colours * torch.minimum(gain, alpha / colours.amax(2, keepdim=True).clamp(min=1e-3))
    spot = (x - each.normal(0.3)).square() + (y - each.normal(0.3)).square()
    gloss = (-spot * scene.factor(12, 90)).clamp(min=-20).exp() * scene.uniform(-0.3, 0.6).relu()
    return torch.lerp(colours.relu(), alpha, gloss)


def _photographed(scene: Tensor) -> Tensor:
    """What cameras and editing do: focus, tone curve, white balance and noise."""
    rng, channels = (
        BatchRandom(scene.device, len(scene), 1),
        BatchRandom(scene.device, len(scene), 3),
    )
    blurred = _box_blurred(scene)
    scene = torch.lerp(scene, blurred, rng.uniform(-0.4, 0.9))
    scene = scene.clamp(1e-3, 1) ** rng.factor(0.75, 1.3) * (1 + channels.normal(0.03))
    scene = scene + torch.randn_like(scene[:, :1]) * rng.uniform(-0.02, 0.02).relu()
    return (scene.clamp(0, 1) * 2 - 1).contiguous(memory_format=torch.channels_last)


def _box_blurred(images: Tensor) -> Tensor:
    """The mean of each pixel's 3×3 neighbours. Two shifted sums are far quicker than pooling."""

    def summed(values: Tensor) -> Tensor:
        wide = F.pad(values, (1, 1, 1, 1))
        rows = wide[..., :-2, :] + wide[..., 1:-1, :] + wide[..., 2:, :]
        return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]

    return summed(images) / summed(torch.ones_like(images[:1, :1]))
