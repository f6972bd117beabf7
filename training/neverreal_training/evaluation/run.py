"""Reading DATA, asking the classifier, and accounting for every file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neverreal.bundle import open_bundle
from neverreal.errors import NeverrealError
from neverreal.labels import find_label
from neverreal.model import Model, Prediction
from neverreal.parallel import ordered_map
from neverreal.runtime import Device, Runtime, open_networks
from neverreal_training.data.dataset import Indices, Pixels
from neverreal_training.data.load import read_labelled
from neverreal_training.data.options import DataOptions
from neverreal_training.data.reading import Progress
from neverreal_training.data.units import classes_with_few_groups
from neverreal_training.data.wording import counted, some, storable
from neverreal_training.evaluation.history import history_of, in_learned_groups
from neverreal_training.evaluation.scope import choose_images
from neverreal_training.evaluation.scores import Evaluation, Scores, score


@dataclass(frozen=True)
class Answer:
    path: str
    label: str  # the model's spelling, where it has the class
    group: int
    pixels: Pixels
    prediction: Prediction
    correct: bool | None  # None for a label that the model lacks
    learned: bool


@dataclass(frozen=True)
class Outcome:
    evaluation: Evaluation
    answers: list[Answer]
    unreadable: Sequence[tuple[str, str]]  # path, reason


def load_classifier(folder: Path, name: str | None, runtime: Runtime, device: Device) -> Model:
    """A model with that classifier as its default, and no other network open."""
    bundle = open_bundle(folder)
    name = bundle.manifest.default_classifier if name is None else name
    wanted = [each for each in bundle.network_names if each == f"classifier-{name}"]
    return Model(bundle, open_networks(bundle, runtime, device, names=wanted), name)


def evaluate(
    model: Model, data: Path, split: str | None, options: DataOptions, progress: Progress
) -> Outcome:
    """Scores the model's default classifier."""
    classifier = model.default_classifier
    size, levels = model.manifest.input_size(classifier), model.manifest.levels
    found = read_labelled(data, size, progress, options, levels, classes=model.classes)
    history = history_of(model.bundle, data, options, found, not (split or found.has_splits))
    scope = choose_images(found, history, split, in_learned_groups(model.bundle, found))
    images, rows = found.images, np.flatnonzero(scope.chosen)
    labels = _as_models_classes(found.classes, model.classes)[images.labels[rows]]
    known = labels >= 0
    unknown = Counter(found.classes[label] for label in images.labels[rows[~known]])
    if not known.any():
        raise NeverrealError(
            f"The model has none of the labels in {data} ({some(unknown)}): "
            f"name them as its classes are named ({some(model.classes, 20)})."
        )

    predictions = _predict(model, classifier, images.pixels, rows, progress)
    numbers = {name: number for number, name in enumerate(model.classes)}
    given = np.array([numbers[prediction.label] for prediction in predictions])
    groups = images.groups[rows]
    scores = score(list(model.classes), labels[known], given[known], groups[known])
    assert images.paths is not None
    answers = [
        Answer(
            path=images.paths[row],
            label=model.classes[label] if label >= 0 else found.classes[images.labels[row]],
            group=int(images.groups[row]),
            pixels=images.pixels[row],
            prediction=prediction,
            correct=prediction.label == model.classes[label] if label >= 0 else None,
            learned=bool(scope.learned[row]),
        )
        for row, label, prediction in zip(rows, labels, predictions, strict=True)
    ]
    familiar = [each.prediction.familiar for each in answers if each.correct is not None]
    few_groups = classes_with_few_groups(labels[known], groups[known])
    evaluation = Evaluation(
        **dict(scores),
        model=storable(str(model.bundle.folder)),
        classifier=classifier,
        data=storable(str(data)),
        split=scope.split,
        scored=scope.description,
        unfamiliar=None if None in familiar else familiar.count(False),
        left_out=scope.left_out
        | {"unknown_label": unknown.total(), "unreadable": len(found.unreadable)},
        unknown_labels=unknown,
        warnings=[*scope.warnings, *_warnings(scores, unknown, few_groups), *found.warnings],
    )
    return Outcome(evaluation, answers, found.unreadable)


def _as_models_classes(labels: Sequence[str], classes: Sequence[str]) -> Indices:
    """Each label's class, or -1. Where DATA has `A` and `a`, only `A` is the model's `A`."""
    matches = [find_label(label, classes) for label in labels]
    return np.array(
        [
            match if match is not None and find_label(classes[match], labels) == own else -1
            for own, match in enumerate(matches)
        ],
        np.int64,
    )


def _predict(
    model: Model, classifier: str, pixels: Pixels, rows: Indices, progress: Progress
) -> list[Prediction]:
    def predict(batch: range) -> list[Prediction]:
        return model.predict(pixels[rows[batch]], classifier)

    predictions: list[Prediction] = []
    for batch in ordered_map(predict, model.batches(len(rows)), model.networks.streams):
        predictions += batch
        progress(len(predictions), len(rows))
    return predictions


def _warnings(scores: Scores, unknown: Counter[str], few_groups: list[int]) -> list[str]:
    warnings = []
    if unknown:
        labels = some(f"{label} ({count:,})" for label, count in unknown.items())
        warnings.append(
            f"The scores leave out {counted(unknown.total(), 'image')} with labels that the model "
            f"lacks, and so cannot get right: {labels}."
        )
    present = {each.label for each in scores.per_class}
    if absent := [name for name in scores.classes if name not in present]:
        warnings.append(
            f"There are no images of {some(absent)}, so balanced accuracy is the mean of the "
            "other classes."
        )
    if few_groups:
        warnings.append(
            f"Few specimens stand for {some(scores.classes[label] for label in few_groups)}, so "
            "the intervals count images there, and are too narrow for new specimens."
        )
    if len(present) > 1 and scores.balanced_low <= scores.majority_balanced:
        warnings.append("This does not show that the classifier beats always giving one answer.")
    return warnings
