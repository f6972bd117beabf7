"""Whether the fakes of one class give its photographs back, in pixels or in features.

A fake's *ratio* is its distance to the nearest photograph, over that photograph's own distance to
the others. New photographs score about 1 and copies near 0, whatever the subject.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.metrics.alignment import AlignedIndex
from neverreal_training.metrics.features import Vectors
from neverreal_training.metrics.samples import balanced_sample

LEAST_SEARCHED = 64  # a smaller class is searched together with photographs of the others
SAME_PICTURE = 0.02  # in pixels: a copy, however alike the photographs are

Ratios = NDArray[np.floating]


class ReplayDetector:
    def __init__(self, photos: Images, label: int) -> None:
        own, others = (np.flatnonzero((photos.labels == label) == mine) for mine in (True, False))
        extra = others[balanced_sample(photos.labels[others], max(0, LEAST_SEARCHED - len(own)))]
        self.rows = np.r_[own, extra]
        self.pixels = photos.pixels[self.rows]
        self.index = AlignedIndex(self.pixels)

    def in_pixels(self, fakes: Pixels) -> Ratios:
        distances, rows = self.index.nearest(fakes)
        matched, positions = np.unique(rows[:, 0], return_inverse=True)
        apart = _second(self.index.nearest(self.pixels[matched], leaving_out=matched)[0])
        return np.where(distances[:, 0] < SAME_PICTURE, 0, _ratios(distances, apart[positions]))

    def in_features(self, fakes: Vectors, photos: Vectors) -> Ratios:
        """`photos` describes the photographs of every class."""
        photos = photos[self.rows]
        distances = cdist(fakes, photos)
        apart = _second(np.sort(cdist(photos[distances.argmin(1)], photos), 1)[:, 1:])
        return _ratios(np.sort(distances, 1), apart)


def membership_auc(members: Ratios, unseen: Ratios) -> float:
    """How often a training photograph is nearer to the fakes than an unseen one; ties are half."""
    return float(np.mean(np.sign(unseen[:, None] - members)) + 1) / 2


def replayed_share(ratios: Ratios, limits: Sequence[tuple[float, float]]) -> float:
    """The share of fakes under the loosest limit that they break, or 0 if they break none."""
    shares = ((float(np.mean(ratios < ratio)), most) for ratio, most in limits)
    return max((share for share, most in shares if share > most), default=0.0)


def _ratios(distances: Ratios, apart: Ratios) -> Ratios:
    """`distances` are sorted. A fake that is as near to several photographs is typical, no copy."""
    return distances[:, 0] / np.maximum(np.minimum(apart, _second(distances[:, 1:])), 1e-6)


def _second(distances: Ratios) -> Ratios:
    """The second neighbour, so that a photograph which was saved twice is still protected."""
    return distances[:, :2][:, -1]
