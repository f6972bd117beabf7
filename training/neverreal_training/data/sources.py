"""The public data sets that `fetch` builds, one row each."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    name: str
    credit: str
    repository: str
    commit: str
    # Per class, patterns for its variety folders below Training/ and Test/.
    varieties: Mapping[str, tuple[str, ...]]
    fingerprint: str  # of the split that the published runs used
    train: int = 1300
    val: int = 130
    test: int = 484


SOURCES = {
    "fruits360": Source(
        name="Fruits-360",
        credit=(
            "Fruits-360 by Horea Mureșan and Mihai Oltean, MIT licence, "
            "github.com/Horea94/Fruit-Images-Dataset"
        ),
        repository="https://github.com/Horea94/Fruit-Images-Dataset.git",
        commit="3ba2527046702e580add208874b2f9ef2e147616",
        varieties={
            "apple": ("Apple *",),
            "banana": ("Banana", "Banana Lady Finger", "Banana Red"),
            "orange": ("Orange", "Clementine", "Mandarine"),
        },
        fingerprint="4c172d5072f94203",
    ),
    "three-body": Source(
        name="Fruits-360 three-body",
        credit=(
            "Fruits-360 3-body problem by Mihai Oltean, CC BY-SA 4.0, "
            "github.com/fruits-360/fruits-360-3-body-problem"
        ),
        repository="https://github.com/fruits-360/fruits-360-3-body-problem.git",
        commit="f0f029370699ac3317e66d09878cf537af67a3ae",
        varieties={"apple": ("Apple/*",), "cherry": ("Cherry/*",), "tomato": ("Tomato/*",)},
        fingerprint="4f65b580c0a659c0",
    ),
}
