"""The recipes: every setting of a training run, one row each."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    name: str
    method: str  # one sentence for reports
    protocol: Literal["matched", "shared"]
    seeds: int
    fakes_per_class: int  # under `matched`
