"""A user's folder or archive as a `Dataset`."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neverreal.errors import NeverrealError
from neverreal_training.data.archives import as_folder
from neverreal_training.data.dataset import Dataset, Images, Pixels
from neverreal_training.data.duplicates import Photo, drop_conflicts, drop_renamed_groups
from neverreal_training.data.layout import (
    EXPECTED,
    SPLITS,
    Entry,
    name_key,
    read_layout,
    shown,
)
from neverreal_training.data.origin import Origin, read_origin
from neverreal_training.data.reading import Progress, read_images, reorder
from neverreal_training.data.splits import complete_splits, promote_validation
from neverreal_training.data.wording import some, storable


def load_dataset(path: Path, size: int = 64, progress: Progress | None = None) -> Dataset:
    """Images are ordered by class, group and content, so equal fingerprints mean equal arrays."""
    with as_folder(path) as root:
        layout = read_layout(root)
        if len(layout.spellings) < 2:
            found = (
                f"only the class {some(layout.spellings.values())}"
                if layout.spellings
                else "no class folder with images"
            )
            raise NeverrealError(f"{path} has {found}, and two are needed: {EXPECTED}.")
        origin = read_origin(layout.root) or Origin(name=_name_of(path))
        pixels, photos, unreadable = _read(layout.entries, root, size, progress)

    promoted = promote_validation(photos)
    photos, renamed = drop_renamed_groups(photos)
    photos, conflicts = drop_conflicts(photos, root)
    try:
        photos, splitting = complete_splits(photos, layout.spellings)
    except NeverrealError as error:
        # What was left out is often the reason.
        raise NeverrealError(" ".join([str(error), *unreadable[:3], *conflicts])) from None

    labels = sorted({photo.label for photo in photos})
    classes = tuple(layout.spellings[label] for label in labels)
    photos.sort(key=lambda photo: (SPLITS.index(photo.split), *_place(photo)))
    images = _images(pixels, photos, labels)
    counts = [sum(photo.split == split for photo in photos) for split in SPLITS]
    ends = np.cumsum(counts)
    train, val, test = (
        Images(images.pixels[part], images.labels[part], images.groups[part])
        for part in map(slice, ends - counts, ends)
    )
    return Dataset(
        name=storable(origin.name),
        classes=classes,
        train=train,
        val=val,
        test=test,
        fingerprint=_fingerprint(classes, counts, images, photos),
        warnings=(*unreadable, *layout.warnings, *promoted, *renamed, *conflicts, *splitting),
        credit=storable(origin.credit),
    )


def read_synthetic(
    path: Path, classes: Sequence[str], size: int, progress: Progress | None = None
) -> tuple[Images, list[str]]:
    """Another generator's images, labelled as in `classes`, and sentences on what was left out."""
    labels = [name_key(name) for name in classes]
    with as_folder(path) as root:
        layout = read_layout(root)
        _require_classes(path, classes, set(layout.spellings), "folder of images")
        entries = [entry for entry in layout.entries if entry.label in labels]
        pixels, photos, unreadable = _read(entries, root, size, progress)
    _require_classes(path, classes, {photo.label for photo in photos}, "readable image")
    unknown = [
        f"The synthetic class {name} is not among the photographs' classes, so it is left out."
        for label, name in layout.spellings.items()
        if label not in labels
    ]
    photos.sort(key=_place)
    return _images(pixels, photos, labels), [*unreadable, *layout.warnings, *unknown]


def _require_classes(path: Path, classes: Sequence[str], found: set[str], what: str) -> None:
    if missing := [name for name in classes if name_key(name) not in found]:
        raise NeverrealError(
            f"{path} has no {what} for {some(missing)}: "
            "give it one folder per class, named as the photographs' are."
        )


def _read(
    entries: list[Entry], root: Path, size: int, progress: Progress | None
) -> tuple[Pixels, list[Photo], list[str]]:
    pixels, outcomes = read_images([entry.path for entry in entries], size, progress)
    photos, unreadable = [], []
    for row, (entry, outcome) in enumerate(zip(entries, outcomes, strict=True)):
        if isinstance(outcome, str):
            unreadable.append(f"Left out the unreadable file {shown(entry.path, root)}. {outcome}")
        else:
            photos.append(Photo(row, entry.path, entry.split, entry.label, entry.group, outcome))
    return pixels, photos, unreadable


def _place(photo: Photo) -> tuple[str, str, bytes]:
    return photo.label, photo.group or "", photo.identity.file


def _images(pixels: Pixels, photos: list[Photo], labels: list[str]) -> Images:
    numbers = {label: number for number, label in enumerate(labels)}
    groups: dict[tuple[str, str | bytes], int] = {}
    specimens = ((photo.label, photo.group or photo.identity.picture) for photo in photos)
    return Images(
        reorder(pixels, [photo.row for photo in photos]),
        np.array([numbers[photo.label] for photo in photos], np.int64),
        np.array([groups.setdefault(specimen, len(groups)) for specimen in specimens], np.int64),
    )


def _fingerprint(
    classes: Sequence[str], counts: list[int], images: Images, photos: list[Photo]
) -> str:
    structure = json.dumps([classes, counts, images.labels.tolist(), images.groups.tolist()])
    contents = b"".join(photo.identity.file for photo in photos)
    return hashlib.sha256(structure.encode() + contents).hexdigest()[:16]


def _name_of(path: Path) -> str:
    return re.sub(r"\.(zip|tgz|tar(\.\w+)?)$", "", path.resolve().name, flags=re.IGNORECASE)
