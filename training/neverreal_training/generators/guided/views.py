"""The other ways that a photograph might have been taken."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.randomness import BatchRandom, coordinates, turned

Flip = Callable[[Tensor], Tensor]
# Together these make every quarter turn and mirroring.
FLIPS: tuple[Flip, ...] = (lambda x: x.flip(3), lambda x: x.flip(2), lambda x: x.transpose(2, 3))
# Of the change that a flip makes to the features, the share that a class's photographs have in
# common. It is near 0 for cells and satellite tiles, and above 0.15 for hands and landscapes.
MOST_IN_COMMON = 0.035
TURN, ZOOM, SHIFT = 0.25, (0.73, 1.08), 0.12


def symmetries(classes: list[Tensor], describe: Callable[[Tensor], Tensor]) -> list[Flip]:
    """The flips after which the pictures of each of `classes` still look like that class's."""
    classes = [images for images in classes if len(images) > 1]
    upright = [describe(images) for images in classes]

    def in_common(changes: Tensor) -> Tensor:
        ratio = changes.sum(0).square().sum() / (changes.square().sum() + 1e-12)
        return (ratio - 1) / (len(changes) - 1)

    def keeps(flip: Flip) -> bool:
        pairs = zip(classes, upright, strict=True)
        shares = torch.stack([in_common(describe(flip(x)) - before) for x, before in pairs])
        return bool(shares.mean() < MOST_IN_COMMON and shares.max() < 3 * MOST_IN_COMMON)

    return [flip for flip in FLIPS if classes and keeps(flip)]


def flipped(images: Tensor, flips: list[Flip], ways: Tensor) -> Tensor:
    """Each bit of an image's `way` says whether one of `flips` is made."""
    for bit, flip in enumerate(flips):
        images = torch.where((ways >> bit & 1).view(-1, 1, 1, 1) > 0, flip(images), images)
    return images


def warped(images: Tensor) -> Tensor:
    rng = BatchRandom(images.device, len(images))
    x, y = turned(*coordinates(images.shape[2], images.device), rng.uniform(-TURN, TURN))
    zoom = rng.factor(*ZOOM)
    grid = torch.stack([axis * zoom + rng.uniform(-SHIFT, SHIFT) for axis in (x, y)], 3)
    return F.grid_sample(images, grid, "bicubic", "border", align_corners=False).clamp(-1, 1)


def nudged(*batches: Tensor) -> list[Tensor]:
    """All moved alike by up to two pixels, or the fakes would lock on to the networks' strides."""
    size, device = batches[0].shape[2], batches[0].device
    places = torch.arange(size, device=device)
    sources = (places + torch.randint(-2, 2, (2, 1), device=device)).abs()
    sources = size - 1 - (size - 1 - sources).abs()
    # Products, because the gradient of an index is not deterministic on a GPU.
    down, across = (sources[:, :, None] == places).float()
    with torch.autocast(device.type, enabled=False):
        moved = [down @ images @ across.T for images in batches]
    return [images.contiguous(memory_format=torch.channels_last) for images in moved]
