"""What every reader gives: where each image is, and its class, split and group."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from neverreal.labels import folded
from neverreal_training.data.dataset import SPLITS, Split
from neverreal_training.data.wording import storable

SPLIT_WORDS = (
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation|ate)?)?|dev|eval)"
    r"|(?P<test>test(?:ing)?))"
)
_SPLIT_NAME = re.compile(
    rf"(?:\w+[_-]|\d+[. ]*)?{SPLIT_WORDS}"
    r"(?:[ _.-]?(?:set|data|dataset|images?|imgs|split|v?\d+|\(\d+\))){0,3}",
    re.IGNORECASE,
)
_SPLIT_WORD = re.compile(SPLIT_WORDS, re.IGNORECASE)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Stored(NamedTuple):
    """An image's bytes: a whole file, or a stretch of one."""

    file: str
    span: tuple[int, int] | None = None  # start and length


@dataclass(slots=True)
class Entry:
    name: str  # as the user is shown it, relative to DATA
    stored: Stored
    label: str
    split: Split = "train"
    group: str | None = None


@dataclass
class Layout:
    entries: list[Entry]
    warnings: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # files that a table names in vain
    stated_groups: bool = False  # the user said that the groups are specimens


def split_named(name: str, pattern: re.Pattern[str] = _SPLIT_NAME) -> Split | None:
    """For names that can hardly mean anything else: `Training`, `seg_test`, `val2017`."""
    match = pattern.fullmatch(name.strip())
    return next((split for split in SPLITS if match and match[split]), None)


def split_hinted(name: str) -> Split | None:
    """For names that hold one split's word: `TrainPhotos`, but `test_tube` too."""
    found = {split_named(word, _SPLIT_WORD) for word in words_of(name)} - {None}
    return split_named(name) or (found.pop() if len(found) == 1 else None)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def spelled(name: str) -> str:
    return storable(name).strip()


def group_key(name: str) -> str:
    return folded(storable(name))


def unify_labels(entries: Iterable[Entry], siblings_apart: bool = True) -> list[list[str]]:
    """Respells `apple` in one split as the `Apple` of another. Returns those that stay apart."""
    entries = list(entries)
    seen = dict.fromkeys((entry.split, entry.label) for entry in entries)
    alike: dict[str, list[tuple[Split, str]]] = defaultdict(list)
    for split, label in sorted(seen, key=lambda found: SPLITS.index(found[0])):
        alike[folded(label)].append((split, label))
    respelled: dict[str, str] = {}
    apart = []
    for found in alike.values():
        splits, labels = zip(*found, strict=True)
        if siblings_apart and len(set(splits)) < len(splits):
            apart.append(sorted(set(labels)))
        else:
            respelled |= dict.fromkeys(labels, labels[0])
    for entry in entries:
        entry.label = respelled.get(entry.label, entry.label)
    return apart


def class_order(label: str) -> tuple[str, str]:
    return folded(label), label
