"""Making the splits that a folder lacks, and leaving out the classes that cannot be used."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Split
from neverreal_training.data.duplicates import clusters, resaved_pairs
from neverreal_training.data.photos import Photo
from neverreal_training.data.units import MIN_GROUPS
from neverreal_training.data.wording import counted, some

MIN_TRAIN = 4
TEST_SHARE = 0.2
# No arm trains or is scored on `val`, so it is made only when every class can spare it.
VAL_SHARE = 0.05
PLENTY = 2000


@dataclass
class HeldOut:
    """The part of the split that is ours, made class by class."""

    shares: dict[Split, float]
    classes: set[str] = field(default_factory=set)
    photos: set[Photo] = field(default_factory=set)  # those that we placed
    resaved: list[tuple[bytes, bytes]] = field(default_factory=list)
    by_image: set[str] = field(default_factory=set)  # classes whose groups are not whole

    def warnings(self) -> list[str]:
        if not self.by_image:
            return []
        names = ", ".join(sorted(self.by_image))
        return [
            f"Split by image, for having too few separate groups: {names}. "
            "One specimen may be on both sides, so accuracy on new ones may be lower."
        ]


def promote_validation(photos: list[Photo]) -> list[str]:
    """Nothing is tuned on `val`, so it can stand in for a missing test split."""
    if {photo.split for photo in photos} != {"train", "val"}:
        return []
    for photo in photos:
        photo.split = "test" if photo.split == "val" else photo.split
    return ["There is no labelled test split, so the validation split serves as one."]


def complete_splits(
    photos: list[Photo], labels: Sequence[str]
) -> tuple[list[Photo], HeldOut, list[str]]:
    """Keeps the classes that can be given training and test images, setting `Photo.split`."""
    warnings = []
    given = {photo.split for photo in photos}
    classes: dict[str, list[Photo]] = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: (photo.identity.file, photo.group or "")):
        classes[photo.label].append(photo)
    plenty = given == {"train"} and all(len(members) >= PLENTY for members in classes.values())

    kept: list[Photo] = []
    unusable: list[str] = []
    held = HeldOut({"test": TEST_SHARE, "val": VAL_SHARE} if plenty else {"test": TEST_SHARE})
    for name in labels:
        members = classes[name]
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
            _hold_out(name, train, held)
            if "test" in given:
                warnings.append(
                    f"The class {name} is missing from the test split, "
                    "so some of its training images are held out."
                )
        if "val" in given and "val" not in present:
            warnings.append(f"The class {name} is missing from the validation split.")
        kept += members

    if len(labels) - len(unusable) < 2:
        raise NeverrealError(f"Fewer than two classes can be used: {some(unusable)}. Add images.")
    warnings += [f"The class {problem}, so it is left out." for problem in unusable]
    return kept, held, warnings


def _hold_out(label: str, photos: list[Photo], held: HeldOut) -> None:
    """Moves a share of one class to `test`."""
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
    if "val" in held.shares and len(units) >= 2 * MIN_GROUPS:
        _move(units, "val", VAL_SHARE * len(photos))
    held.classes.add(label)
    held.photos.update(photos)
    held.resaved += resaved
    if not whole:
        held.by_image.add(label)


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
