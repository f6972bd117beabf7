"""DATA as a `Dataset`."""

import hashlib
import json
import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neverreal.errors import NeverrealError
from neverreal.labels import find_label
from neverreal.levels import Levels
from neverreal_training.data import format_1
from neverreal_training.data.dataset import SPLITS, Dataset, Images, Indices, Labelled, Pixels
from neverreal_training.data.duplicates import drop_conflicts, drop_renamed_groups
from neverreal_training.data.entries import Layout, class_order, unify_labels
from neverreal_training.data.intensity import choose_levels, scale_warnings
from neverreal_training.data.masks import drop_masks
from neverreal_training.data.options import DEFAULTS, DataOptions
from neverreal_training.data.origin import Origin, read_origin
from neverreal_training.data.photos import (
    Photo,
    blank_warnings,
    group_by,
    read_photos,
    unreadable_warnings,
)
from neverreal_training.data.readers import opened, read_layout
from neverreal_training.data.readers.folders import EXPECTED
from neverreal_training.data.readers.given import Given
from neverreal_training.data.reading import Decoder, Progress, read_pixels, reorder
from neverreal_training.data.specimens import keep_together, specimens_of
from neverreal_training.data.splits import complete_splits, promote_validation
from neverreal_training.data.wording import naming, some, storable

MAX_DETAIL_BYTES = 768 * 2**20


def load_dataset(
    path: Path,
    size: int = 64,
    progress: Progress | None = None,
    options: DataOptions = DEFAULTS,
    detail: int | None = None,
) -> Dataset:
    """Images are ordered by class, group and content, so equal fingerprints mean equal arrays.

    `size` and `detail` are sides in pixels. The detail gets a smaller one where the originals
    are smaller, or where it would pass MAX_DETAIL_BYTES.
    """
    current = options.rules > 1
    with opened(path, options) as given:
        layout = _layout(given)
        labels = _two_or_more_classes(path, layout)
        origin = read_origin(given.root if given.table else given.top.path) or read_origin(
            given.root
        )
        decoder = _decoder(options, None)
        pixels, photos, unreadable = read_photos(layout.entries, size, decoder, progress)
        warnings = [*unreadable_warnings(unreadable), *layout.warnings]
        if current:
            photos, masks = drop_masks(photos, decoder)
            decoder = Decoder(choose_levels(photos))
            warnings += [*masks, *scale_warnings(photos, decoder.levels)]
            if decoder.levels:
                del pixels
                entries = [layout.entries[photo.row] for photo in photos]
                pixels, photos, unreadable = read_photos(entries, size, decoder, progress)
                warnings += unreadable_warnings(unreadable)
        warnings += [*blank_warnings(photos), *promote_validation(photos)]
        made_split = all(photo.split != "test" for photo in photos)
        photos, specimens = _split(photos, labels, layout, current, warnings)

        classes = tuple(sorted({photo.label for photo in photos}, key=class_order))
        numbers = {label: number for number, label in enumerate(classes)}
        photos.sort(key=lambda p: (SPLITS.index(p.split), numbers[p.label], *_place(p)))
        images = _images(pixels, photos, numbers, [specimens[photo] for photo in photos])
        if detail:
            side = _detail_side(photos, size, detail)
            stored = [photo.stored for photo in photos]
            larger = images.pixels if side == size else read_pixels(stored, side, decoder, progress)
            images = replace(images, detail=larger)

    counts = [sum(photo.split == split for photo in photos) for split in SPLITS]
    ends = np.cumsum(counts)
    train, val, test = map(images.take, map(slice, ends - counts, ends))
    origin = origin or Origin(name=_name_of(path))
    return Dataset(
        name=storable(origin.name),
        classes=classes,
        train=train,
        val=val,
        test=test,
        fingerprint=_fingerprint(classes, counts, images.labels, photos),
        warnings=tuple(warnings),
        credit=storable(origin.credit),
        made_split=made_split,
        levels=decoder.levels,
        group_names=_group_names(photos, images.groups),
        excluded=given.exclusions.count,
    )


def read_labelled(
    path: Path,
    size: int,
    progress: Progress | None = None,
    options: DataOptions = DEFAULTS,
    levels: Levels | None = None,
    classes: Sequence[str] = (),
) -> Labelled:
    """Nothing is split, and no class is too small. `classes` tell one class from a wrapper."""
    decoder = _decoder(options, levels)
    with opened(path, options, classes) as given:
        layout = _layout(given)
        pixels, photos, unreadable = read_photos(layout.entries, size, decoder, progress)
        photos, masks = drop_masks(photos, decoder)
    warnings = (*unreadable_warnings(unreadable), *layout.warnings, *masks, *blank_warnings(photos))
    if not photos:
        problem = f"{path} has no readable image with a label: {EXPECTED}."
        raise NeverrealError(" ".join([problem, *warnings[:3]]))
    found = tuple(sorted({photo.label for photo in photos}, key=class_order))
    numbers = {label: number for number, label in enumerate(found)}
    specimens = {photo: n for n, unit in enumerate(specimens_of(photos)) for photo in unit}
    images = _images(pixels, photos, numbers, [specimens[photo] for photo in photos])
    assert images.digests is not None
    return Labelled(
        classes=found,
        images=images,
        splits=np.array([photo.split for photo in photos], object),
        digests=images.digests,
        group_names=np.array([photo.group for photo in photos], object),
        warnings=warnings,
        unreadable=(*unreadable, *((name, "It is missing.") for name in layout.missing)),
        has_splits=any(entry.split != "train" for entry in layout.entries),
    )


def read_synthetic(
    path: Path,
    classes: Sequence[str],
    size: int,
    progress: Progress | None = None,
    options: DataOptions = DEFAULTS,
    levels: Levels | None = None,
) -> tuple[Images, list[str]]:
    """Another generator's images of some or all of `classes`, and what was left out."""
    # The columns and the groups that the options name are those of the photographs.
    options = DataOptions(exclude=options.exclude, rules=options.rules)
    with opened(path, options, classes if options.rules > 1 else ()) as given:
        layout = read_layout(given) if options.rules > 1 else format_1.read_layout(given)
        found = {label: find_label(label, classes) for label in {e.label for e in layout.entries}}
        numbers = {label: number for label, number in found.items() if number is not None}
        entries = [entry for entry in layout.entries if entry.label in numbers]
        pixels, photos, unreadable = read_photos(entries, size, _decoder(options, levels), progress)
    if not photos:
        raise NeverrealError(
            f"{path} has no {'readable image' if entries else 'folder of images'} for "
            f"{some(classes)}: give it one folder per class, named as the photographs' are."
        )
    unknown = [
        f"The synthetic class {label} is not among the photographs' classes, so it is left out."
        for label in sorted(found.keys() - numbers.keys())
    ]
    photos.sort(key=lambda photo: (class_order(classes[numbers[photo.label]]), *_place(photo)))
    images = _images(pixels, photos, numbers, [_within_class(p, numbers[p.label]) for p in photos])
    return images, [
        *unreadable_warnings(unreadable),
        *layout.warnings,
        *unknown,
        *blank_warnings(photos),
    ]


def _layout(given: Given) -> Layout:
    options = given.options
    layout = read_layout(given) if options.rules > 1 else format_1.read_layout(given)
    layout.warnings += [
        f"The classes {' and '.join(labels)} differ only in letter case, and are kept apart."
        for labels in unify_labels(layout.entries, siblings_apart=options.rules > 1)
    ]
    if unused := given.exclusions.unused():
        layout.warnings.append(naming("--exclude matches nothing", map(storable, unused)))
    if options.group_by is not None:
        layout.warnings += group_by(layout.entries, options.group_by)
        layout.stated_groups = True
    return layout


def _decoder(options: DataOptions, levels: Levels | None) -> Decoder:
    return Decoder(levels) if options.rules > 1 else Decoder(open=format_1.open_image)


def _two_or_more_classes(path: Path, layout: Layout) -> list[str]:
    labels = sorted({entry.label for entry in layout.entries}, key=class_order)
    if len(labels) < 2:
        found = f"only the class {labels[0]}" if labels else "no class folder or row with an image"
        problem = f"{path} has {found}, and two are needed: {EXPECTED}."
        raise NeverrealError(" ".join([problem, *layout.warnings[:3]]))
    return labels


def _split(
    photos: list[Photo], labels: list[str], layout: Layout, current: bool, warnings: list[str]
) -> tuple[list[Photo], dict[Photo, Hashable]]:
    """The photos that stay, and the specimen of each. Adds to `warnings`."""
    photos, renamed = drop_renamed_groups(photos)
    photos, conflicts = drop_conflicts(photos)
    warnings += [*renamed, *conflicts]
    try:
        photos, held, problems = complete_splits(photos, labels)
    except NeverrealError as error:
        # What was left out is often the reason.
        reasons = warnings if len(warnings) <= 6 else [*warnings[:2], *warnings[-4:]]
        raise NeverrealError(" ".join([str(error), *reasons])) from None
    specimens = {photo: _within_class(photo, photo.label) for photo in photos}
    if current:
        units, alike = keep_together(photos, held, layout.stated_groups)
        specimens = {photo: number for number, unit in enumerate(units) for photo in unit}
        problems += alike
    warnings += [*problems, *held.warnings()]
    return photos, specimens


def _place(photo: Photo) -> tuple[str, bytes]:
    return photo.group or "", photo.identity.file


def _within_class(photo: Photo, label: Hashable) -> Hashable:
    return label, photo.group or photo.identity.picture


def _numbered(keys: Iterable[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _images(
    pixels: Pixels, photos: list[Photo], numbers: dict[str, int], specimens: Iterable[Hashable]
) -> Images:
    return Images(
        reorder(pixels, [photo.row for photo in photos]),
        np.array([numbers[photo.label] for photo in photos], np.int64),
        _numbered(specimens),
        paths=np.array([photo.name for photo in photos], object),
        digests=np.array([photo.identity.file.hex() for photo in photos], object),
    )


def _group_names(photos: list[Photo], groups: Indices) -> tuple[str, ...]:
    """A group that has no name takes that of its first file."""
    names: dict[int, tuple[bool, str]] = {}
    for group, photo in zip(groups.tolist(), photos, strict=True):
        name = (photo.group is None, photo.group or photo.name)
        names[group] = min(names.get(group, name), name)
    return tuple(name for _, name in names.values())


def _detail_side(photos: list[Photo], size: int, detail: int) -> int:
    original = int(np.quantile([photo.identity.side for photo in photos], 0.9, method="higher"))
    return max(size, min(detail, original, math.isqrt(MAX_DETAIL_BYTES // (3 * len(photos)))))


def _fingerprint(
    classes: Sequence[str], counts: list[int], labels: Indices, photos: list[Photo]
) -> str:
    groups = _numbered(_within_class(photo, photo.label) for photo in photos)
    structure = json.dumps([classes, counts, labels.tolist(), groups.tolist()])
    contents = b"".join(photo.identity.file for photo in photos)
    return hashlib.sha256(structure.encode() + contents).hexdigest()[:16]


def _name_of(path: Path) -> str:
    suffix = r"\.(zip|tgz|tar(\.\w+)?|[ct]sv|jsonl?|ndjson|parquet)$"
    path = path.resolve()
    name = re.sub(suffix, "", path.name, flags=re.IGNORECASE)
    says_nothing = name.lower() in ("labels", "metadata", "annotations", "dataset")
    return path.parent.name if says_nothing and path.is_file() else name
