"""What a user asks for, checked before any work starts."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Literal

from neverreal.errors import NeverrealError
from neverreal_training.data.options import DataOptions
from neverreal_training.generators.families import FAMILIES
from neverreal_training.recipes import RECIPES

IMAGE_SIZES = (32, 64, 128)
PROTOCOLS = ("matched", "shared")
GENERATORS = ("auto", *FAMILIES)
SPLITS = ("test", "val")
MOST_SEEDS = 1000
MOST_FOLDS = 100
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
    generator: str = "auto"
    allow_copies: bool = False
    network: str | None = None
    pretrained: bool = False
    exclude: Sequence[str] = ()
    group_by: str | None = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    device: str = "auto"
    workers: int | None = None
    ray: str | None = None
    quiet: bool = False

    def __post_init__(self) -> None:
        _one_of("recipe", self.recipe, list(RECIPES))
        _one_of("generator", self.generator, GENERATORS)
        _one_of("size", self.size, IMAGE_SIZES)
        _whole_number("seed", self.seed, 0, LARGEST_SEED)
        if self.workers is not None:
            _whole_number("workers", self.workers, 1, 100_000)
        if self.pretrained and not self.network:
            raise NeverrealError("--pretrained needs a timm model: add --network NAME.")

    def data_options(self) -> DataOptions:
        names = (field.name for field in fields(DataOptions))
        return DataOptions(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def command(self, name: str, shareable: bool = False) -> str:
        """The command line that asks for the same. If `shareable`, it names no place or file."""
        words = ["neverreal", name]
        for field in fields(self):
            value, option = getattr(self, field.name), field.name.replace("_", "-")
            if field.name == "sizes" and value is not None:
                value = ",".join(map(str, value))
            if field.name == "quiet" or value == field.default:
                continue
            if isinstance(value, bool):
                words.append(f"--{option}" if value else f"--no-{option}")
                continue
            for each in self.data_options().exclude if option == "exclude" else [value]:
                if shareable and option in ("data", "out", "synthetic"):
                    each = Path(each).resolve().name
                elif shareable and option in ("exclude", "ray"):
                    each = "GLOB" if option == "exclude" else "ADDRESS"
                words += [str(each)] if option == "data" else [f"--{option}", str(each)]
        return shlex.join(words)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    synthetic: str | PathLike[str] | None = None
    sizes: Sequence[int] | None = None  # photographs per class; by default, what the data allows
    seeds: int | None = None  # how many, counting from `seed`; by default, the recipe's
    folds: int | None = None  # 0 is one split; by default, five where that would be too small
    protocol: Literal["matched", "shared"] | None = None  # by default, the recipe's
    margin: float = 1.0  # in points of accuracy
    split: Literal["test", "val"] = "test"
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
        if self.folds:
            _whole_number("folds", self.folds, 2, MOST_FOLDS)
        if self.sizes is not None:
            if not isinstance(self.sizes, Collection) or not len(self.sizes):
                raise NeverrealError(f"--sizes is a list such as [100, 200], not {self.sizes!r}.")
            for size in self.sizes:
                _whole_number("sizes", size, 2, 10**9)
        if not 0 < self.margin < 100:
            raise NeverrealError(
                f"--margin is in points, above 0 and below 100, not {self.margin}."
            )


def _one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise NeverrealError(f"--{name} is one of {', '.join(map(str, choices))}, not {value!r}.")


def _whole_number(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise NeverrealError(f"--{name} takes whole numbers from {least} to {most}, not {value!r}.")
