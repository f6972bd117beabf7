"""Plants copies of training photographs among a data set's own, and prints each copy rate.

python benchmarks/copies.py DATA [--sizes 25,1300] [--count 100]
"""

import argparse
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from neverreal_training.data.dataset import Dataset, Images, Indices
from neverreal_training.data.load import load_dataset
from neverreal_training.metrics.copies import CopyDetector, choose_yardstick
from neverreal_training.metrics.samples import balanced_sample

Change = Callable[[Image.Image], Image.Image]


def posed(shift: float = 0, turn: float = 0, zoom: float = 1) -> Change:
    def change(image: Image.Image) -> Image.Image:
        side = image.width
        wide = Image.fromarray(np.pad(image, ((side, side), (side, side), (0, 0)), mode="edge"))
        wide = wide.rotate(turn, Image.Resampling.BICUBIC, translate=(shift, -shift))
        near, far = (side * (1.5 + sign * 0.5 / zoom) for sign in (-1, 1))
        return wide.resize(image.size, Image.Resampling.BICUBIC, (near, near, far, far))

    return change


def dimmed(image: Image.Image) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(0.85)


def recompressed(quality: int) -> Change:
    def change(image: Image.Image) -> Image.Image:
        content = io.BytesIO()
        image.save(content, "JPEG", quality=quality)
        return Image.open(content)

    return change


def blurred(radius: float) -> Change:
    return lambda image: image.filter(ImageFilter.GaussianBlur(radius))


COPIES: dict[str, Change] = {
    "Mirrored": ImageOps.mirror,
    "Shifted 1 pixel each way": posed(shift=1),
    "Shifted 3 pixels each way": posed(shift=3),
    "Dimmed 15%": dimmed,
    "Recompressed, JPEG quality 75": recompressed(75),
    "Recompressed, JPEG quality 60": recompressed(60),
    "Mirrored, shifted 2, dimmed and recompressed": lambda image: recompressed(75)(
        dimmed(posed(shift=2)(ImageOps.mirror(image)))
    ),
    "Turned 3° and zoomed 2%": posed(turn=3, zoom=1.02),
    "Turned 7°": posed(turn=7),
    "Zoomed 6%": posed(zoom=1.06),
    "Turned 15°": posed(turn=15),
    "Zoomed 15%": posed(zoom=1.15),
    "Blurred, radius 1": blurred(1),
    "Blurred, radius 2": blurred(2),
}
NOT_COPIES: dict[str, Change] = {
    "New photographs": lambda image: image,
    "New photographs blurred, radius 1": blurred(1),
    "New photographs blurred, radius 2": blurred(2),
}


def changed(images: Images, change: Change) -> Images:
    pixels = np.stack([np.asarray(change(Image.fromarray(image))) for image in images.pixels])
    return Images(pixels, images.labels, images.groups)


def copy_rates(dataset: Dataset, seen: Indices, count: int) -> dict[str, float]:
    """Half of the yardstick is held back, to play the new photographs."""
    name, unseen = choose_yardstick(dataset, "test", seen)
    if name == "leave-one-out":
        raise SystemExit("No photographs are left over to play new ones: use smaller --sizes.")
    yardstick, new = (unseen.take(np.arange(first, len(unseen), 2)) for first in (0, 1))
    photographs = dataset.train.take(seen)
    detector = CopyDetector(photographs, yardstick, name, torch.device("cpu"))
    rates = {}
    for source, changes, most in ((photographs, COPIES, count), (new, NOT_COPIES, 3 * count)):
        sample = source.take(balanced_sample(source.labels, most))
        for label, change in changes.items():
            rates[label] = detector.check(changed(sample, change)).copy_rate
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", default="25,1300")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)
    order = np.random.default_rng(0).permutation(len(dataset.train))
    classes = [order[dataset.train.labels[order] == c] for c in range(len(dataset.classes))]
    sizes = [int(size) for size in arguments.sizes.split(",")]
    columns = [
        copy_rates(dataset, np.concatenate([c[:size] for c in classes]), arguments.count)
        for size in sizes
    ]
    print(f"| {dataset.name} | {' | '.join(map(str, sizes))} |\n|---|{'---|' * len(sizes)}")
    for label in columns[0]:
        print(f"| {label} | {' | '.join(f'{column[label]:.2f}' for column in columns)} |")


if __name__ == "__main__":
    main()
