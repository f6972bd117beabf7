"""Images in memory, as every later stage receives them."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from neverreal.levels import Levels

Pixels = NDArray[np.uint8]
Indices = NDArray[np.int64]
Names = NDArray[np.object_]  # of str

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Images:
    pixels: Pixels  # (count, side, side, 3)
    labels: Indices  # into Dataset.classes
    groups: Indices  # one number per specimen, the same in every class and split
    detail: Pixels | None = None  # the same pictures at a larger side, where that was asked for
    paths: Names | None = None  # relative to DATA; None for images that were never files
    digests: Names | None = None  # SHA-256 of each file, in hexadecimal

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: Indices | slice) -> "Images":
        return Images(
            self.pixels[indices],
            self.labels[indices],
            self.groups[indices],
            None if self.detail is None else self.detail[indices],
            None if self.paths is None else self.paths[indices],
            None if self.digests is None else self.digests[indices],
        )


@dataclass(frozen=True)
class Dataset:
    name: str
    classes: tuple[str, ...]
    train: Images
    val: Images  # may be empty
    test: Images
    fingerprint: str
    warnings: tuple[str, ...] = ()  # `wording.shareable` takes the file names out of one
    credit: str = ""
    made_split: bool = False  # DATA had no test split, so we held one out
    levels: Levels | None = None
    group_names: tuple[str, ...] = ()  # by group number
    excluded: int = 0  # files that --exclude left out


@dataclass(frozen=True)
class Labelled:
    """Every readable image of DATA that has a label."""

    classes: tuple[str, ...]
    images: Images
    splits: Names  # of each image, as DATA gives it; "train" where it gives none
    digests: Names  # SHA-256 of each file, in hexadecimal
    group_names: Names  # of each image; None where DATA gives it no group
    warnings: tuple[str, ...] = ()
    unreadable: tuple[tuple[str, str], ...] = ()  # paths and reasons; missing files too
    has_splits: bool = False
