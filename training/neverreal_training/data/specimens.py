"""Keeping every picture of one specimen on one side of a split, whatever its class."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from neverreal_training.data.dataset import Split
from neverreal_training.data.duplicates import clusters
from neverreal_training.data.lookalikes import Pair, lookalike_pairs
from neverreal_training.data.photos import Photo
from neverreal_training.data.splits import MIN_TRAIN, HeldOut
from neverreal_training.data.units import MIN_GROUPS
from neverreal_training.data.wording import counted, naming

Link = tuple[Hashable, Hashable]
Unit = list[Photo]

# Folders of one name under several classes are patients, or sources. Two may be indoor and outdoor.
_SHARED_GROUPS = 3
_ADVICE = "If file names tell the specimen, give --group-by, or put each in a folder of its own."


def keep_together(
    photos: list[Photo], held: HeldOut, stated_groups: bool
) -> tuple[list[Unit], list[str]]:
    """Mends the splits that were made class by class. Gives the specimens, and warnings.

    A split that parts no specimen stays as it is.
    """
    photos = sorted(photos, key=lambda photo: (photo.identity.file, photo.label, photo.group or ""))
    pairs = (
        [] if all(photo.group for photo in photos) and not held.classes else lookalike_pairs(photos)
    )
    by_image = _with_few_groups(photos, held.by_image, 2 if stated_groups else MIN_GROUPS)
    pairs = [
        (one, other)
        for one, other in pairs
        if one.group is None or one.group != other.group or one.label in by_image
    ]
    ours = [pair for pair in pairs if {photo.label for photo in pair} <= held.classes]
    whole = _by_group(photo for photo in photos if photo.label not in by_image)
    ours = _telling(ours, photos, [*whole, *held.resaved], held.classes)
    units = clusters(photos, [*whole, *held.resaved, *_links(ours)])
    for family in _families(units, held.classes):
        if any(_is_parted(unit, held.classes) for unit in family):
            by_image |= _split_again(family, held)
    held.by_image = by_image

    warnings: list[str] = []
    kept = [(one, other) for one, other in ours if one.split == other.split]
    if kept:
        sentence = f"Kept {counted(_files_in(kept), 'look-alike')} together when splitting"
        warnings.append(naming(sentence, map(_shown, kept), _ADVICE))
    if parted := [pair for pair in pairs if {photo.split for photo in pair} == {"train", "test"}]:
        tested = len({photo for pair in parted for photo in pair if photo.split == "test"})
        sentence = (
            f"Training holds look-alikes of {counted(tested, 'test image')}, "
            "so accuracy on new specimens may be lower than measured"
        )
        warnings.append(naming(sentence, map(_shown, parted), _ADVICE))
    # In a class with few groups, look-alikes would only join the groups into fewer still.
    kept = [pair for pair in kept if not {photo.label for photo in pair} & by_image]
    return clusters(photos, [*_by_group(photos), *_links(kept)]), warnings


def specimens_of(photos: list[Photo]) -> list[Unit]:
    """For images that are only scored: groups, joined by look-alikes."""
    groups, labels = _by_group(photos), {photo.label for photo in photos}
    pairs = [] if all(photo.group for photo in photos) else lookalike_pairs(photos)
    return clusters(photos, [*groups, *_links(_telling(pairs, photos, groups, labels))])


def _telling(
    pairs: list[Pair], photos: list[Photo], links: list[Link], labels: Collection[str]
) -> list[Pair]:
    """Where most of a class looks alike, as under a fixed camera, looks tell no specimen."""
    uniform = _unsplittable(clusters(photos, [*links, *_links(pairs)]), labels)
    return [pair for pair in pairs if not {photo.label for photo in pair} & uniform]


def _by_group(photos: Iterable[Photo]) -> list[Link]:
    return [(photo.identity.picture, photo.group) for photo in photos if photo.group]


def _links(pairs: Iterable[Pair]) -> list[Link]:
    return [(one.identity.picture, other.identity.picture) for one, other in pairs]


def _files_in(pairs: Iterable[Pair]) -> int:
    return len({photo for pair in pairs for photo in pair})


def _shown(pair: Pair) -> str:
    return " ≈ ".join(sorted(photo.name for photo in pair))


def _families(units: Sequence[Unit], labels: Collection[str]) -> list[list[Unit]]:
    """The units of each set of these classes that specimens join."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(sorted(labels))
    members = [
        (unit, own) for unit in units if (own := [p.label for p in unit if p.label in labels])
    ]
    for _, own in members:
        for label in own:
            joined.merge(own[0], label)
    families: dict[str, list[Unit]] = defaultdict(list)
    for unit, own in members:
        families[joined[own[0]]].append(unit)
    return list(families.values())


def _with_few_groups(photos: Sequence[Photo], suspects: set[str], enough: int) -> set[str]:
    """Classes that share groups count them together."""
    if not suspects:
        return set()
    units = clusters(photos, _by_group(photos))
    few = set()
    for family in _families(units, {photo.label for photo in photos}):
        counts = Counter(label for unit in family for label in {photo.label for photo in unit})
        least = min(enough, _SHARED_GROUPS) if len(counts) > 1 else enough
        few |= {label for label, count in counts.items() if count < 2 or len(family) < least}
    return few & suspects


def _unsplittable(units: Sequence[Unit], labels: Collection[str]) -> set[str]:
    shares: dict[str, list[int]] = defaultdict(list)
    for unit in units:
        for label, count in Counter(photo.label for photo in unit).items():
            shares[label].append(count)
    return {
        label
        for label in labels
        if len(shares[label]) < 2 or max(shares[label]) > max(0.7 * sum(shares[label]), MIN_TRAIN)
    }


def _is_parted(unit: Unit, labels: Collection[str]) -> bool:
    """Whether a photo that we placed lies apart from another of its specimen."""
    return len({photo.split for photo in unit if photo.split != "val" or photo.label in labels}) > 1


def _split_again(family: list[Unit], held: HeldOut) -> set[str]:
    """Returns the classes that cannot be split by specimen, which keep the split they had."""
    movable = [[photo for photo in unit if photo in held.photos] for unit in family]
    counts = [Counter(photo.label for photo in unit) for unit in movable]
    totals: Counter[str] = _summed(counts)
    # A specimen that DATA's own split has placed, in another class, stays on that side.
    given = [
        {photo.split for photo in unit if photo not in held.photos} - {"val"} for unit in family
    ]
    sides: list[Split] = ["test" if found == {"test"} else "train" for found in given]
    left = totals - _summed(
        count for count, side in zip(counts, sides, strict=True) if side == "test"
    )
    free = sorted((i for i in range(len(family)) if not given[i]), key=lambda i: _rank(family[i]))

    def can_spare(index: int) -> bool:
        return sides[index] == "train" and all(
            left[label] - count >= MIN_TRAIN for label, count in counts[index].items()
        )

    for split, share in held.shares.items():
        moved = _summed(count for count, side in zip(counts, sides, strict=True) if side == split)

        def move(index: int, split: Split = split, moved: Counter[str] = moved) -> None:
            sides[index] = split
            moved.update(counts[index])
            left.subtract(counts[index])

        for index in free:
            # The change in the summed squares of the classes' distances from their share.
            change = sum(
                count * (moved[label] + count / 2 - share * totals[label]) / totals[label] ** 2
                for label, count in counts[index].items()
            )
            if change < 0 and can_spare(index):
                move(index)
        for label in sorted(totals):
            if split == "test" and not moved[label]:
                able = [index for index in free if counts[index][label] and can_spare(index)]
                if able:
                    move(min(able, key=lambda index: len(movable[index])))

    tested = _summed(count for count, side in zip(counts, sides, strict=True) if side == "test")
    failed = {label for label in totals if not tested[label] or left[label] < MIN_TRAIN}
    for unit, side in zip(movable, sides, strict=True):
        for photo in unit:
            if photo.label not in failed:
                photo.split = side
    return failed


def _summed(counts: Iterable[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    return total


def _rank(unit: Unit) -> bytes:
    return hashlib.sha256(
        unit[0].group.encode() if unit[0].group else unit[0].identity.file
    ).digest()
