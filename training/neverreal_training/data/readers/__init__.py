"""The ways that people keep labelled images. A new one is a file here and a row of `READERS`."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal_training.data.archives import as_folder
from neverreal_training.data.entries import Layout
from neverreal_training.data.options import DataOptions
from neverreal_training.data.readers.folders import read_folders
from neverreal_training.data.readers.given import Given
from neverreal_training.data.readers.stylegan import read_stylegan
from neverreal_training.data.readers.table_folders import read_table_folder
from neverreal_training.data.readers.tables import files_named, read_table_file
from neverreal_training.data.scratch import remove_abandoned, scratch_folder
from neverreal_training.data.walk import TABLE_SUFFIXES

# Tried in order. A reader answers None for data that is not of its kind.
READERS: tuple[Callable[[Given], Layout | None], ...] = (
    read_stylegan,
    read_table_file,
    read_table_folder,
    read_folders,
)


def read_layout(given: Given) -> Layout:
    return next(layout for read in READERS if (layout := read(given)) is not None)


@contextmanager
def opened(path: Path, options: DataOptions, classes: Sequence[str] = ()) -> Iterator[Given]:
    remove_abandoned()
    with ExitStack() as stack:
        scratch = functools.cache(lambda: stack.enter_context(scratch_folder()))
        if path.is_file() and path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise NeverrealError(f"{path} is a workbook: save its sheet as CSV, and give that.")
        if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
            table = path.parent.resolve() / path.name
            yield Given(table.parent, table, options, scratch, classes=classes)
        else:
            folder = stack.enter_context(as_folder(path)).resolve()
            yield Given(
                folder, None, options, scratch, is_archive=not path.is_dir(), classes=classes
            )


def named_files(path: Path, options: DataOptions) -> list[Path]:
    """The files that DATA's tables name; for one that is not found, the path as it is written."""
    if not (path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES):
        return []
    with opened(path, options) as given:
        tables = [given.table] if given.table else given.tree.tables
        return sorted({file for table in tables for file in files_named(table, given)})
