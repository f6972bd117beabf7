"""How often the split parts the exposures of one photograph, and joins photographs that differ.

python -m benchmarks.lookalikes FOLDER...   # each holds <class>/<photograph>
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from neverreal_training.data.load import load_dataset
from neverreal_training.data.options import DataOptions

SPECIMENS = 15  # of each class
EXPOSURES = 6


def exposed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Other gain, gamma, direction of light and noise, and up to 4% cut from each side."""
    width, height = image.size
    left, top, right, bottom = random.uniform(0, 0.04, 4) * (width, height, width, height)
    box = (left, top, width - right, height - bottom)
    light = np.asarray(image.resize(image.size, Image.Resampling.BICUBIC, box)) / 255
    down, across = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    slope = 1 + random.uniform(-0.3, 0.3) * down + random.uniform(-0.3, 0.3) * across
    light = light ** random.uniform(0.7, 1.4) * random.uniform(0.35, 1.6) * slope[..., None]
    light += random.normal(0, 0.01, light.shape)
    return Image.fromarray((light.clip(0, 1) * 255).astype(np.uint8))


def leaked(folder: Path, rules: int) -> float:
    """The share of test images whose specimen is also in training."""
    dataset = load_dataset(folder, options=DataOptions(rules=rules))
    train, test = (
        [path.rpartition("-")[0] for path in images.paths]
        for images in (dataset.train, dataset.test)
    )
    return float(np.isin(test, train).mean())


def main(folders: list[Path]) -> None:
    print("folder\tleaked without the search\twith it\tdifferent photographs joined")
    for folder in folders:
        random = np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as temporary:
            for label in sorted(filter(Path.is_dir, folder.iterdir())):
                Path(temporary, label.name).mkdir()
                files = sorted(filter(Path.is_file, label.rglob("*")))[:SPECIMENS]
                for number, file in enumerate(files):
                    image = Image.open(file).convert("RGB")
                    for exposure in range(EXPOSURES):
                        name = Path(temporary, label.name, f"{number}-{exposure}.jpg")
                        exposed(image, random).save(name, quality=90)
            before, after = (leaked(Path(temporary), rules) for rules in (1, 2))
        groups = [
            len({*dataset.train.groups, *dataset.test.groups})
            for dataset in (load_dataset(folder, options=DataOptions(rules=n)) for n in (1, 2))
        ]
        print(f"{folder}\t{before:.1%}\t{after:.1%}\t{groups[0] - groups[1]} of {groups[0]}")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
