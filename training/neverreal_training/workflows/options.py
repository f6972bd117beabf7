"""What a user asks for, checked before any work starts."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from os import PathLike
from typing import Literal

from neverreal.errors import NeverrealError
from neverreal_training.recipes import RECIPES

IMAGE_SIZES = (32, 64, 128)
PROTOCOLS = ("matched", "shared")
SPLITS = ("test", "val")
MOST_SEEDS = 1000
LARGEST_SEED = 2**31 - 1 - MOST_SEEDS


@dataclass(frozen=True)
class Options:
    data: str | PathLike[str]
    out: str | PathLike[str]
    _: KW_ONLY
    recipe: str = "fast"
    seed: int = 0
    size: int = 64  # pixels along each side
    mirror: bool = True
    device: str = "auto"
    workers: int | None = None
    ray: str | None = None
    quiet: bool = False

    def __post_init__(self) -> None:
        _one_of("recipe", self.recipe, list(RECIPES))
        _one_of("size", self.size, IMAGE_SIZES)
        _whole_number("seed", self.seed, 0, LARGEST_SEED)
        if self.workers is not None:
            _whole_number("workers", self.workers, 1, 100_000)

    def command(self, name: str) -> str:
        """The command line that asks for the same."""
        words = ["neverreal", name, str(self.data)]
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            if field.name == "quiet" or value == field.default:
                continue
            if isinstance(value, bool):
                words.append(f"--{field.name}" if value else f"--no-{field.name}")
            elif field.name == "sizes":
                words += ["--sizes", ",".join(map(str, value))]
            else:
                words += [f"--{field.name}", str(value)]
        return shlex.join(words)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    synthetic: str | PathLike[str] | None = None
    sizes: Sequence[int] | None = None  # photographs per class; by default, what the data allows
    seeds: int | None = None  # how many, counting from `seed`; by default, the recipe's
    protocol: Literal["matched", "shared"] | None = None  # by default, the recipe's
    margin: float = 1.0  # in points of accuracy
    split: Literal["test", "val"] = "test"
    network: str | None = None
    pretrained: bool = False
    model: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _one_of("split", self.split, SPLITS)
        if self.protocol is not None:
            _one_of("protocol", self.protocol, PROTOCOLS)
            if self.synthetic is not None:
                raise NeverrealError("An audit has a protocol of its own: leave --protocol out.")
        if self.seeds is not None:
            _whole_number("seeds", self.seeds, 1, MOST_SEEDS)
        if self.sizes is not None:
            if not isinstance(self.sizes, Collection) or not len(self.sizes):
                raise NeverrealError(f"--sizes is a list such as [100, 200], not {self.sizes!r}.")
            for size in self.sizes:
                _whole_number("sizes", size, 2, 10**9)
        if not 0 < self.margin < 100:
            raise NeverrealError(
                f"--margin is in points, above 0 and below 100, not {self.margin}."
            )
        if self.pretrained and not self.network:
            raise NeverrealError("--pretrained needs a timm model: add --network NAME.")


def _one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise NeverrealError(f"--{name} is one of {', '.join(map(str, choices))}, not {value!r}.")


def _whole_number(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise NeverrealError(f"--{name} takes whole numbers from {least} to {most}, not {value!r}.")
