"""StyleGAN's `dataset.json`: shards of images, and {"labels": [[path, class], …]}."""

import contextlib
import json
from pathlib import Path
from typing import Any

from neverreal.errors import NeverrealError
from neverreal_training.data.entries import Layout
from neverreal_training.data.readers.given import Given
from neverreal_training.data.readers.table_files import Table
from neverreal_training.data.readers.tables import read_tables
from neverreal_training.data.walk import shown

NAME = "dataset.json"


def read_stylegan(given: Given) -> Layout | None:
    files = [given.table] if given.table else given.tree.tables
    listed = {file: _labels_in(file) for file in files if file.name.lower() == NAME}
    tables = [
        Table(file, {"image": [row[0] for row in rows], "label": [row[1] for row in rows]})
        for file, rows in listed.items()
        if rows
    ]
    for table in tables:
        table.columns["label"] = [
            _class_of(label, table, given) for label in table.columns["label"]
        ]
    return read_tables(tables, given) if tables else None


def _labels_in(file: Path) -> list[list[Any]] | None:
    """None for another program's file of this name, and for images that have no labels."""
    with contextlib.suppress(OSError, UnicodeError, TypeError, KeyError, RecursionError):
        try:
            rows = json.loads(file.read_bytes())["labels"]
        except json.JSONDecodeError as error:
            if '"labels"' not in error.doc:
                return None
            raise NeverrealError(
                f"Cannot read {NAME}: line {error.lineno} is not JSON ({error.msg})."
            ) from None
        if rows and all(
            isinstance(r, list) and len(r) == 2 and isinstance(r[0], str) for r in rows
        ):
            return list(rows)
    return None


def _class_of(label: Any, table: Table, given: Given) -> Any:
    if not isinstance(label, list) or len(label) < 2:
        return label
    if label.count(1) == 1 and label.count(0) == len(label) - 1:
        return label.index(1)
    raise NeverrealError(
        f"{shown(table.path, given.root)} labels its images with vectors: give each one class."
    )
