"""What each phase of the `fast` generator adds, at about equal time on one core.

python -m benchmarks.ablation DATA [VARIANT ...]
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch

from neverreal_training.classifiers.train import train_classifier
from neverreal_training.data.load import load_dataset
from neverreal_training.engine.context import TrainContext
from neverreal_training.generators.trained import train_generator
from neverreal_training.metrics.features import describe
from neverreal_training.recipes import RECIPES
from neverreal_training.study.draws import draw

FAST = RECIPES["fast"]
CPU = torch.device("cpu")
VARIANTS = {
    "warm": replace(FAST.generator, warm_steps=2300, adversarial_steps=0),
    "adversarial": replace(FAST.generator, warm_steps=0, adversarial_steps=1750),
    "both": FAST.generator,
}


def moments(images, per_class):
    pixels = images.pixels[draw(images.labels, per_class, 0)]
    features = describe(pixels, FAST.metrics, CPU)
    if features is None:
        raise click.ClickException("The pretrained feature network cannot be downloaded.")
    return features.mean(0), np.cov(features.T)


def frechet(first, second):
    roots = np.sqrt(np.linalg.eigvals(first[1] @ second[1]).real.clip(0))
    return np.square(first[0] - second[0]).sum() + np.trace(first[1] + second[1]) - 2 * roots.sum()


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("variants", nargs=-1, type=click.Choice(list(VARIANTS)))
def main(data, variants):
    out = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    torch.set_num_threads(1)
    dataset = load_dataset(data)
    # The distance depends on the sample's size, so every set gives the same number.
    per_class = np.bincount(dataset.test.labels).min()
    test = moments(dataset.test, per_class)
    floor = frechet(moments(dataset.train, per_class), test)
    for name in variants or VARIANTS:
        job = TrainContext(len(dataset.classes), 0, True, CPU, out / name)
        started = time.process_time()
        generator = train_generator(dataset.train, VARIANTS[name], job)
        seconds = time.process_time() - started
        fakes = generator.draw(FAST.fakes_per_class, seed=0)
        classifier = train_classifier(
            [fakes], FAST.classifier, replace(job, folder=job.folder / "c")
        )
        right = classifier.probabilities(dataset.test.pixels).argmax(1) == dataset.test.labels
        ratio = frechet(moments(fakes, per_class), test) / floor
        click.echo(
            f"{name}: {seconds:.0f} s, distance ratio {ratio:.2f}, accuracy {right.mean():.2%}"
        )


if __name__ == "__main__":
    main()
