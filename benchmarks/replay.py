"""How many classes the check before export refuses when their fakes are planted copies.

python -m benchmarks.replay DATA [DATA ...]
"""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import torch
from PIL import ImageOps

from benchmarks.copies import blurred, changed, dimmed, posed
from neverreal_training.data.load import load_dataset
from neverreal_training.metrics.features import describe
from neverreal_training.metrics.recipe import MetricsRecipe
from neverreal_training.metrics.replay import ReplayDetector, replayed_share

RECIPE, CPU = MetricsRecipe(), torch.device("cpu")
PLANTED = 8  # among a class's validation images
DISGUISES = {
    "None: new photographs alone": None,
    "Mirrored, dimmed and blurred": lambda image: blurred(1)(dimmed(ImageOps.mirror(image))),
    "Turned 100°": posed(turn=100),
    "Cropped off centre to two thirds": posed(shift=8, zoom=1.5),
    "Cropped to three quarters and turned 40°": posed(shift=5, zoom=1.33, turn=40),
    "Cropped to two fifths": posed(zoom=2.5),
}


def refusals(dataset):
    """For each class and disguise: whether pixels refuse it, and whether features do."""
    train, val = dataset.train, dataset.val
    known, unseen = (describe(images.pixels, RECIPE, CPU) for images in (train, val))
    if known is None:
        raise click.ClickException("The pretrained feature network cannot be downloaded.")
    for label in range(len(dataset.classes)):
        detector, rows = ReplayDetector(train, label), val.labels == label
        new = detector.in_pixels(val.pixels[rows]), detector.in_features(unseen[rows], known)
        own = train.take(np.flatnonzero(train.labels == label)[:PLANTED])
        limits = RECIPE.replay.limits_for(np.sum(train.labels == label))
        for name, disguise in DISGUISES.items():
            ratios = new
            if disguise:
                copies = changed(own, disguise).pixels
                in_features = detector.in_features(describe(copies, RECIPE, CPU), known)
                ratios = np.r_[new[0], detector.in_pixels(copies)], np.r_[new[1], in_features]
            shares = map(replayed_share, ratios, (limits, RECIPE.replay.limits))
            yield name, [share > 0 for share in shares]


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(data):
    found = defaultdict(list)
    for path in data:
        for name, (pixels, features) in refusals(load_dataset(path)):
            found[name].append((True, pixels, features, pixels or features))
    click.echo(f"| Planted copies | Classes | In pixels | In features | Either |\n{'|---' * 5}|")
    for name, rows in found.items():
        click.echo(f"| {name} | {' | '.join(map(str, np.sum(rows, 0)))} |")


if __name__ == "__main__":
    main()
