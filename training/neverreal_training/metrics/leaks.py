"""Finding every fake that is one of the photographs, resaved, resized, mirrored or turned."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.spatial import KDTree

from neverreal_training.data.dataset import Pixels

_SIDE = 16
_AXES = 16  # a tree is quick in this many, and a distance there is never more than the true one
_CANDIDATES = 4
_SAMPLE = 1000
# In levels of 255, as a root mean square over the thumbnails.
_SAME = 0.25
_RESAVED = 3.0


class Leaks(BaseModel):
    checked: int
    pairs: list[tuple[int, int]]  # a fake, and the photograph that it copies


def find_leaks(fakes: Pixels, *photographs: Pixels) -> Leaks:
    """Photographs are numbered through all the sets given. An equal pair names the earliest."""
    known, first = np.unique(
        np.concatenate([_thumbnails(pixels) for pixels in photographs]), axis=0, return_index=True
    )
    known = known.reshape(len(known), -1)
    sample = np.random.default_rng(0).permutation(len(known))[:_SAMPLE]
    axes = np.linalg.svd(known[sample] - known[sample].mean(0), full_matrices=False)[2][:_AXES].T
    tree, scale = KDTree(known @ axes), np.sqrt(known.shape[1])

    def nearest(rows: NDArray[np.float32], within: float) -> tuple[NDArray, NDArray]:
        found = tree.query(rows @ axes, _CANDIDATES, distance_upper_bound=within * scale)[1]
        distances = np.full(found.shape, np.inf)
        row, place = np.nonzero(found < len(known))
        distances[row, place] = np.linalg.norm(rows[row] - known[found[row, place]], axis=1) / scale
        return distances, found

    # Where photographs differ little, as a film's frames do, only a far smaller gap is a copy.
    apart = nearest(known[sample], 2 * _RESAVED)[0]
    apart = np.where(apart > 0, apart, np.inf).min(1).clip(max=2 * _RESAVED)
    limit = max(_SAME, float(np.quantile(apart, 0.05)) / 2)
    pairs: dict[int, int] = {}
    for start in range(0, len(fakes), 2048):
        small = _thumbnails(fakes[start : start + 2048])
        for turns in range(8):
            view = np.rot90(small[:, :, ::-1] if turns > 3 else small, turns, (1, 2))
            distances, found = nearest(view.reshape(len(view), -1), limit)
            for row in np.flatnonzero(distances.min(1) <= limit).tolist():
                pairs.setdefault(start + row, int(first[found[row, distances[row].argmin()]]))
    return Leaks(checked=len(fakes), pairs=sorted(pairs.items()))


def _thumbnails(pixels: Pixels) -> NDArray[np.float32]:
    block = pixels.shape[1] // _SIDE
    rows = pixels.reshape(len(pixels), _SIDE, block, pixels.shape[2], 3).sum(2, dtype=np.uint16)
    return rows.reshape(len(pixels), _SIDE, _SIDE, block, 3).sum(3, dtype=np.float32) / block**2
