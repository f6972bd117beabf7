"""Segmentation masks that lie beside the photographs, known by their names and their looks."""

import glob
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from neverreal_training.data.dataset import Pixels
from neverreal_training.data.intensity import choose_levels
from neverreal_training.data.photos import Photo
from neverreal_training.data.reading import COMPARED_SIDE, Decoder, read_pixels
from neverreal_training.data.wording import Naming, counted, naming

_WORD = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:masks?|seg(?:mentations?|map)?|gt|ground[ _-]?truths?|annotations?|labels?|trimaps?)"
    r"(?![a-z])"
)
_FLAT, _VERY_FLAT = 0.7, 0.9
_STENCIL = 0.8


def drop_masks(photos: list[Photo], decoder: Decoder) -> tuple[list[Photo], list[str]]:
    globs = {photo: found for photo in photos if (found := _glob_by_word(photo))}
    with_photographs = {photo.label for photo in photos if photo not in globs}
    globs = {photo: found for photo, found in globs.items() if photo.label in with_photographs}
    namesakes: dict[tuple[str, str], list[Photo]] = defaultdict(list)
    for photo in photos:
        if photo not in globs and "." in photo.name[-6:]:
            namesakes[photo.label, photo.name.rpartition(".")[0]].append(photo)
    pairs = [members for members in namesakes.values() if len(members) > 1]

    suspects = [*globs, *(photo for members in pairs for photo in members)]
    if not suspects:
        return photos, []
    if decoder.levels is None:  # unscaled, a 12-bit photograph is blacker than its mask
        decoder = decoder._replace(levels=choose_levels([p for p in photos if p not in globs]))
    pixels = read_pixels([photo.stored for photo in suspects], COMPARED_SIDE, decoder)
    pictures = dict(zip(suspects, pixels, strict=True))
    masks = {photo: found for photo, found in globs.items() if _is_flat(pictures[photo])}
    for members in pairs:
        shares = [_stencil_share(pictures[photo]) for photo in members]
        photograph = pictures[members[int(np.argmin(shares))]].astype(int)
        for photo, share in zip(members, shares, strict=True):
            differs = np.abs(photograph - pictures[photo]).mean() > 4
            if share >= _STENCIL and share > min(shares) and differs:
                masks[photo] = f"*{PurePosixPath(photo.name).suffix}"
    # Where a name marks masks nearly always, its few intricate files are masks too.
    totals, hits = Counter(globs.values()), Counter(masks.values())
    masks |= {photo: found for photo, found in globs.items() if hits[found] > totals[found] / 2}
    if not masks:
        return photos, []
    return [photo for photo in photos if photo not in masks], [_warning(masks, photos)]


def _glob_by_word(photo: Photo) -> str | None:
    *folders, name = photo.name.split("/")
    if not _WORD.search(photo.name) or _WORD.search(photo.label):
        return None
    if match := _WORD.search(name):
        return f"*{match[0]}*"
    return next((glob.escape(part) for part in folders[1:] if _WORD.fullmatch(part)), None)


def _is_flat(picture: Pixels) -> bool:
    """A small object on white is fairly flat too, so without black it takes more."""
    flat = (np.abs(np.diff(picture.astype(int), axis=1)).max(axis=2) <= 2).mean()
    return bool(flat >= (_FLAT if (picture.max(axis=2) < 16).mean() > 0.02 else _VERY_FLAT))


def _stencil_share(picture: Pixels) -> float:
    """The share of pixels in the colours that masks are painted in, if its ground is one."""
    black, white = picture < 16, picture > 239
    if not (black.all(axis=2).any() or white.all()):
        return 0.0
    return float((black | white | (np.abs(picture.astype(int) - 128) < 3)).all(axis=2).mean())


def _warning(masks: dict[Photo, str], photos: Sequence[Photo]) -> Naming:
    sentence = f"Left out {counted(len(masks), 'file')} as segmentation masks"
    globs = [found for found, _ in Counter(masks.values()).most_common(3)]
    options = " ".join(f"--exclude {shlex.quote(found)}" for found in globs)
    names = [photo.name for photo in photos if photo in masks]
    warning = naming(sentence, names, f"To be sure of all of them, add {options}.")
    warning.shareable = f"{sentence}. To be sure of all of them, use --exclude."
    return warning
