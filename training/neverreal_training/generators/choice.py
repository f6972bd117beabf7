"""Choosing a generator family from the training images. Needs no torch."""

from typing import NamedTuple

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Images
from neverreal_training.generators.families import FAMILIES


class Choice(NamedTuple):
    family: str
    reason: str


def choose_family(train: Images, asked: str, recipe: str) -> Choice:
    if asked == "auto":
        return Choice("scratch", "it is the only family")
    if recipe not in FAMILIES[asked].recipes:
        raise NeverrealError(f"--generator {asked} has no {recipe} recipe: leave one of them out.")
    return Choice(asked, "it was asked for")
