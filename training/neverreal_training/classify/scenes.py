"""Composing cut-outs into scenes that look more like the pictures people take."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classify.backgrounds import backgrounds, grain, with_shape
from neverreal_training.classify.chance import Dice, coordinates, saturated, turned

LAYERS = 4  # cut-outs in a scene; in a heap each is repeated in a lattice
HEAPS = 0.2
SINGLES = 0.3
GAIN = (0.85, 1.9)
SATURATION = (0.8, 1.6)
TINT = 0.05
STRETCH = 1.25
BLEMISH = 0.12
OCCLUDE = 0.3
GLOSS = 0.6
KEEP_HUE = 0.8
SQUEEZE = 0.3
SMALL = 1.0
BUNCH = 0.4
GAMMA = (0.75, 1.3)


def compose(cutouts: Tensor, mirror: bool) -> Tensor:
    """Scenes in [-1, 1] from cut-outs (scenes, LAYERS, size, size, 4) of one class each."""
    count, _, size, _, _ = cutouts.shape
    device = cutouts.device
    dice = Dice(device, count, 1)
    # Things in one picture are usually of one variety.
    alike = dice.chance(0.6).bool()[..., None]
    cutouts = torch.where(alike, cutouts[:, :1], cutouts).flatten(0, 1).permute(0, 3, 1, 2)
    x, y, shown = _placements(count, size, mirror, device)
    grid = torch.stack([x, y], -1).flatten(0, 1)
    placed = F.grid_sample(cutouts.float() / 255, grid, align_corners=False)
    placed = placed.unflatten(0, (count, LAYERS)) * shown[:, :, None]

    texture = grain(count, size, device)
    colours, alpha = placed.split([3, 1], 2)
    colours = _relit(colours, alpha, x[:, :, None], y[:, :, None], texture.flip(0)[:, None])
    shadows = F.interpolate(F.avg_pool2d(alpha[:, :, 0], 4), size, mode="bilinear")
    shadows = F.pad(shadows, (0, 0, 2, -2)) * dice.uniform(0, 0.6)
    behind = (1 - shadows[:, :, None]) * (1 - alpha)
    scene = backgrounds(texture)
    for layer in range(LAYERS):
        scene = torch.addcmul(colours[:, layer], scene, behind[:, layer])
    scene = with_shape(scene, texture, (0.05, 0.35), dice.chance(OCCLUDE))
    return _photographed(scene) * 2 - 1


def _placements(
    count: int, size: int, mirror: bool, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """Where in its cut-out each pixel of each layer lies, and whether the layer shows there."""
    scene, each = Dice(device, count, 1), Dice(device, count, LAYERS)
    kind = scene.uniform(0, 1)
    heap, single = kind < HEAPS, kind > 1 - SINGLES
    radius = torch.where(single, scene.uniform(0.35, 1.15), scene.uniform(0.3, 0.85))
    radius = torch.where(heap, scene.uniform(0.2, 0.55), radius) * each.factor(0.87, 1.15) * SMALL

    # The decoder squeezes a wide or tall picture into the square.
    squeeze = scene.normal(SQUEEZE).clamp(-1, 1)
    x, y = coordinates(size, device)
    room = (1 - radius).clamp(min=0.1)
    bunch = scene.chance(BUNCH)
    scatter = torch.where(single, 0, radius * scene.uniform(0.5, 1.4) * (1 - 0.5 * bunch))
    x = (x - room * scene.uniform(-0.6, 0.6)) * (squeeze.relu() * 0.8).exp()
    y = (y - room * scene.uniform(-0.6, 0.6)) * ((-squeeze).relu() * 0.8).exp()
    outside_heap = x.square() + y.square() > scene.factor(0.5, 4)
    x, y = x - scatter * each.uniform(-1, 1), y - scatter * each.uniform(-1, 1)
    angle = scene.uniform(0, 2 * math.pi) + each.normal(1) * (2 - 1.8 * bunch)
    x, y = turned(x / radius, y / radius, angle)
    stretch = scene.factor(1 / STRETCH, STRETCH)
    x, y = x * (stretch * (scene.sign() if mirror else 1)), y / stretch

    period = torch.where(heap, each.uniform(2.1, 3.2), 1e3)
    x, y = (axis - period * (axis / period).round() for axis in (x, y))
    first = (torch.arange(LAYERS, device=device) == 0).view(-1, 1, 1)
    shown = first | (~single & (heap | each.chance(0.7).bool()))
    return x, y, (shown & ~(heap & outside_heap)).float()


def _relit(colours: Tensor, alpha: Tensor, x: Tensor, y: Tensor, texture: Tensor) -> Tensor:
    count, device = len(colours), colours.device
    scene, each = Dice(device, count, 1, 1), Dice(device, count, LAYERS, 1)
    tint = 1 + Dice(device, count, 1, 3).normal(TINT)
    shade = 1 + x * each.normal(0.15) + y * each.normal(0.15) + texture * scene.normal(BLEMISH)
    gain = scene.factor(*GAIN) * each.factor(0.85, 1.15) * shade
    colours = saturated(colours, scene.factor(*SATURATION)) * tint * gain
    # Clipping one channel changes the hue, so most scenes scale all three back instead.
    excess = (colours.amax(2, keepdim=True) / (alpha + 1e-3)).clamp(min=1)
    colours = colours / (1 + (excess - 1) * scene.chance(KEEP_HUE))
    spot = (x - each.normal(0.3)).square() + (y - each.normal(0.3)).square()
    gloss = (-spot * scene.factor(3, 60)).clamp(min=-20).exp() * scene.uniform(
        -GLOSS / 2, GLOSS
    ).relu()
    return torch.lerp(torch.minimum(colours.relu(), alpha), alpha, gloss)


def _photographed(scene: Tensor) -> Tensor:
    """What cameras and editing do: focus, tone curve, white balance and noise."""
    dice, channels = Dice(scene.device, len(scene), 1), Dice(scene.device, len(scene), 3)
    blurred = F.avg_pool2d(scene, 3, 1, 1, count_include_pad=False)
    scene = torch.lerp(scene, blurred, dice.uniform(-0.4, 0.9))
    scene = scene.clamp(1e-3, 1) ** dice.factor(*GAMMA) * (1 + channels.normal(0.03))
    scene = scene + torch.randn_like(scene[:, :1]) * dice.uniform(-0.02, 0.02).relu()
    return scene.clamp(0, 1).contiguous(memory_format=torch.channels_last)
