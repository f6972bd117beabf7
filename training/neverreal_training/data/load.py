"""A user's folder or archive as a `Dataset`."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neverreal.errors import NeverrealError
from neverreal.levels import Levels
from neverreal_training.data.archives import as_folder
from neverreal_training.data.dataset import SPLITS, Dataset, Images, Labelled, Pixels
from neverreal_training.data.duplicates import Photo, drop_conflicts, drop_renamed_groups
from neverreal_training.data.layout import (
    EXPECTED,
    Entry,
    name_key,
    read_layout,
    shown,
)
from neverreal_training.data.options import DEFAULTS, DataOptions
from neverreal_training.data.origin import Origin, read_origin
from neverreal_training.data.reading import Progress, read_images, reorder
from neverreal_training.data.splits import complete_splits, promote_validation
from neverreal_training.data.wording import some, storable


def load_dataset(
    path: Path,
    size: int = 64,
    progress: Progress | None = None,
    options: DataOptions = DEFAULTS,
    detail: int | None = None,
) -> Dataset:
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
        larger = _read(layout.entries, root, detail, progress)[0] if detail else None

    promoted = promote_validation(photos)
    made_split = all(photo.split != "test" for photo in photos)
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
    images = _images(pixels, photos, labels, root, larger)
    counts = [sum(photo.split == split for photo in photos) for split in SPLITS]
    ends = np.cumsum(counts)
    train, val, test = map(images.take, map(slice, ends - counts, ends))
    names = {g: p.group or shown(p.path, root) for g, p in zip(images.groups, photos, strict=True)}
    return Dataset(
        name=storable(origin.name),
        classes=classes,
        train=train,
        val=val,
        test=test,
        fingerprint=_fingerprint(classes, counts, images, photos),
        warnings=(*unreadable, *layout.warnings, *promoted, *renamed, *conflicts, *splitting),
        credit=storable(origin.credit),
        made_split=made_split,
        group_names=tuple(names.values()),
    )


def read_labelled(
    path: Path,
    size: int,
    progress: Progress | None = None,
    options: DataOptions = DEFAULTS,
    levels: Levels | None = None,
) -> Labelled:
    """Nothing is split, and no class is too small."""
    with as_folder(path) as root:
        layout = read_layout(root)
        pixels, photos, unreadable = _read(layout.entries, root, size, progress)
    if not photos:
        raise NeverrealError(f"{path} has no class folder with images: {EXPECTED}.")
    labels = sorted({photo.label for photo in photos})
    return Labelled(
        tuple(layout.spellings[label] for label in labels),
        _images(pixels, photos, labels, root),
        np.array([photo.split for photo in photos], object),
        np.array([photo.identity.file.hex() for photo in photos], object),
        (*unreadable, *layout.warnings),
    )


def read_synthetic(
    path: Path,
    classes: Sequence[str],
    size: int,
    progress: Progress | None = None,
    options: DataOptions = DEFAULTS,
    levels: Levels | None = None,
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
    return _images(pixels, photos, labels, root), [*unreadable, *layout.warnings, *unknown]


def _require_classes(path: Path, classes: Sequence[str], found: set[str], what: str) -> None:
    if not any(name_key(name) in found for name in classes):
        raise NeverrealError(
            f"{path} has no {what} for {some(classes)}: "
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


def _images(
    pixels: Pixels, photos: list[Photo], labels: list[str], root: Path, detail: Pixels | None = None
) -> Images:
    numbers = {label: number for number, label in enumerate(labels)}
    groups: dict[tuple[str, str | bytes], int] = {}
    specimens = ((photo.label, photo.group or photo.identity.picture) for photo in photos)
    return Images(
        reorder(pixels, [photo.row for photo in photos]),
        np.array([numbers[photo.label] for photo in photos], np.int64),
        np.array([groups.setdefault(specimen, len(groups)) for specimen in specimens], np.int64),
        None if detail is None else reorder(detail, [photo.row for photo in photos]),
        np.array([shown(photo.path, root) for photo in photos], object),
    )


def _fingerprint(
    classes: Sequence[str], counts: list[int], images: Images, photos: list[Photo]
) -> str:
    structure = json.dumps([classes, counts, images.labels.tolist(), images.groups.tolist()])
    contents = b"".join(photo.identity.file for photo in photos)
    return hashlib.sha256(structure.encode() + contents).hexdigest()[:16]


def _name_of(path: Path) -> str:
    return re.sub(r"\.(zip|tgz|tar(\.\w+)?)$", "", path.resolve().name, flags=re.IGNORECASE)
