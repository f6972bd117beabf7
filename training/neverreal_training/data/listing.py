"""Which file went where, as `split.csv` and `check --json` tell it."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from neverreal_training.data.dataset import SPLITS, Dataset, Images

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Listed(NamedTuple):
    path: str
    label: str
    split: str
    group: str
    sha256: str


def listed(dataset: Dataset) -> Iterator[Listed]:
    for split in SPLITS:
        images: Images = getattr(dataset, split)
        assert images.paths is not None and images.digests is not None
        rows = zip(images.paths, images.labels, images.groups, images.digests, strict=True)
        for path, label, group, digest in rows:
            yield Listed(path, dataset.classes[label], split, dataset.group_names[group], digest)


def split_csv(dataset: Dataset) -> bytes:
    return csv_bytes([Listed._fields, *listed(dataset)])


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """UTF-8, in which every string stays text and numbers stay numbers."""
    content = io.StringIO()
    csv.writer(content).writerows(
        [text_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return content.getvalue().encode()


def text_cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
