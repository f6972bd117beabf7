"""One intensity scale for a data set whose values fill little of their range."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from neverreal.levels import Levels
from neverreal.samples import own_levels
from neverreal_training.data.photos import Photo
from neverreal_training.data.reading import DARK_BELOW, Extent
from neverreal_training.data.wording import counted, naming

# Data that fills no more of its range than this gets a scale. 14 bits in 16 just do.
LITTLE = 0.25
# An image this many times brighter than nearly all of every class is on a scale of its own.
_STRAY = 4
_NEARLY_ALL = 0.9
_NEARLY_BLACK = 1 / 15


def choose_levels(photos: Sequence[Photo]) -> Levels | None:
    """From the training images, where DATA says which they are."""
    photos = [photo for photo in photos if photo.split == "train"] or photos
    measured = [(photo.label, extent) for photo in photos if (extent := photo.identity.extent)]
    deep = [(label, extent) for label, extent in measured if extent.deep]
    if not deep:
        high = max((extent.high for _, extent in measured), default=0)
        dark = len(measured) == len(photos) and 0 < high < DARK_BELOW
        return Levels(0, _all_ones(high), deep=False) if dark else None

    by_white: dict[int | None, list[tuple[str, Extent]]] = defaultdict(list)
    for label, extent in deep:
        by_white[extent.white].append((label, extent))
    if all(_suits(members, white, alone=len(by_white) == 1) for white, members in by_white.items()):
        return None
    return _fitting(*_range_of(deep))


def _suits(members: list[tuple[str, Extent]], white: int | None, alone: bool) -> bool:
    """Whether each of these images can be read by itself."""
    low, high = _range_of(members)
    if white is not None:
        return high - low > LITTLE * white or high == low
    fitting = _fitting(low, high)
    # Beyond 0 to 1, a dark image that comes later would be taken for one of a smaller range.
    return (not alone or fitting == Levels(0, 1)) and all(
        own_levels(extent.low, extent.high, None) == fitting for _, extent in members
    )


def _range_of(members: list[tuple[str, Extent]]) -> tuple[float, float]:
    by_label: dict[str, list[Extent]] = defaultdict(list)
    for label, extent in members:
        by_label[label].append(extent)
    usual = [
        np.quantile(
            [(-each.low, each.high) for each in extents], _NEARLY_ALL, axis=0, method="lower"
        )
        for extents in by_label.values()
    ]
    low, high = np.max(usual, axis=0) * (-1, 1)
    reach = (_STRAY - 1) * (high - low) or np.inf
    return (
        min(extent.low for _, extent in members if extent.low >= low - reach),
        max(extent.high for _, extent in members if extent.high <= high + reach),
    )


def _fitting(low: float, high: float) -> Levels | None:
    """A round range where the data fills one, so that it reads as its 8-bit copy would."""
    if low >= high:
        return None
    ones = _all_ones(max(high, -low - 1))
    for black, white in ((0, 1), (0, 255), (0, 65_535), (0, ones), (-1, 1), (-ones - 1, ones)):
        slack = 0.02 * white if white in (1, 255) else 0
        least = LITTLE if black == 0 else 2 * LITTLE
        if black - slack <= low and high <= white + slack and high - low > least * (white - black):
            return Levels(black, white)
    return Levels(low, high)


def _all_ones(value: float) -> int:
    return 2 ** max(1, int(np.ceil(value)).bit_length()) - 1


def scale_warnings(photos: Sequence[Photo], levels: Levels | None) -> list[str]:
    """Names the deep images that the scale leaves black or white. Takes them as first read."""
    unsuited = []
    for photo in photos:
        extent = photo.identity.extent
        if extent and extent.deep and extent.low < extent.high:
            scale = levels or own_levels(extent.low, extent.high, extent.white)
            reach = (extent.high - scale.black) / (scale.white - scale.black)
            if scale.deep and not _NEARLY_BLACK < reach < _STRAY:
                unsuited.append(photo.name)
    sentence = f"The intensity scale leaves {counted(len(unsuited), 'image')} nearly black or white"
    advice = "If they come from another device or depth, convert them to the others' range."
    return [naming(sentence, unsuited, advice)] if unsuited else []
