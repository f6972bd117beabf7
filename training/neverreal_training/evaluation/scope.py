"""Which images of DATA are a fair test of a model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import SPLITS, Labelled, Names
from neverreal_training.data.wording import counted
from neverreal_training.evaluation.history import DROPPED, LEARNED, NEW

Mask = NDArray[np.bool_]

_SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class Scope:
    chosen: Mask
    learned: Mask  # images that the model learned from, and others of the same specimens
    split: str  # one of SPLITS, or "all"
    description: str
    left_out: dict[str, int]
    warnings: list[str]


def choose_images(
    found: Labelled, history: Names | None, asked: str | None, namesakes: Mask
) -> Scope:
    """By default DATA's test split, or else all of it, less what the model learned from.

    `namesakes` are the images whose groups are named like those that it learned from.
    """
    past = np.full(len(found.splits), NEW, object) if history is None else history
    learned = past == LEARNED
    if not found.has_splits:
        groups = found.images.groups
        learned |= (past == NEW) & np.isin(groups, groups[learned])

    split, chosen, description = _pick_split(found, past, asked)
    left_out = {"other_splits": int((~chosen).sum()), "learned_from": 0, "dropped_by_training": 0}
    fair = asked in (None, "test")
    warnings = []
    if fair:
        for reason, unfit, clause in (
            ("learned_from", learned, "the model learned from"),
            ("dropped_by_training", past == DROPPED, "training dropped"),
        ):
            left_out[reason] = int((chosen & unfit).sum())
            chosen = chosen & ~unfit
            if not chosen.any():
                raise NeverrealError(
                    f"The model learned from {description}, so a score would flatter it: "
                    "give other images, or --split all to score these anyway."
                )
            if left_out[reason]:
                description += f", less {counted(left_out[reason], 'image')} that {clause}"
    elif seen := int((chosen & learned).sum()):
        warnings.append(
            f"The model learned from {seen:,} of these images, so the scores flatter it."
        )
    if akin := int((chosen & namesakes & ~learned).sum()):
        warnings.append(
            f"The groups of {counted(akin, 'image')} are named like groups that the model learned "
            "from. If they are the same specimens, the scores flatter it."
        )
    if history is None and not (found.has_splits and fair):
        warnings.append(
            "The model has no split.csv beside it, so it is not known whether it learned from "
            "any of these images."
        )
    return Scope(chosen, learned, split, description, left_out, warnings)


def _pick_split(found: Labelled, past: Names, asked: str | None) -> tuple[str, Mask, str]:
    splits = found.splits if found.has_splits else past
    if asked is None and found.has_splits:
        asked = "test" if (splits == "test").any() else "val"
    if asked is None and (past == "test").any() and (past == "val").any():
        # So that the model's own data gives the score on its card.
        return "all", past != "val", "all of the data but the model's validation split"
    if asked is None or asked == "all":
        return "all", np.ones(len(splits), bool), "all of the data"
    if not (splits == asked).any():
        present = [name for name in SPLITS if (splits == name).any()]
        raise NeverrealError(
            f"The data has no {asked} split: give --split {' or '.join([*present, 'all'])}."
        )
    whose = "the data's" if found.has_splits else "the model's own"
    return asked, splits == asked, f"{whose} {_SPLIT_NAMES[asked]} split"
