"""Which class, group and split each file of a folder belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal.labels import folded
from neverreal_training.data.dataset import SPLITS, Split
from neverreal_training.data.walk import Folder, walk
from neverreal_training.data.wording import counted, some, storable

_SPLIT_NAME = re.compile(
    r"(?:\w+[_-])?"
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation|ate)?)?|dev|eval)|(?P<test>test(?:ing)?))"
    r"(?:[ _-]?(?:set|data|dataset|images|split))?",
    re.IGNORECASE,
)
EXPECTED = "put the images in <class>/ or {train,val,test}/<class>/"


@dataclass(frozen=True, slots=True)
class Entry:
    path: Path
    split: Split
    label: str  # a key of Layout.spellings
    group: str | None  # None for a file that lies directly in its class


@dataclass(frozen=True)
class Layout:
    root: Path  # inside any wrapping folders
    entries: list[Entry]
    spellings: dict[str, str]
    warnings: list[str]


def name_key(name: str) -> str:
    """Names that differ only in case, accent encoding or outer spaces are the same name."""
    return folded(storable(name))


def shown(path: Path, root: Path) -> str:
    return storable(path.relative_to(root).as_posix())


def split_of(folder: Folder) -> Split | None:
    match = _SPLIT_NAME.fullmatch(folder.path.name.strip())
    return next((split for split in SPLITS if match and match[split]), None)


def read_layout(root: Path) -> Layout:
    """Without split folders, every file is listed under `train`."""
    top = walk(root)
    strays: list[Path] = []
    while len(top.folders) == 1 and top.folders[0].folders:
        strays += top.files
        top = top.folders[0]
    strays += top.files

    empty = list(top.empty)
    classes: list[tuple[Split, str, Folder]] = []
    if _holds_splits(top):
        for folder in top.folders:
            if (split := split_of(folder)) is None:
                strays += folder.all_files()
                continue
            # Unzipping train.zip into train/ gives train/train/.
            while len(folder.folders) == 1 and split_of(folder.folders[0]) == split:
                strays += folder.files
                folder = folder.folders[0]
            strays += folder.files
            empty += folder.empty
            classes += [(split, child.path.name, child) for child in folder.folders]
    else:
        _refuse_half_a_split_layout(top)
        for folder in top.folders:
            classes += [(split, folder.path.name, part) for split, part in _parts_of_class(folder)]

    entries: list[Entry] = []
    spellings: dict[str, str] = {}
    for split, name, folder in sorted(classes, key=lambda found: SPLITS.index(found[0])):
        label = name_key(name)
        spellings.setdefault(label, storable(name).strip())
        entries += [Entry(path, split, label, None) for path in folder.files]
        for subfolder in folder.folders:
            group = name_key(subfolder.path.name)
            entries += [Entry(path, split, label, group) for path in subfolder.all_files()]

    warnings = [f"The folder {shown(path, root)} holds no images." for path in empty]
    if strays:
        warnings.append(
            f"Left out {counted(len(strays), 'file')} in no class folder: "
            f"{some(shown(path, root) for path in strays)}."
        )
    return Layout(top.path, entries, spellings, warnings)


def _holds_splits(top: Folder) -> bool:
    """A lone `train` among other names is a class: the vehicle."""
    splits = {split_of(folder) for folder in top.folders} - {None}
    return len(splits) > 1 and any(
        split_of(folder) == "train" and folder.folders for folder in top.folders
    )


def _refuse_half_a_split_layout(top: Folder) -> None:
    names = some(storable(folder.path.name) for folder in top.folders)
    splits = [split_of(folder) for folder in top.folders]
    if len(set(splits)) > 1 and all(splits):
        lack = "class folders for training" if "train" in splits else "training split"
        raise NeverrealError(f"Found the splits {names}, but no {lack}: {EXPECTED}.")
    nested = [folder for folder in top.folders if len(folder.folders) > 1 and not folder.files]
    if len(nested) == 1 and nested[0].path.name.lower() in ("train", "training"):
        raise NeverrealError(
            f"Cannot tell whether {nested[0].path.name} is a class or a split among {names}: "
            "if a split, give that folder or name the other one test; if a class, rename it."
        )


def _parts_of_class(folder: Folder) -> Iterator[tuple[Split, Folder]]:
    """Some people keep their splits inside the classes: <class>/{train,test}/."""
    splits = [split_of(child) for child in folder.folders]
    if "train" in splits and all(splits):
        yield "train", Folder(folder.path, folder.files)
        yield from (
            (split or "train", child) for split, child in zip(splits, folder.folders, strict=True)
        )
    else:
        yield "train", folder
