"""What each part of the guided generator adds, on the validation split.

python -m benchmarks.ablation DATA [VARIANT ...]
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import torch
from sklearn.metrics import balanced_accuracy_score

from neverreal_training.classifiers.train import train_classifier
from neverreal_training.data.load import load_dataset
from neverreal_training.engine.context import TrainContext
from neverreal_training.generators.trained import train_generator
from neverreal_training.metrics.copies import CopyDetector
from neverreal_training.metrics.features import describe
from neverreal_training.metrics.probe import probe_predictions
from neverreal_training.recipes import RECIPES

FAST = RECIPES["fast"].with_family("guided")
GUIDED, CPU = FAST.generator, torch.device("cpu")


def without(*losses):
    return replace(GUIDED, weights=replace(GUIDED.weights, **dict.fromkeys(losses, 0)))


VARIANTS = {
    "photographs": None,
    "guided": GUIDED,
    "warm-start-alone": replace(GUIDED, adversarial_steps=0),
    "no-guide": without("guide", "guide_maps"),
    "no-pretrained-losses": without("features", "moments", "patches", "feature_critic"),
    "no-hints": replace(GUIDED, hint=0),
    "no-flips": replace(GUIDED, symmetries=False),
    "scratch": RECIPES["fast"].with_family("scratch").generator,
}


def described(images):
    features = describe(images.pixels, FAST.metrics, CPU)
    if features is None:
        raise click.ClickException("The pretrained feature network cannot be downloaded.")
    return features, images.labels


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("variants", nargs=-1, type=click.Choice(list(VARIANTS)))
@click.option("--share", default=1.0, help="Of the guided recipe's adversarial steps.")
def main(data, variants, share):
    out = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    torch.set_num_threads(1)
    dataset = load_dataset(data)
    val, (scored, _) = dataset.val, described(dataset.val)
    detector = CopyDetector(dataset.train, val, "val", CPU)
    click.echo("| Learnt from | Small network | Probe | Copy rate |\n|---|---|---|---|")
    for name in variants or VARIANTS:
        context = TrainContext(len(dataset.classes), 0, True, CPU, out / name)
        many = few = dataset.train
        if recipe := VARIANTS[name]:
            if recipe.family == "guided":
                recipe = replace(recipe, adversarial_steps=round(share * recipe.adversarial_steps))
            generator = train_generator(dataset.train, recipe, context)
            many = generator.draw(FAST.fakes_per_class, seed=0)
            few = generator.draw(FAST.probe.fakes_per_class, seed=0)
        context = replace(context, folder=context.folder / "classifier")
        answers = (
            train_classifier([many], FAST.classifier, context).probabilities(val.pixels).argmax(1),
            probe_predictions(described(few), None, scored, FAST.probe),
        )
        small, probe = (100 * balanced_accuracy_score(val.labels, each) for each in answers)
        click.echo(f"| {name} | {small:.1f} | {probe:.1f} | {detector.check(few).copy_rate:.2f} |")


if __name__ == "__main__":
    main()
