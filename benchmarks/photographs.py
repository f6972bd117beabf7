"""How the served classifiers do on ordinary photographs, and on pictures of other things.

python -m benchmarks.photographs PHOTOS --others FOLDER [--half tuning] [--record]

PHOTOS holds a folder for each class. Alternate files, by name, are for tuning and for publishing.
"""

from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageOps

import neverreal
from neverreal.bundle import MANIFEST
from neverreal.files import write_atomically
from neverreal.images import decode
from neverreal.manifest import Accuracy
from neverreal_training.metrics.intervals import accuracy_interval

CONFIDENT = 0.9
# Canvas size and where the picture lies on it.
FRAMINGS = {"wide": ((2, 1), 0.5), "tall": ((1, 2), 0.5), "off-centre": ((1.6, 1.6), 0)}


def half_of(folder, half):
    files = sorted(path for path in folder.iterdir() if path.suffix)
    return files[half == "published" :: 2]


def reframed(path, scale, place):
    """The picture, made square, on a larger canvas of the colour of its corner."""
    picture = Image.fromarray(decode(path.read_bytes(), 256))
    wide, tall = (round(256 * (factor - 1)) for factor in scale)
    left, top = round(wide * place), round(tall * place)
    return ImageOps.expand(picture, (left, top, wide - left, tall - top), picture.getpixel((0, 0)))


@click.command()
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("--others", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--half", type=click.Choice(["published", "tuning"]), default="published")
@click.option("--model", "folder", type=click.Path(path_type=Path))
@click.option("--record", is_flag=True, help="Write the accuracies into the model's manifest.")
def main(photos, others, half, folder, record):
    if record and half == "tuning":
        raise click.UsageError("Only the published half may be recorded.")
    model = neverreal.load(folder)
    files = [path for name in model.classes for path in half_of(photos / name, half)]
    truth = np.array([path.parent.name for path in files])
    labels = np.array([model.class_index(name) for name in truth])

    for arm, card in model.manifest.classifiers.items():
        answers = model.classify_many(files, arm)
        right = truth == [answer.label for answer in answers]
        sure = np.array([max(answer.probabilities.values()) > CONFIDENT for answer in answers])
        accuracy, low, high = accuracy_interval(right, labels, np.arange(len(files)))
        strangers = [answer.familiar for answer in model.classify_many(half_of(others, half), arm)]
        click.echo(
            f"{arm}: {right.sum()}/{len(files)} right, {accuracy:.1%} ({low:.1%} to {high:.1%})\n"
            f"  above {CONFIDENT:.0%}: {right[sure].sum()}/{sure.sum()} right\n"
            f"  familiar: {sum(answer.familiar is True for answer in answers)}/{len(files)}\n"
            f"  others called unfamiliar: {strangers.count(False)}/{len(strangers)}"
        )
        for name, framing in FRAMINGS.items():
            again = model.classify_many([reframed(path, *framing) for path in files], arm)
            click.echo(f"  {name}: {np.mean(truth == [answer.label for answer in again]):.1%}")
        card.accuracies["web photographs"] = Accuracy(
            accuracy=accuracy, low=low, high=high, images=len(files)
        )
    if record:
        write_atomically(model.bundle.folder / MANIFEST, model.manifest.as_file())


if __name__ == "__main__":
    main()
