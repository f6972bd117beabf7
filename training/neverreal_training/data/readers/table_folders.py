"""A folder whose labels are in tables: Hugging Face's and Roboflow's exports, or one's own."""

import contextlib
import re
from collections import Counter
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal.labels import find_label, folded
from neverreal_training.data.entries import Layout, split_hinted, words_of
from neverreal_training.data.readers.ambiguous import PHOTOGRAPHS
from neverreal_training.data.readers.columns import NoSuchColumn, NoSuchFiles
from neverreal_training.data.readers.folders import read_folders
from neverreal_training.data.readers.given import Given
from neverreal_training.data.readers.table_files import read_table
from neverreal_training.data.readers.tables import read_tables, take_groups
from neverreal_training.data.walk import shown
from neverreal_training.data.wording import naming, some

_ROBOFLOW = "_classes.csv"
_DECLARED = re.compile(rf"metadata\.(csv|tsv|jsonl|parquet)|{_ROBOFLOW}", re.IGNORECASE)
_MOST_TRIED = 12
_RELATED = 0.8
_STORES = ("data", "dataset", "files", "all", "raw", "jpg", "jpeg", "png")
_GIVE_THE_TABLE = "To use those, give the table as DATA."


def read_table_folder(given: Given) -> Layout | None:
    declared = [path for path in given.tree.tables if _DECLARED.fullmatch(path.name)]
    others = [
        path
        for path in given.tree.tables
        if path.suffix.lower() != ".json" and "submission" not in path.name.lower()
    ]
    options = given.options
    names_columns = any((options.image_column, options.label_column, options.split_column))
    if not others:
        if names_columns or options.group_column:
            raise NeverrealError("A column was named, but DATA is not a table and holds none.")
        return None
    by_folders = None
    with contextlib.suppress(NeverrealError):
        by_folders = read_folders(given)
    if by_folders is None or not _names_classes(by_folders, given) or names_columns:
        paths = declared or _about_images(others, given)
        return _read(paths, given, guess=True) if paths else None

    # The folders name classes, so a table has to be plainly one of labels to overrule them.
    beside = [path for path in others if given.top.path.is_relative_to(path.parent)]
    paths = declared or beside[:_MOST_TRIED]
    if declared:
        by_tables = _read_declared(declared, by_folders, given)
    else:
        by_tables = _read_beside(paths, others, by_folders, given)
    if by_tables:
        return by_tables
    grouped = False
    for path in paths:
        with contextlib.suppress(NeverrealError):
            grouped |= take_groups(read_table(path, given), by_folders, given)
    if options.group_column and not grouped:  # the table is elsewhere, or this names the cause
        return _read(declared or _about_images(others, given) or others, given, guess=True)
    return by_folders


def _names_classes(by_folders: Layout, given: Given) -> bool:
    labels = {entry.label for entry in by_folders.entries}
    return len(labels) > 1 or any(find_label(label, given.classes) is not None for label in labels)


def _read_declared(paths: list[Path], by_folders: Layout, given: Given) -> Layout | None:
    """None where the folders stand, perhaps with a warning added."""
    try:
        by_tables = _read(paths, given, guess=paths[0].name == _ROBOFLOW)
    except NoSuchColumn:
        return None
    except NoSuchFiles:
        sentence = "The folders are taken as the classes, since no file of a table is there"
        by_folders.warnings.append(naming(sentence, [shown(path, given.root) for path in paths]))
        return None
    except NeverrealError as error:
        raise NeverrealError(f"{error} To go by the folders, --exclude the table.") from None
    return None if _says_no_more(by_tables, by_folders) else by_tables


def _read_beside(
    paths: list[Path], others: list[Path], by_folders: Layout, given: Given
) -> Layout | None:
    """None where the folders stand, perhaps with a warning added."""
    split_of = {entry.name: entry.split for entry in by_folders.entries}
    for path in paths:
        try:
            by_table = _read([path], given, guess=False)
        except NeverrealError:
            continue
        pairs = _label_pairs(by_table, by_folders)
        folders = {folder for _, folder in pairs}
        if len(folders) == 1 < len(pairs) and _is_a_store(*folders):
            return _read(_about_images(others, given), given, guess=True)
        table = shown(path, given.root)
        if not _same_classes(by_table, by_folders):
            by_folders.warnings.append(_disagreement(table, pairs))
        elif any(e.split not in ("train", split_of.get(e.name)) for e in by_table.entries):
            sentence = "The folders are read, but a table gives other splits"
            by_folders.warnings.append(naming(sentence, [table], _GIVE_THE_TABLE))
    return None


def _is_a_store(folder: str | None) -> bool:
    """As `images` is. A table of the kinds of `defect` must not drop the class `good`."""
    return folder is None or any(
        PHOTOGRAPHS.fullmatch(word) or word in _STORES or split_hinted(word)
        for word in words_of(folder)
    )


def _label_pairs(by_tables: Layout, by_folders: Layout) -> Counter[tuple[str, str | None]]:
    folder_of = {entry.name: entry.label for entry in by_folders.entries}
    return Counter((entry.label, folder_of.get(entry.name)) for entry in by_tables.entries)


def _disagreement(table: str, pairs: Counter[tuple[str, str | None]]) -> str:
    """Finer, coarser or a few corrected labels get a warning; unrelated ones are refused."""
    rising = pairs.most_common()[::-1]
    agreeing = max(sum({pair[side]: n for pair, n in rising}.values()) for side in (0, 1))
    if agreeing < _RELATED * pairs.total():
        raise NeverrealError(
            f"Cannot tell whether the folders or {table} give the classes: give the table as "
            "DATA, or leave it out with --exclude."
        )
    sentence = "The folders are taken as the classes, but a table gives other labels"
    return naming(sentence, [table], _GIVE_THE_TABLE)


def _read(paths: list[Path], given: Given, guess: bool) -> Layout:
    """A test split often comes without labels."""
    tables = [read_table(path, given) for path in paths]
    try:
        return read_tables(tables, given, guess)
    except NoSuchColumn:
        labelled = [table for table in tables if "test" not in _splits_named(table.path, given)]
        if len(labelled) in (0, len(tables)):
            raise
        return read_tables(labelled, given, guess)


def _splits_named(path: Path, given: Given) -> set[str]:
    return set(filter(None, map(split_hinted, path.relative_to(given.root).parts)))


def _about_images(paths: list[Path], given: Given) -> list[Path]:
    """One table, or the shards and splits of one."""
    if len(paths) == 1:
        return paths
    shards = [path for path in paths if path.suffix.lower() == ".parquet"]
    parts = shards or [path for path in paths if _splits_named(path, given)]
    # Exports with several configurations keep each in a folder, with the same file names.
    kinds = {
        (*(part for part in path.parent.parts if not split_hinted(part)), path.suffix)
        for path in parts
    }
    if len(kinds) == 1:
        return parts
    usable = []
    for path in paths[:_MOST_TRIED]:
        with contextlib.suppress(NeverrealError):
            read_tables([read_table(path, given)], given)
            usable.append(path)
    if len(usable) > 1:
        names = some(shown(path, given.root) for path in usable)
        raise NeverrealError(
            f"More than one table may hold the labels ({names}): give one as DATA, "
            "or leave the others out with --exclude."
        )
    return usable


def _same_classes(by_tables: Layout, by_folders: Layout) -> bool:
    pairs = _label_pairs(by_tables, by_folders)
    return len(pairs) == len({label for label, _ in pairs}) == len({label for _, label in pairs})


def _says_no_more(by_tables: Layout, by_folders: Layout) -> bool:
    """Then the folders' names for the classes are kept, since a table may only number them."""
    known = {entry.name: entry for entry in by_folders.entries}
    return (
        not by_tables.warnings
        and _same_classes(by_tables, by_folders)
        and all(
            (twin := known.get(entry.name))
            and entry.split == twin.split
            and entry.group in (None, twin.group)
            and (entry.label.isdigit() or folded(entry.label) == folded(twin.label))
            for entry in by_tables.entries
        )
    )
