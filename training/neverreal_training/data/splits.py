"""Making the splits that a folder lacks, and leaving out the classes that cannot be used."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping

from neverreal.errors import NeverrealError
from neverreal_training.data.duplicates import Photo, clusters, resaved_pairs
from neverreal_training.data.layout import Split
from neverreal_training.data.units import MIN_GROUPS
from neverreal_training.data.wording import counted, some

MIN_TRAIN = 4
TEST_SHARE = 0.2
# No arm trains or is scored on `val`, so it is made only when every class can spare it.
VAL_SHARE = 0.05
PLENTY = 2000


def promote_validation(photos: list[Photo]) -> list[str]:
    """Nothing is tuned on `val`, so it can stand in for a missing test split."""
    if {photo.split for photo in photos} != {"train", "val"}:
        return []
    for photo in photos:
        photo.split = "test" if photo.split == "val" else photo.split
    return ["There is no labelled test split, so the validation split serves as one."]


def complete_splits(
    photos: list[Photo], spellings: Mapping[str, str]
) -> tuple[list[Photo], list[str]]:
    """Keeps the classes that can be given training and test images, setting `Photo.split`."""
    warnings = []
    given = {photo.split for photo in photos}
    classes: dict[str, list[Photo]] = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: (photo.identity.file, photo.group or "")):
        classes[photo.label].append(photo)
    plenty = given == {"train"} and all(len(members) >= PLENTY for members in classes.values())

    kept: list[Photo] = []
    unusable: list[str] = []
    by_image: list[str] = []
    for label, name in sorted(spellings.items()):
        members = classes[label]
        train = [photo for photo in members if photo.split == "train"]
        present = {photo.split for photo in members}
        pictures = len({photo.identity.picture for photo in train})
        needed = MIN_TRAIN + ("test" not in present)
        if members and not train:
            unusable.append(f"{name} is missing from the training split")
            continue
        if pictures < needed:
            unusable.append(
                f"{name} is too small, with {counted(pictures, 'different image')} "
                f"to train on where {needed} are needed"
            )
            continue
        if "test" not in present:
            if not _hold_out(train, plenty):
                by_image.append(name)
            if "test" in given:
                warnings.append(
                    f"The class {name} is missing from the test split, "
                    "so some of its training images are held out."
                )
        if "val" in given and "val" not in present:
            warnings.append(f"The class {name} is missing from the validation split.")
        kept += members

    if len(spellings) - len(unusable) < 2:
        raise NeverrealError(f"Fewer than two classes can be used: {some(unusable)}. Add images.")
    warnings += [f"The class {problem}, so it is left out." for problem in unusable]
    if by_image:
        warnings.append(
            f"Split by image, for having fewer than five separate groups: {', '.join(by_image)}. "
            "One specimen may be on both sides, so accuracy on new ones may be lower."
        )
    return kept, warnings


def _hold_out(photos: list[Photo], with_val: bool) -> bool:
    """Moves a share of one class to `test`. Says whether groups stayed whole."""
    resaved = resaved_pairs(photos)
    units = clusters(photos, resaved)
    if max(map(len, units)) > max(len(photos) / 2, MIN_TRAIN) or len(units) < 2:
        # A class whose images all look alike, such as one part under a fixed camera.
        resaved = []
        units = clusters(photos, resaved)
    grouped = [(photo.identity.picture, photo.group) for photo in photos if photo.group]
    whole = True
    if grouped:
        groups = clusters(photos, [*resaved, *grouped])
        whole = len(groups) >= MIN_GROUPS
        units = groups if whole else units

    def rank(unit: list[Photo]) -> bytes:
        # By name where there is one, so that a source found in several classes tends to one side.
        name = unit[0].group if whole else None
        return hashlib.sha256(name.encode() if name else unit[0].identity.file).digest()

    units = _move(sorted(units, key=rank), "test", TEST_SHARE * len(photos))
    if with_val and len(units) >= 2 * MIN_GROUPS:
        _move(units, "val", VAL_SHARE * len(photos))
    return whole


def _move(units: list[list[Photo]], split: Split, target: float) -> list[list[Photo]]:
    """Moves whole units, at least one, to come near `target` images. Returns the others."""
    chosen = set()
    moved = 0
    for index, unit in enumerate(units):
        if moved + len(unit) / 2 < target:
            chosen.add(index)
            moved += len(unit)
    for index in chosen or (chosen := {min(range(len(units)), key=lambda i: len(units[i]))}):
        for photo in units[index]:
            photo.split = split
    return [unit for index, unit in enumerate(units) if index not in chosen]
