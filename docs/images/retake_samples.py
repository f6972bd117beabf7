"""Redraws samples.png from the shipped model: the first images of seed 0, with none picked."""

from pathlib import Path

import numpy as np

import neverreal
from neverreal.png import encode_png, sheet

COLUMNS = 14

if __name__ == "__main__":
    model = neverreal.load()
    pixels = np.concatenate([model.generate(label, COLUMNS, seed=0) for label in model.classes])
    Path(__file__).with_name("samples.png").write_bytes(encode_png(sheet(pixels, COLUMNS)))
