"""A table with a row for each image."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Split
from neverreal_training.data.entries import (
    Entry,
    Layout,
    Stored,
    group_key,
    split_hinted,
    split_named,
)
from neverreal_training.data.readers import columns
from neverreal_training.data.readers.columns import NoSuchColumn, NoSuchFiles, Several
from neverreal_training.data.readers.given import Given
from neverreal_training.data.readers.locating import as_written, locate
from neverreal_training.data.readers.table_files import Embedded, Table, read_table
from neverreal_training.data.units import MIN_GROUPS
from neverreal_training.data.walk import is_image_name, shown
from neverreal_training.data.wording import counted, naming, some, storable

_SAMPLED = 50
# Four accented letters in a row are another script, read in the wrong code page.
_GARBLED = re.compile(r"[\xa1-\xff‚ƒ„†‡ˆ‰Š‹ŒŽ˜™š›œžŸ]{4}")

_MISSING = "whose file is missing"
LeftOut = dict[str, list[str]]  # rows' names, by the reason


def read_table_file(given: Given) -> Layout | None:
    return read_tables([read_table(given.table, given)], given) if given.table else None


def read_tables(tables: Sequence[Table], given: Given, guess: bool = True) -> Layout:
    layout = Layout([])
    left_out: LeftOut = defaultdict(list)
    for table in tables:
        try:
            layout.entries += _entries(table, given, guess, left_out)
            layout.stated_groups |= columns.states_groups(table.columns, given.options)
        except NeverrealError as error:
            raise type(error)(f"The table {shown(table.path, given.root)} {error}") from None
    layout.missing = left_out.get(_MISSING, [])
    layout.warnings = [
        naming(f"Left out {counted(len(names), 'row')} {reason}", names)
        for reason, names in left_out.items()
    ]
    if given.table is None:
        used = {entry.name for entry in layout.entries}.union(*left_out.values())
        names = (shown(file, given.root) for file in given.tree.all_files())
        if unlisted := [name for name in names if is_image_name(name) and name not in used]:
            sentence = f"Left out {counted(len(unlisted), 'file')} that no table lists"
            layout.warnings.append(naming(sentence, unlisted))
    return layout


def take_groups(table: Table, layout: Layout, given: Given) -> bool:
    """Gives images that their folders label the groups that a table has for them, if it has any."""
    groups = columns.groups_of(table.columns, given.options)
    stated = columns.states_groups(table.columns, given.options)
    if not groups or not (stated or len(set(groups)) >= MIN_GROUPS):
        return False
    hints = [("", _split_of_table(table.path, given))] * len(groups)
    with contextlib.suppress(NeverrealError):  # labels only choose between namesakes
        labels = columns.labels_of(table.columns, (), given.options, guess=False)
        hints = [(label, split) for label, (_, split) in zip(labels, hints, strict=True)]
    images = _images(table, _image_columns(table, given), hints, given)
    known = {stored: group_key(group) for (_, stored), group in zip(images, groups, strict=True)}
    for entry in layout.entries:
        if stated or not entry.group:
            entry.group = known.get(entry.stored) or entry.group
    layout.stated_groups |= stated
    return True


def files_named(path: Path, given: Given) -> list[Path]:
    with contextlib.suppress(NeverrealError):
        table = read_table(path, given)
        cells = table.columns[_image_columns(table, given)[0]]
        texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
        files: list[str | None] = [None] * len(texts)
        with contextlib.suppress(NeverrealError):
            files = locate(texts, [("", _split_of_table(path, given))] * len(texts), path, given)
        return [
            Path(file or as_written(text, path)) for text, file in zip(texts, files, strict=True)
        ]
    return []


def _entries(table: Table, given: Given, guess: bool, left_out: LeftOut) -> list[Entry]:
    if not any(table.columns.values()):
        raise NoSuchColumn("has no rows below its header.")
    options = given.options
    image_columns = _image_columns(table, given)
    labels = columns.labels_of(table.columns, image_columns, options, guess)
    if garbled := next(filter(_GARBLED.search, set(labels)), None):
        raise NeverrealError(
            f"is in an unknown encoding (one label is {garbled}): save it as UTF-8."
        )
    groups = columns.groups_of(table.columns, options)
    splits = columns.splits_of(table.columns, options)
    whole = _split_of_table(table.path, given)
    hints = list(zip(labels, splits or [whole] * len(labels), strict=True))
    images = _images(table, image_columns, hints, given)
    if given.table and not splits:  # test.csv by itself finds the files of test/, but is no split
        whole, hints = None, [(label, None) for label in labels]

    entries: dict[tuple[Stored, str, Split | None], Entry] = {}
    for row, ((name, stored), (label, split)) in enumerate(zip(images, hints, strict=True)):
        if not (name or label) or (given.exclusions and given.exclusions.leaves_out(name)):
            continue
        if stored is None:
            left_out[_MISSING if name else "with no image"].append(
                name or f"row {row + 1} ({label})"
            )
        elif not label:
            left_out["with an empty label"].append(name)
        elif isinstance(label, Several):
            left_out["with more than one label"].append(name)
        elif splits and split is None:
            left_out["whose split is not train, val or test"].append(name)
        elif (stored, label, split) in entries:
            left_out["that another repeats"].append(name)
        else:
            group = group_key(groups[row]) or None if groups else _subfolder(name, label)
            entries[stored, label, split] = Entry(name, stored, label, split or "train", group)
    if not splits and not whole:
        _split_by_folders(list(entries.values()), needs_train=not given.classes)
    return list(entries.values())


def _image_columns(table: Table, given: Given) -> list[str]:
    """Embedded images come first, then names of image files, then bare ids."""
    if given.options.image_column is not None:
        return columns.candidates(table.columns, (), given.options.image_column)
    sampled = {name: [c for c in cells[:_SAMPLED] if c] for name, cells in table.columns.items()}
    embedded = [
        name for name, cells in sampled.items() if any(isinstance(c, Embedded) for c in cells)
    ]
    files = [
        name
        for name, cells in sampled.items()
        if 2 * sum(isinstance(c, str) and is_image_name(c.strip()) for c in cells) > len(cells)
        and not is_image_name(name)
    ]
    for names in (embedded, files):
        if names:
            return columns.candidates(names, columns.IMAGE[:2], None) or names
    if names := columns.candidates(table.columns, columns.IMAGE, None):
        return names
    if any(map(is_image_name, table.columns)):
        raise NoSuchColumn("has no header: add a first line such as image,label.")
    raise NoSuchColumn(
        f"has no column that is known to hold images, among {columns.listed(table.columns)}: "
        "name it with --image-column."
    )


def _images(
    table: Table, names: list[str], hints: list[tuple[str, Split | None]], given: Given
) -> list[tuple[str, Stored | None]]:
    """Each row's name and bytes, from the one column whose files are there."""
    found = [_images_in(table, name, hints, given) for name in names]
    present = [images for images in found if any(stored for _, stored in images)]
    if any(images != present[0] for images in present):
        raise NeverrealError(
            f"has more than one column that may be the image ({columns.listed(names)}): "
            "choose with --image-column."
        )
    if not present and not given.exclusions.count:
        raise NoSuchFiles(
            f"names no file that is there, in its column {storable(names[0])} "
            f"({some((name[:200] for name, _ in found[0]), 3)}): give paths from the table's "
            "folder or, as DATA, a folder that holds both; or choose another --image-column."
        )
    return (present or found)[0]


def _images_in(
    table: Table, column: str, hints: list[tuple[str, Split | None]], given: Given
) -> list[tuple[str, Stored | None]]:
    cells = table.columns[column]
    texts = [
        ""
        if isinstance(cell, Embedded)
        else cell.strip()
        if isinstance(cell, str)
        else columns.text_of(cell)
        for cell in cells
    ]
    table_name = shown(table.path, given.root)
    images: list[tuple[str, Stored | None]] = []
    for row, file in enumerate(locate(texts, hints, table.path, given)):
        if isinstance(cell := cells[row], Embedded):
            name = storable(f"{table_name}#{row + 1}/{cell.name}".removesuffix("/"))
            images.append((name, cell.stored))
        else:
            images.append(
                (shown(file, given.root), Stored(file)) if file else (storable(texts[row]), None)
            )
    return images


def _split_of_table(table: Path, given: Given) -> Split | None:
    """From `test/metadata.csv`, or `train-00000-of-00002.parquet`."""
    *folders, _ = table.relative_to(given.root).parts
    found = [split_hinted(table.stem), *map(split_named, reversed(folders))]
    return next(filter(None, found), None)


def _split_by_folders(entries: list[Entry], needs_train: bool) -> None:
    """A table with no split column may still list train/… and test/…."""
    folders = {
        (entry.name.rpartition("/")[0], entry.label) for entry in entries if not entry.stored.span
    }
    found = {
        (folder, label): next(
            filter(None, (split_named(part) for part in folder.split("/")[::-1] if part != label)),
            None,
        )
        for folder, label in folders
    }
    splits = set(found.values())
    if len(splits) > 1 and None not in splits and ("train" in splits or not needs_train):
        for entry in entries:
            entry.split = found.get((entry.name.rpartition("/")[0], entry.label)) or "train"


def _subfolder(name: str, label: str) -> str | None:
    """As in class folders, <label>/<group>/<file>."""
    _, _, inside = f"/{name}".partition(f"/{label}/")
    group, slash, _ = inside.partition("/")
    return group_key(group) if slash and not split_named(group) else None
