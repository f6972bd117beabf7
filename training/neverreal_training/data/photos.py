"""Entries once they are decoded, and what is wrong with single ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Pixels, Split
from neverreal_training.data.entries import Entry, Stored, group_key
from neverreal_training.data.reading import Decoder, Identity, Progress, read_images
from neverreal_training.data.wording import Naming, counted, naming, storable


@dataclass(slots=True, eq=False)
class Photo:
    row: int  # in the decoded array
    name: str
    stored: Stored
    split: Split
    label: str
    group: str | None
    identity: Identity


Unreadable = list[tuple[str, str]]  # names, and the reasons


def read_photos(
    entries: Sequence[Entry], side: int, decoder: Decoder, progress: Progress | None
) -> tuple[Pixels, list[Photo], Unreadable]:
    pixels, outcomes = read_images([entry.stored for entry in entries], side, decoder, progress)
    photos, unreadable = [], []
    for row, (entry, outcome) in enumerate(zip(entries, outcomes, strict=True)):
        if isinstance(outcome, str):
            unreadable.append((entry.name, outcome))
        else:
            place = (entry.split, entry.label, entry.group)
            photos.append(Photo(row, entry.name, entry.stored, *place, outcome))
    return pixels, photos, unreadable


def unreadable_warnings(unreadable: Unreadable) -> list[str]:
    warnings: list[str] = []
    for name, reason in unreadable:
        warning = Naming(f"Left out the unreadable file {name}. {reason}")
        warning.shareable = f"Left out an unreadable file. {reason}"
        warnings.append(warning)
    return warnings


def blank_warnings(photos: Sequence[Photo]) -> list[str]:
    blank = [photo.name for photo in photos if photo.identity.blank]
    sentence = f"Found {counted(len(blank), 'blank image')}, of one colour all over"
    advice = "Unless that is meant, look at how they were saved."
    return [naming(sentence, blank, advice)] if blank else []


def group_by(entries: Sequence[Entry], expression: str) -> list[str]:
    """Sets each group to what the expression captures, or else matches, in the file's name."""
    try:
        pattern = re.compile(expression)
    except (re.error, OverflowError, RecursionError) as error:
        raise NeverrealError(f"--group-by is not a regular expression: {error}.") from None
    unmatched = []
    for entry in entries:
        match = pattern.search(entry.name.rpartition("/")[2]) or pattern.search(entry.name)
        if group := match and "/".join(filter(None, match.groups() or [match[0]])):
            entry.group = group_key(group)
        else:
            unmatched.append(entry.name)
    if entries and len(unmatched) == len(entries):
        raise NeverrealError(
            f"--group-by {storable(expression)} matches no file's name, such as {unmatched[0]}."
        )
    sentence = f"--group-by does not match {counted(len(unmatched), 'file')}"
    return [naming(sentence, unmatched)] if unmatched else []
