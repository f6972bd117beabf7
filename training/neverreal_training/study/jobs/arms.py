"""The jobs of the study's arms, and the checks of its data."""

import numpy as np
from numpy.typing import NDArray

from neverreal_training.classifiers.mixing import train_fakes_first
from neverreal_training.classifiers.train import train_classifier
from neverreal_training.data.dataset import Images, Indices
from neverreal_training.metrics.data_checks import check_data
from neverreal_training.metrics.leaks import Leaks, find_leaks
from neverreal_training.metrics.probe import Described, probe_predictions
from neverreal_training.metrics.records import DataChecks
from neverreal_training.metrics.samples import balanced_sample
from neverreal_training.study.arms import ARMS
from neverreal_training.study.draws import first_of_each
from neverreal_training.study.jobs.context import JobContext
from neverreal_training.study.results import Answers
from neverreal_training.study.trials import joined, scored_first

FAKES_JUDGED = 1000


def classifier(context: JobContext) -> Answers:
    arm = ARMS[str(context.job.arm)]
    photographs = context.photographs() if arm.photographs else None
    fakes = context.fakes() if arm.fakes else None
    sets = [images for images in (photographs, fakes) if images is not None]
    recipe, classes = context.settings.recipe, context.job.settings.get("fake_classes")
    if photographs and fakes and classes:
        # A class without fakes fills their share of each batch with its photographs.
        fakes = _of_classes(fakes, np.isin(fakes.labels, classes))
        sets[1] = joined(fakes, _of_classes(photographs, ~np.isin(photographs.labels, classes)))
    if photographs and fakes and recipe.mixing:
        faked = np.unique(fakes.labels).tolist()
        trained, share = train_fakes_first(
            photographs, sets[1], faked, recipe.classifier, recipe.mixing, context.training
        )
    else:
        trained, share = train_classifier(sets, recipe.classifier, context.training), None
    predictions = trained.probabilities(context.scored().pixels).argmax(1)
    answers = _answers(context, len(photographs or ()), len(fakes or ()), predictions)
    answers.fake_share, answers.fake_classes = share, classes or []
    if not arm.fakes:
        judged = context.some_fakes(FAKES_JUDGED)
        judged = judged.take(balanced_sample(judged.labels, FAKES_JUDGED))
        right = trained.probabilities(judged.pixels).argmax(1) == judged.labels
        answers.accuracy_on_fakes = float(np.mean(right))
    return answers


def probe(context: JobContext) -> Answers | None:
    """None when the pretrained network could not be had."""
    arm, features = ARMS[str(context.job.arm)], context.features()
    fakes = _described_fakes(context) if arm.fakes else None
    if features is None or (arm.fakes and fakes is None):
        return None
    chosen = context.chosen
    photographs = (features.train[chosen], context.dataset.train.labels[chosen])
    predictions = probe_predictions(
        photographs if arm.photographs else None,
        fakes,
        features.scored,
        context.settings.recipe.probe,
    )
    return _answers(
        context, len(chosen) * arm.photographs, len(fakes[1]) if fakes else 0, predictions
    )


def leaks(context: JobContext) -> Leaks:
    assert context.inputs.synthetic is not None
    splits = scored_first(context.dataset, context.settings.split)
    return find_leaks(context.inputs.synthetic.pixels, *(images.pixels for images in splits))


def checks(context: JobContext) -> DataChecks:
    return check_data(context.dataset, context.settings.split, context.training.device)


def _of_classes(images: Images, kept: NDArray[np.bool_]) -> Images:
    return images.take(np.flatnonzero(kept))


def _described_fakes(context: JobContext) -> Described | None:
    described = context.fake_features()
    if described is None or context.settings.protocol != "shared":
        return described
    features, labels = described
    rows = first_of_each(labels, np.bincount(context.dataset.train.labels[context.chosen]))
    return features[rows], labels[rows]


def _answers(context: JobContext, photographs: int, fakes: int, predictions: Indices) -> Answers:
    return Answers(
        size=context.per_class,
        arm=str(context.job.arm),
        seed=context.training.seed,
        photographs=photographs,
        fakes=fakes,
        predictions=predictions.tolist(),
    )


KINDS = {
    "classifier": classifier,
    "probe": probe,
    "leaks": leaks,
    "checks": checks,
}
