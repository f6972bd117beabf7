"""The same picture more than once: in one class, in two, or on both sides of a split."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from neverreal_training.data.photos import Photo
from neverreal_training.data.wording import counted, naming

# Root mean square difference of two thumbnails, in levels of 255. Halving or recompressing a
# photograph measured 0.4 to 4.5; different photographs of one shop shelf, 9 or more.
RESAVED_WITHIN = 4.0
# Fewer shared pictures may be blank frames or slips of the mouse.
_SAME_SPECIMEN_COUNT = 3
_SAME_SPECIMEN_SHARE = 0.03
_NEIGHBOURS = 8

_BLANK = "Left out {}, since nothing tells their classes apart"
_MISLABELLED = "Left out {} showing the same picture under more than one class"
_LEAKED = "Left out {} of images in another split, to keep the splits apart"
_REPEATED = "Found {}, kept on the same side of the split as the original"
_NOUNS = {_BLANK: "blank file", _MISLABELLED: "file", _LEAKED: "duplicate", _REPEATED: "duplicate"}


def drop_renamed_groups(photos: list[Photo]) -> tuple[list[Photo], list[str]]:
    """Leaves out test groups that are training groups under another name."""
    trained = {(photo.label, photo.group) for photo in photos if photo.split == "train"}
    known = {
        (photo.label, photo.identity.picture): photo
        for photo in photos
        if photo.split != "test" and photo.group and (photo.label, photo.group) in trained
    }
    twins = Counter(
        (photo.label, photo.group, twin.group)
        for photo in photos
        if photo.split == "test" and photo.group and (photo.label, photo.group) not in trained
        if (twin := known.get((photo.label, photo.identity.picture)))
    )
    sizes = Counter((photo.label, photo.group) for photo in photos if photo.split == "test")
    renamed = {
        (label, group): other
        for (label, group, other), count in twins.items()
        if count >= max(_SAME_SPECIMEN_COUNT, _SAME_SPECIMEN_SHARE * sizes[label, group])
    }
    kept = [p for p in photos if p.split != "test" or (p.label, p.group) not in renamed]
    if not renamed:
        return kept, []
    pairs = (f"{label}/{group} = {label}/{other}" for (label, group), other in renamed.items())
    sentence = (
        f"Left out {counted(len(photos) - len(kept), 'test image')} in groups whose duplicates "
        "show them to be training groups under another name"
    )
    return kept, [naming(sentence, pairs)]


def drop_conflicts(photos: list[Photo]) -> tuple[list[Photo], list[str]]:
    """Leaves each picture in one class and one split at most."""
    by_picture: dict[bytes, list[Photo]] = defaultdict(list)
    for photo in photos:
        by_picture[photo.identity.picture].append(photo)

    kept: list[Photo] = []
    found: dict[str, list[str]] = defaultdict(list)
    files: Counter[str] = Counter()
    for copies in by_picture.values():
        if len(copies) == 1:
            kept += copies
            continue
        blank = copies[0].identity.blank
        if len({photo.label for photo in copies}) > 1:
            sentence = _BLANK if blank else _MISLABELLED
            found[sentence].append(" = ".join(photo.name for photo in copies[:3]))
            files[sentence] += len(copies)
            continue
        first = min(copies, key=lambda photo: ("train", "test", "val").index(photo.split))
        for photo in copies:
            if photo.split == first.split:
                kept.append(photo)
            if photo is not first and not (blank and photo.split == first.split):
                sentence = _REPEATED if photo.split == first.split else _LEAKED
                found[sentence].append(f"{photo.name} = {first.name}")
                files[sentence] += 1
    return kept, [
        naming(sentence.format(counted(files[sentence], noun)), found[sentence])
        for sentence, noun in _NOUNS.items()
        if files[sentence]
    ]


def resaved_pairs(photos: Sequence[Photo]) -> list[tuple[bytes, bytes]]:
    """Pictures that are one image resized, recompressed or converted."""
    from scipy.spatial import KDTree

    by_picture = {photo.identity.picture: photo.identity.thumbnail for photo in photos}
    pictures = list(by_picture)
    thumbnails = np.frombuffer(b"".join(by_picture.values()), np.uint8).reshape(-1, 768)
    # A copy's block means are far nearer than another picture's, so an approximate search finds
    # it. An exact one takes quadratic time in a class whose images all look alike.
    coarse = thumbnails.reshape(-1, 4, 4, 4, 4, 3).mean(axis=(2, 4, 5)).reshape(-1, 16)
    _, neighbours = KDTree(coarse).query(coarse, k=_NEIGHBOURS, eps=3)
    pairs = []
    for column in neighbours.T:
        (rows,) = np.nonzero((column < len(pictures)) & (column != np.arange(len(pictures))))
        difference = thumbnails[rows].astype(np.float32) - thumbnails[column[rows]]
        close = rows[np.square(difference).mean(axis=1) <= RESAVED_WITHIN**2]
        pairs += [(pictures[row], pictures[column[row]]) for row in close]
    return pairs


def clusters(
    photos: Sequence[Photo], links: Iterable[tuple[Hashable, Hashable]]
) -> list[list[Photo]]:
    """Photos whose pictures are equal or linked, in the order of their first members."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(photo.identity.picture for photo in photos)
    for one, other in links:
        sets.add(one)
        sets.add(other)
        sets.merge(one, other)
    found: dict[Hashable, list[Photo]] = defaultdict(list)
    for photo in photos:
        found[sets[photo.identity.picture]].append(photo)
    return list(found.values())
