"""Widening the prior until its fakes are as far from the photographs as those are from each other.

A mixture fitted to few codes draws only blends of them, which lie closer to the photographs than
a new photograph would. This uses the training photographs alone, and a plainer distance than the
study's copy check, which so stays a second opinion.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.engine.pixels import shrunk
from neverreal_training.generators.base import Generator

# "Near" is nearer than three photographs in four are to another. The allowance is above a quarter
# because fakes are a little smoother, and smooth images are nearer to everything.
NEAR_QUANTILE = 0.25
MOST_NEAR = 0.35
SAMPLE = 400
_SAME_PICTURE = 0.005


def widen_until_novel(
    generator: Generator, photos: Images, widen: Callable[[float], None], steps: Sequence[float]
) -> None:
    per_class = -(-SAMPLE // generator.class_count)
    known = _thumbnails(photos.pixels)
    # Classes count equally, as they do among the fakes.
    members = (np.flatnonzero(photos.labels == label) for label in np.unique(photos.labels))
    rows = np.concatenate([each[np.arange(per_class) * len(each) // per_class] for each in members])
    apart = torch.cdist(known[rows], known)
    near = apart.where(apart > _SAME_PICTURE, 2).amin(1).quantile(NEAR_QUANTILE)
    for step in steps:
        distances = torch.cdist(_thumbnails(generator.draw(per_class, seed=0).pixels), known)
        if (distances.amin(1) < near).float().mean() <= MOST_NEAR:
            return
        widen(step)


def _thumbnails(pixels: Pixels) -> Tensor:
    """Unit vectors, without brightness or contrast."""
    small = shrunk(pixels, 16)
    return F.normalize(small - small.mean(1, keepdim=True))
