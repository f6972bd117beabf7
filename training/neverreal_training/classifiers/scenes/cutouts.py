"""Recognising pictures of one object on a plain ground, and cutting the object out."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from neverreal_training.data.dataset import Pixels

# In levels of 255: how far from the ground's colour a pixel may be and still be ground.
GROUND_TOLERANCE = 28


def _distance(pixels: Pixels, ground: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(np.abs(pixels - ground), -1, 0)
    return np.maximum(np.maximum(red, green), blue)


def plain_ground(pixels: Pixels) -> np.ndarray | None:
    """The ground's colour, if these are colour pictures of solid objects on one plain ground."""
    sample = pixels[:: max(1, len(pixels) // 300)]
    corners = sample[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    ground = np.median(corners, (0, 1)).astype(np.int16)
    plain = (_distance(corners, ground) <= GROUND_TOLERANCE).sum(1) >= 3
    objects = _distance(sample, ground) > GROUND_TOLERANCE
    # Scans and handwriting have plain grounds too, but nobody photographs them on a table.
    coloured = (np.ptp(sample, axis=3) > GROUND_TOLERANCE)[objects]
    solid = ndimage.binary_erosion(objects, np.ones((1, 1, 1)).repeat(5, 1).repeat(5, 2))
    if plain.mean() < 0.9 or solid.sum() <= 0.5 * objects.sum() or coloured.mean() < 0.2:
        return None
    return ground


def cut_out(pixels: Pixels, ground: np.ndarray) -> Pixels:
    """The pictures with an alpha channel, by which their colours are already multiplied."""
    within_picture = np.zeros((3, 3, 3), bool)
    within_picture[1] = ndimage.generate_binary_structure(2, 1)
    cut = np.empty((*pixels.shape[:3], 4), np.uint8)
    for start in range(0, len(pixels), 256):
        batch = pixels[start : start + 256]
        # Filling holes keeps highlights; shrinking drops the rim that is mixed with the ground.
        inside = _distance(batch, ground) > GROUND_TOLERANCE
        inside = ndimage.binary_fill_holes(inside, within_picture)
        inside = ndimage.binary_erosion(inside, within_picture)
        soft = F.avg_pool2d(torch.from_numpy(inside).float(), 3, 1, 1).numpy()
        alpha = (inside * soft)[..., None]
        cut[start : start + 256] = np.concatenate([batch * alpha, 255 * alpha], 3).round()
    return cut
