"""The jobs of the study's arms, and the checks of its data."""

import numpy as np

from neverreal_training.classifiers.train import train_classifier
from neverreal_training.data.dataset import Indices
from neverreal_training.metrics.data_checks import check_data
from neverreal_training.metrics.probe import probe_predictions
from neverreal_training.metrics.records import DataChecks
from neverreal_training.metrics.samples import balanced_sample
from neverreal_training.study.arms import ARMS
from neverreal_training.study.jobs.context import JobContext
from neverreal_training.study.results import Answers

FAKES_JUDGED = 1000


def classifier(context: JobContext) -> Answers:
    arm = ARMS[str(context.job.arm)]
    photographs = context.photographs() if arm.photographs else None
    fakes = context.fakes() if arm.fakes else None
    sets = [images for images in (photographs, fakes) if images is not None]
    trained = train_classifier(sets, context.settings.recipe.classifier, context.training)
    predictions = trained.probabilities(context.scored().pixels).argmax(1)
    answers = _answers(context, len(photographs or ()), len(fakes or ()), predictions)
    if not arm.fakes:
        judged = context.some_fakes(FAKES_JUDGED)
        judged = judged.take(balanced_sample(judged.labels, FAKES_JUDGED))
        right = trained.probabilities(judged.pixels).argmax(1) == judged.labels
        answers.accuracy_on_fakes = float(np.mean(right))
    return answers


def probe(context: JobContext) -> Answers | None:
    if (features := context.features()) is None:
        return None
    chosen = context.chosen
    labels = context.dataset.train.labels[chosen]
    predictions = probe_predictions(features.train[chosen], labels, features.scored)
    return _answers(context, len(chosen), 0, predictions)


def checks(context: JobContext) -> DataChecks:
    return check_data(context.dataset, context.settings.split, context.training.device)


def _answers(context: JobContext, photographs: int, fakes: int, predictions: Indices) -> Answers:
    return Answers(
        size=context.per_class,
        arm=str(context.job.arm),
        seed=context.training.seed,
        photographs=photographs,
        fakes=fakes,
        predictions=predictions.tolist(),
    )


KINDS = {"classifier": classifier, "probe": probe, "checks": checks}
