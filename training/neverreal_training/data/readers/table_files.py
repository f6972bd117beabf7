"""A CSV, TSV, JSON or Parquet file as columns of cells."""

import base64
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from neverreal.errors import NeverrealError
from neverreal_training.data.entries import Stored
from neverreal_training.data.readers.columns import is_header
from neverreal_training.data.readers.given import Given
from neverreal_training.data.text import table_text
from neverreal_training.data.walk import MAX_ENTRIES, is_image_name, shown
from neverreal_training.data.wording import storable

MAX_TEXT_BYTES = 2**31 - 1
_HEADER_WITHIN = 30  # rows
_MOST_COLUMNS = 1000
_TOO_LONG = f"it has over {MAX_ENTRIES:,} rows; give a part of it"
_BASE64 = re.compile(r"data:image/[\w.+-]+;base64,|(?=(iVBORw0KG|/9j/|R0lGOD|UklGR)[\w+/\n]{40})")

Columns = dict[str, list[Any]]


@dataclass
class Table:
    path: Path
    columns: Columns


@dataclass(frozen=True, slots=True)
class Embedded:
    stored: Stored
    name: str  # of the file that it once was, or empty


class _Spill:
    """Moves embedded images into one scratch file, so that memory never holds them all."""

    def __init__(self, given: Given, stack: ExitStack) -> None:
        self._given, self._stack = given, stack
        self._file: IO[bytes] | None = None

    def __call__(self, cell: Any) -> Any:
        name = ""
        if isinstance(cell, dict) and cell.keys() & {"bytes", "path"}:  # Hugging Face's images
            name = str(cell.get("path") or "")
            cell = cell.get("bytes") or name
        if isinstance(cell, str) and len(cell) > 60 and (start := _BASE64.match(cell)):
            cell = base64.b64decode(cell[start.end() :] + "==")
        if not isinstance(cell, bytes):
            return cell
        if self._file is None:
            folder = self._given.scratch()
            path = folder / str(len(list(folder.iterdir())))
            self._file = self._stack.enter_context(path.open("wb"))
        span = (self._file.tell(), self._file.write(cell))
        return Embedded(Stored(self._file.name, span), name)


def read_table(path: Path, given: Given) -> Table:
    try:
        with ExitStack() as stack:
            return Table(path, _FORMATS[path.suffix.lower()](path, given, _Spill(given, stack)))
    except UnicodeError as error:
        raise NeverrealError(
            f"The table {shown(path, given.root)} is in an unknown encoding: save it as UTF-8."
        ) from error
    except (OSError, ValueError, csv.Error, RecursionError, NotImplementedError) as error:
        cause = " ".join(storable(str(error)).split()).rstrip(".")
        raise NeverrealError(
            f"Cannot read the table {shown(path, given.root)}: {cause}."
        ) from error


def _text_of(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError("it is larger than 2 GB; save it as Parquet")
    text = table_text(path.read_bytes())
    if not text or text.isspace():
        raise ValueError("it is empty")
    return text


def _delimited(path: Path, given: Given, spill: _Spill) -> Columns:
    import clevercsv

    text = _text_of(path)
    sample = "\n".join(line[:400] for line in text[:100_000].splitlines()[: 2 * _HEADER_WITHIN])
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    csv.field_size_limit(MAX_TEXT_BYTES)
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=(dialect and dialect.delimiter) or ",",
        skipinitialspace=True,
        strict=True,
    )
    del text
    filled = ((reader.line_num, row) for row in reader if "".join(row).strip())
    try:
        first = list(islice(filled, _HEADER_WITHIN))
        start = _header_among([row for _, row in first], given)
        header = first[start][1]
        rows = []
        for line, row in _limited(chain(first[start + 1 :], filled)):
            if "".join(row[len(header) :]).strip():
                raise ValueError(
                    f"line {line} has more cells than the header; put quotes around a cell "
                    "that holds the separator"
                )
            if row != header:  # tables joined end to end repeat it
                rows.append([*map(spill, row), *[""] * (len(header) - len(row))])
    except csv.Error as error:
        raise ValueError(f"{error} at line {reader.line_num}; look for a stray quote") from error
    columns: Columns = {}
    for index, name in enumerate(map(str.strip, header)):
        cells = [row[index] for row in rows]
        if name and columns.setdefault(name, cells) != cells:
            columns[f"{name}."] = cells  # as ambiguous as its namesake, if either is wanted
    return columns


def _header_among(rows: list[list[str]], given: Given) -> int:
    """Titles and export details may stand above it."""
    if not rows:
        raise ValueError("it is empty")
    # pandas leaves the heading of its index, the first column, empty.
    widths = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    # A row that names a file is no header, though its label be `defect` or `target`.
    scores = [
        0 if any(is_image_name(cell.strip()) for cell in row) else is_header(row, given.options)
        for row in rows
    ]
    if any(scores):
        return max(range(len(rows)), key=lambda index: (scores[index], widths[index]))
    return widths.index(max(widths))


def _records(path: Path, given: Given, spill: _Spill) -> Columns:
    text = _text_of(path).strip()
    lines = (
        _parsed(line, number)
        for number, line in enumerate(io.StringIO(text, newline=None), 1)
        if line.strip()
    )
    columns: Columns = {}
    count = 0
    for count, record in enumerate(_limited(json.loads(text) if text[0] == "[" else lines), 1):
        if not isinstance(record, dict):
            raise ValueError(f'record {count} is not an object such as {{"image": …, "label": …}}')
        for name, cell in record.items():
            cells = columns.setdefault(name.strip(), [])
            cells += [*[None] * (count - 1 - len(cells)), spill(cell)]
        if len(columns) > _MOST_COLUMNS:
            raise ValueError(f"its records have over {_MOST_COLUMNS:,} different keys")
    return {name: (cells + [None] * count)[:count] for name, cells in columns.items()}


def _parsed(line: str, number: int) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {number} is not JSON ({error.msg}); give one object a line"
        ) from None


def _parquet(path: Path, given: Given, spill: _Spill) -> Columns:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        if file.metadata.num_rows > MAX_ENTRIES:
            raise ValueError(_TOO_LONG)
        schema = file.schema_arrow
        # Embeddings and boxes would fill the memory; a list matters only as a label.
        wanted = [
            field.name
            for field in schema
            if not hasattr(field.type, "value_field") or is_header([field.name], given.options)
        ]
        columns: Columns = {name: [] for name in wanted}
        for batch in file.iter_batches(64, columns=wanted, use_threads=False):
            for name, cells in batch.to_pydict().items():
                columns[name] += map(spill, cells)
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    for name, feature in described.get("info", {}).get("features", {}).items():
        if name in columns and isinstance(feature, dict) and feature.get("names"):
            classes = dict(enumerate(feature["names"]))  # an unlabelled row holds -1
            columns[name] = [classes.get(cell) for cell in columns[name]]
    return columns


def _limited(rows: Iterable[Any]) -> Iterator[Any]:
    for count, row in enumerate(rows):
        if count == MAX_ENTRIES:
            raise ValueError(_TOO_LONG)
        yield row


_FORMATS: dict[str, Callable[[Path, Given, _Spill], Columns]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".json": _records,
    ".jsonl": _records,
    ".ndjson": _records,
    ".parquet": _parquet,
}
