"""Writes the digits that scikit-learn ships as a folder: python -m benchmarks.digits OUT"""

from pathlib import Path

import click
import numpy as np
from PIL import Image
from sklearn.datasets import load_digits


@click.command()
@click.argument("out", type=click.Path(path_type=Path))
def main(out):
    digits = load_digits()
    for number, (levels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (out / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(levels * 255 / 16)).save(out / str(label) / f"{number}.png")


if __name__ == "__main__":
    main()
