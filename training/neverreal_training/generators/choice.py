"""Choosing a generator family from the training images. Needs no torch."""

from typing import NamedTuple

import numpy as np

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.engine.hub import weights_file
from neverreal_training.generators.families import FAMILIES

MOST_CLASSES, MOST_SEARCHED, MOST_ASKED = 20, 2000, 100
PLAIN_LEVELS = 28  # of 255: how far a corner may be from the ground's colour
# A picture's distance to its nearest classmate, over that to a typical one.
NEXT_FRAME = 0.25


class Choice(NamedTuple):
    family: str
    reason: str


def choose_family(train: Images, asked: str, recipe: str) -> Choice:
    if asked != "auto":
        if recipe not in FAMILIES[asked].recipes:
            raise NeverrealError(
                f"--generator {asked} has no {recipe} recipe: leave one of them out."
            )
        if missing := _missing_weights(asked, recipe):
            raise NeverrealError(
                f"--generator {asked} cannot be used, as {missing}. Connect to it, or use "
                "--generator scratch."
            )
        return Choice(asked, "it was asked for")
    if recipe == "smoke":
        return Choice("scratch", "it is the quickest, and the smoke recipe only tests")
    if recipe not in FAMILIES["guided"].recipes:
        return Choice("scratch", f"no other family has the {recipe} recipe")
    if filmed(train):
        return Choice(
            "scratch",
            "the images are closely spaced views of objects on a plain ground, which it learns "
            "well and quickly",
        )
    if missing := _missing_weights("guided", recipe):
        return Choice("scratch", f"{missing}; guided would suit these images better")
    return Choice("guided", "the images are too few or too varied to learn without guidance")


def filmed(images: Images) -> bool:
    """Whether they are closely spaced views of objects on a plain ground, as from a turntable."""
    return _on_plain_ground(images.pixels) and nearness(images) < NEXT_FRAME


def nearness(images: Images) -> float:
    """Near 0 for the frames of a film, and above 0.4 for separate photographs."""
    ratios = []
    for label in _spaced(np.unique(images.labels), MOST_CLASSES):
        pixels = images.pixels[_spaced(np.flatnonzero(images.labels == label), MOST_SEARCHED)]
        block = pixels.shape[1] // 8
        blocks = pixels.reshape(-1, 8, block, 8, block, 3)
        small = blocks.mean((2, 4), np.float32).reshape(len(pixels), -1)
        squares, asked = np.square(small).sum(1), _spaced(np.arange(len(small)), MOST_ASKED)
        apart = np.sqrt(np.abs(squares[asked, None] + squares - 2 * small[asked] @ small.T))
        apart.sort(1)
        # The third neighbour, so that a picture saved twice does not pass for a film.
        third = apart[:, min(3, len(small) - 1)]
        ratios.append(np.median((third + 1) / (np.median(apart, 1) + 1)))
    return float(np.median(ratios))


def _on_plain_ground(pixels: Pixels) -> bool:
    corners = _spaced(pixels, MOST_SEARCHED)[:, [0, 0, -1, -1], [0, -1, 0, -1]].reshape(-1, 3)
    return bool(np.mean(np.abs(corners - np.median(corners, 0)).max(1) <= PLAIN_LEVELS) > 0.85)


def _missing_weights(family: str, recipe: str) -> str | None:
    for name in FAMILIES[family].recipes[recipe].backbones:
        if weights_file(name) is None:
            return f"timm/{name} could not be downloaded from the Hugging Face hub"
    return None


def _spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]
