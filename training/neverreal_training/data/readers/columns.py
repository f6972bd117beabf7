"""Which columns of a table hold the images, classes, groups and splits."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import Any

from neverreal.errors import NeverrealError
from neverreal.labels import folded
from neverreal_training.data.dataset import Split
from neverreal_training.data.entries import spelled, split_hinted
from neverreal_training.data.options import DataOptions
from neverreal_training.data.units import MIN_GROUPS
from neverreal_training.data.wording import some, storable

Cells = Sequence[Any]
Columns = Mapping[str, Cells]

# Usual names, without case or punctuation. An earlier pattern wins over a later one.
IMAGE = (
    r"(image|img|photo|picture|file|jpe?g|png)s?(file)?(name|path|bytes|data)?s?|fname|(rel|relative|full)?paths?",
    r"(image|img|photo|file)(id|index|url)|idcode",
    r"id|name",
)
LABEL = (
    r"(label|class|classlabel|target)(s|es)?(name|id|index|idx)?",
    r"category(name|id)?|diagnosis|dx|finelabel",
    r"species|breed|defect(type)?|disease|y",
)
GROUP = (
    r"group(name|id)?",
    r"(patient|subject|participant)(name|id)?",
    r"(specimen|case|lesion|slide|video)(name|id)?",
)
SPLIT = (r"split(name)?", r"(data|sub)?set|partition|usage|phase|isval(id)?|istest|istrain(ing)?")

_NO_VALUE = re.compile(r"NA|N/A|n/a|NaN|nan|NULL|null|<NA>|#N/A|#[A-Z/0]+[!?]")
_DECIMAL = re.compile(r"-?\d+([.,]0+|([.,]\d+)?E\+\d\d)", re.IGNORECASE)
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}


class NoSuchColumn(NeverrealError):
    """The table may be about something else."""


class NoSuchFiles(NeverrealError):
    """None of the table's images is there."""


class Several(str):
    """The labels of a row that has more than one."""


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", folded(name))


def is_header(row: Sequence[str], options: DataOptions) -> int:
    """How many of the image and label columns it names."""
    keys = [_key(cell[:100]) for cell in row]
    return sum(
        _key(named) in keys if named else any(re.fullmatch("|".join(usual), key) for key in keys)
        for named, usual in ((options.image_column, IMAGE), (options.label_column, LABEL))
    )


def candidates(columns: Collection[str], usual: Sequence[str], named: str | None) -> list[str]:
    if named is not None:
        alike = [name for name in columns if _key(name) == _key(named)]
        if not alike:
            raise NoSuchColumn(f"has no column {storable(named)}, only {listed(columns)}.")
        return [named] if named in alike else alike
    tiers = ([name for name in columns if re.fullmatch(tier, _key(name))] for tier in usual)
    return next(filter(None, tiers), [])


def listed(columns: Collection[str]) -> str:
    return some((storable(name[:40]) for name in columns), 12)


def text_of(cell: Any) -> str:
    """Empty where the cell holds no value."""
    if isinstance(cell, list):
        parts = [text for text in map(text_of, cell) if text]
        return Several(" + ".join(parts)) if len(parts) > 1 else "".join(parts)
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    text = spelled(str(cell).strip()) if cell is not None else ""
    return "" if _NO_VALUE.fullmatch(text) else text


def texts_of(cells: Cells) -> list[str]:
    """A column of whole numbers with a gap in it is often saved as 1.0, 2.0."""
    known: dict[str, str] = {}
    texts = [
        known.get(cell) or known.setdefault(cell, text_of(cell))
        if isinstance(cell, str)
        else text_of(cell)
        for cell in cells
    ]
    numbers = {
        text: float(text.replace(",", ".")) for text in set(texts) if _DECIMAL.fullmatch(text)
    }
    if numbers and all(map(float.is_integer, numbers.values())):
        return [str(int(numbers[text])) if text in numbers else text for text in texts]
    return texts


def _agreed(columns: Columns, names: Sequence[str], what: str) -> list[str]:
    """Columns that say the same, as a number and as a name, are not ambiguous."""
    found = [texts_of(columns[name]) for name in names]
    if len(set(zip(*found, strict=True))) > min(len(set(texts)) for texts in found):
        raise NeverrealError(
            f"has more than one column that may be the {what} ({listed(names)}): "
            f"choose with --{what}-column."
        )
    return min(found, key=lambda texts: all(text.isdigit() for text in texts if text))


def labels_of(
    columns: Columns, images: Collection[str], options: DataOptions, guess: bool
) -> list[str]:
    """With `guess`, columns of 0 and 1 serve, and so does the only other column."""
    if names := candidates(columns, LABEL, options.label_column):
        return _agreed(columns, names, "label")
    taken = {
        *images,
        *candidates(columns, GROUP, options.group_column),
        *candidates(columns, SPLIT, options.split_column),
    }
    others = {
        name: texts_of(cells) for name, cells in columns.items() if guess and name not in taken
    }
    if labels := _one_hot(others):
        return labels
    if len(others) == 1:
        (texts,) = others.values()
        if len(set(texts)) <= len(texts) / 2:  # captions all differ
            return texts
    raise NoSuchColumn(
        f"has no column that is known to hold labels, among {listed(columns)}: "
        "name it with --label-column."
    )


def _one_hot(columns: Mapping[str, list[str]]) -> list[str] | None:
    """A column of 0 and 1 for each class. Beside other columns, they must mark one class a row."""
    flags = {name: [_FLAGS.get(text.lower()) for text in texts] for name, texts in columns.items()}
    flags = {name: cells for name, cells in flags.items() if cells.count(None) <= len(cells) / 10}
    if len(flags) < 2:
        return None
    classes = [None if _key(name) == "unlabeled" else name for name in flags]  # Roboflow's
    rows = list(zip(*flags.values(), strict=True))
    if len(flags) < len(columns) and sum(row.count(True) == 1 for row in rows) < 0.9 * len(rows):
        return None
    return ["" if None in row else text_of([*compress(classes, row)]) for row in rows]


def groups_of(columns: Columns, options: DataOptions) -> list[str] | None:
    """A `group` of control and treated, or an empty `patient`, gives way to a finer column."""
    found = []
    for tier in GROUP:
        names = candidates(columns, [tier], options.group_column)
        if names := [name for name in names if name != options.label_column]:
            found.append(_agreed(columns, names, "group"))
            if len(set(found[-1])) >= MIN_GROUPS:
                break
    return max(found, key=lambda texts: len(set(texts)), default=None)


def states_groups(columns: Columns, options: DataOptions) -> bool:
    """Whether its groups are surely specimens, which a `group` or a `case` need not be."""
    return bool(candidates(columns, (GROUP[1], rf"(?=.*id$){GROUP[2]}"), options.group_column))


def splits_of(columns: Columns, options: DataOptions) -> list[Split | None] | None:
    """None in the list for a row whose split is empty or unknown."""
    names = candidates(columns, SPLIT, options.split_column)
    if not names:
        return None
    texts = _agreed(columns, names, "split")
    meaning: dict[str, Split | None] = {text: split_hinted(text) for text in set(texts)}
    if _key(names[0]).startswith("is") and (marked := split_hinted(_key(names[0])[2:])):
        other: Split = "test" if marked == "train" else "train"
        flags = {text: _FLAGS.get(text.lower()) for text in meaning}
        meaning = {t: None if f is None else marked if f else other for t, f in flags.items()}
    if any(meaning.values()):
        return [meaning[text] for text in texts]
    if any(texts) and (options.split_column or _key(names[0]) == "split"):
        raise NeverrealError(
            f"has {listed(sorted(meaning))} in its column {storable(names[0])}: "
            "write train, val or test there, or remove the column."
        )
    return None
