"""Images in memory, as every later stage receives them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Images:
    pixels: Pixels  # (count, size, size, 3)
    labels: Indices  # into Dataset.classes
    groups: Indices  # one number per specimen; the same specimen has the same number in every split

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: Indices) -> "Images":
        return Images(self.pixels[indices], self.labels[indices], self.groups[indices])


@dataclass(frozen=True)
class Dataset:
    name: str
    classes: tuple[str, ...]
    train: Images
    val: Images  # may be empty
    test: Images
    fingerprint: str
    warnings: tuple[str, ...] = ()
    credit: str = ""
