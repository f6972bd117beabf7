"""One folder for each class, with or without splits."""

from collections.abc import Callable, Iterator
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal.labels import folded
from neverreal_training.data.dataset import Split
from neverreal_training.data.entries import (
    Entry,
    Layout,
    Stored,
    group_key,
    spelled,
    split_hinted,
    split_named,
)
from neverreal_training.data.readers.ambiguous import refuse_unlikely_classes
from neverreal_training.data.readers.given import Given
from neverreal_training.data.walk import Folder, shown
from neverreal_training.data.wording import counted, naming, some, storable

EXPECTED = "put the images in <class>/ or {train,val,test}/<class>/, or give a table of labels"

SplitOf = Callable[[str], Split | None]
ClassFolder = tuple[Split, str, Folder]


def read_folders(given: Given) -> Layout:
    split_of = split_hinted if _hints_at_splits(given.top) else split_named
    classes, empty = class_folders(given.top, split_of, needs_train=not given.classes)
    refuse_unlikely_classes({name: f for _, name, f in classes if not given.expects(f)})
    return layout_of(given, classes, empty)


def class_folders(
    top: Folder, split_of: SplitOf, needs_train: bool = True
) -> tuple[list[ClassFolder], list[Path]]:
    """Without split folders, every class is listed under `train`. Also gives the empty ones."""
    empty = list(top.empty)
    classes: list[ClassFolder] = []
    if not _holds_splits(top, split_of, needs_train):
        _refuse_half_a_split_layout(top, split_of)
        for folder in top.folders:
            parts = _parts_of_class(folder, split_of)
            classes += [(split, folder.path.name, part) for split, part in parts]
        return classes, empty
    for folder in top.folders:
        if (split := split_of(folder.path.name)) is None:
            continue
        # Unzipping train.zip into train/ gives train/train/.
        while len(folder.folders) == 1 and split_of(folder.folders[0].path.name) == split:
            folder = folder.folders[0]
        empty += folder.empty
        classes += [(split, child.path.name, child) for child in folder.folders]
    return classes, empty


def layout_of(given: Given, classes: list[ClassFolder], empty: list[Path]) -> Layout:
    entries: list[Entry] = []
    for split, name, folder in classes:
        label = spelled(name)
        parts = [(group_key(inner.path.name), inner.all_files()) for inner in folder.folders]
        for group, files in [(None, folder.files), *parts]:
            entries += [
                Entry(shown(file, given.root), Stored(str(file)), label, split, group)
                for file in files
            ]

    warnings: list[str] = []
    if empty:
        names = [shown(path, given.root) for path in empty]
        warnings.append(naming(f"Found {counted(len(names), 'folder')} with no images", names))
    used = {entry.stored.file for entry in entries}
    files = given.tree.all_files()
    if strays := [shown(file, given.root) for file in files if str(file) not in used]:
        warnings.append(
            naming(f"Left out {counted(len(strays), 'file')} in no class folder", strays)
        )
    if hidden := [shown(path, given.root) for path in given.tree.hidden]:
        warnings.append(
            naming(
                "Skipped hidden images, or folders of them",
                hidden,
                "To use one, take the dot from the start of its name.",
            )
        )
    return Layout(entries, warnings)


def _hints_at_splits(top: Folder) -> bool:
    """`TrainPhotos` and `test-dev` are splits if they hold the same classes."""
    inside: dict[Split | None, set[str]] = {}
    for folder in top.folders:
        names = {folded(inner.path.name) for inner in folder.folders}
        inside.setdefault(split_hinted(folder.path.name), set()).update(names)
    others = inside.get("val", set()) | inside.get("test", set())
    return len(inside.get("train", set()) & others) >= 2


def _holds_splits(top: Folder, split_of: SplitOf, needs_train: bool) -> bool:
    """A lone `train` among other names is a class: the vehicle."""
    splits = {split_of(folder.path.name) for folder in top.folders} - {None}
    with_classes = {split_of(folder.path.name) for folder in top.folders if folder.folders}
    return len(splits) > 1 and (
        "train" in with_classes or (not needs_train and splits <= with_classes)
    )


def _refuse_half_a_split_layout(top: Folder, split_of: SplitOf) -> None:
    names = some(storable(folder.path.name) for folder in top.folders)
    splits = [split_of(folder.path.name) for folder in top.folders]
    if len(set(splits)) > 1 and all(splits):
        lack = "class folders for training" if "train" in splits else "training split"
        raise NeverrealError(f"Found the splits {names}, but no {lack}: {EXPECTED}.")
    nested = [folder for folder in top.folders if len(folder.folders) > 1 and not folder.files]
    if len(nested) == 1 and nested[0].path.name.lower() in ("train", "training"):
        raise NeverrealError(
            f"Cannot tell whether {nested[0].path.name} is a class or a split among {names}: "
            "if a split, give that folder or name the other one test; if a class, rename it."
        )


def _parts_of_class(folder: Folder, split_of: SplitOf) -> Iterator[tuple[Split, Folder]]:
    """Some people keep their splits inside the classes: <class>/{train,test}/."""
    splits = [split_of(child.path.name) for child in folder.folders]
    if "train" in splits and all(splits):
        yield "train", Folder(folder.path, folder.files)
        yield from (
            (split or "train", child) for split, child in zip(splits, folder.folders, strict=True)
        )
    else:
        yield "train", folder
