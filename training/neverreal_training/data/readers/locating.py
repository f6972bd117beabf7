"""The files that a table's cells name."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal.labels import folded
from neverreal_training.data.entries import split_hinted, words_of
from neverreal_training.data.readers.given import Given
from neverreal_training.data.walk import MAX_DEPTH, is_image_name, shown
from neverreal_training.data.wording import some, storable

Parts = tuple[str, ...]

_URL = re.compile(r"[a-z0-9+]{2,}://", re.IGNORECASE)
_MOST_NAMESAKES = 10_000


def as_written(cell: str, table: Path) -> str:
    # Plain strings, because pathlib would take most of the time of reading a long table.
    path = cell.removeprefix("file://").replace("\\", "/")
    return os.path.normpath(os.path.join(os.path.dirname(table), path))  # noqa: PTH118, PTH120


def locate(
    cells: Sequence[str], hints: Sequence[tuple[str, str | None]], table: Path, given: Given
) -> list[str | None]:
    """Each cell's file, or None. Its label and split, in `hints`, choose between namesakes."""
    found: list[str | None] = [as_written(cell, table) for cell in cells]
    inside = f"{given.root}{os.sep}"
    for row, file in enumerate(found):
        escapes = given.is_archive and not str(file).startswith(inside)
        if escapes or not os.path.isfile(str(file)):  # noqa: PTH113
            found[row] = None
    lost = {
        row: _parts(cell.replace("\\", "/"))
        for row, cell in enumerate(cells)
        if cell and not found[row] and not _URL.match(cell.removeprefix("file://"))
    }
    if not lost:
        return found

    # Where most cells are right, the others are missing, and a namesake is some other picture.
    mostly_right = 2 * len(lost) <= sum(map(bool, cells))
    try:
        endings = _endings(table, given, whole=mostly_right)
    except NeverrealError:  # the table may lie among folders that have nothing to do with it
        return found
    surplus = 0 if mostly_right else _surplus_folders(list(lost.values()), endings)
    for row, parts in lost.items():
        if files := endings.get(parts[min(surplus, len(parts) - 1) :]):
            found[row] = _chosen(files, cells[row], hints[row], given)
    return found


def _parts(path: str) -> Parts:
    """Without case, or the leading zeros that a spreadsheet takes from a number."""
    *folders, name = [part for part in folded(path).split("/") if part not in ("", ".")] or [""]
    return (*folders, name.lstrip("0") if name.isdigit() else name)


def _endings(table: Path, given: Given, whole: bool) -> dict[Parts, list[str]]:
    """The files below the table by every ending of their paths, with and without extension."""
    endings: dict[Parts, list[str]] = defaultdict(list)
    below = f"{table.parent}{os.sep}"
    everything = [str(file) for file in given.tree.all_files()]
    # A table in a folder of its own, such as annotations/, speaks of the rest of DATA.
    files = [file for file in everything if file.startswith(below)] or everything
    for file in files:
        name = file.removeprefix(below).removeprefix(str(given.root)).replace(os.sep, "/")
        for spelling in (name, name.rpartition(".")[0])[: 1 + is_image_name(name)]:
            parts = _parts(spelling)
            for start in range(1 if whole else len(parts)):
                endings[parts[start:]].append(file)
    return endings


def _surplus_folders(cells: list[Parts], endings: dict[Parts, list[str]]) -> int:
    """How many leading folders belong to the machine that wrote the table."""
    hits = [
        sum(parts[min(start, len(parts) - 1) :] in endings for parts in cells)
        for start in range(min(MAX_DEPTH, max(map(len, cells))))
    ]
    return next(start for start, count in enumerate(hits) if 2 * count >= max(hits))


def _chosen(files: list[str], cell: str, hint: tuple[str, str | None], given: Given) -> str:
    label, split = hint

    def folders(file: str) -> list[str]:
        return shown(file, given.root).split("/")[:-1]

    likely = files
    for fits in (
        lambda file: f"/{label}/" in file,
        lambda file: (split or "train") in set(map(split_hinted, folders(file))),
        lambda file: not {"mask", "masks"} & set(words_of(" ".join(folders(file)))),
        lambda file: file.endswith(cell.replace("\\", "/").rpartition("/")[2]),
    ):
        if 1 < len(likely) <= _MOST_NAMESAKES:
            likely = list(filter(fits, likely)) or likely
    if len(likely) > 1:
        raise NeverrealError(
            f"names {storable(cell)}, which may be any of "
            f"{some(shown(file, given.root) for file in likely)}: "
            "write each file's whole path, or leave the others out with --exclude."
        )
    return likely[0]
