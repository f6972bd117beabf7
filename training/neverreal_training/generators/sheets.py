"""Sheets of fakes, written into a job's folder as training goes."""

from pathlib import Path

from neverreal.files import write_atomically
from neverreal.png import encode_png, sheet
from neverreal_training.generators.base import Generator

COLUMNS = 10


def write_sheet(generator: Generator, folder: Path, step: int) -> None:
    picture = sheet(generator.draw(COLUMNS, seed=0).pixels, COLUMNS)
    write_atomically(folder / f"samples-{step:06d}.png", encode_png(picture))
