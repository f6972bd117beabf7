"""What a report says of single files. None of it goes into results.json."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.data.listing import csv_bytes
from neverreal_training.study.arms import ARMS
from neverreal_training.study.cells import Scorer

MOST_MISSED = 14


@dataclass(frozen=True)
class Missed:
    pixels: Pixels
    path: str
    label: str
    answer: str  # the commonest wrong one
    wrong: int
    asked: int


@dataclass(frozen=True)
class Copy:
    fake: str
    photograph: str
    scored: bool


def most_missed(scorer: Scorer) -> list[Missed]:
    """By the classifiers of the largest size that learned from photographs."""
    scored, classes = scorer.trials.scored, scorer.trials.dataset.classes
    size = max(size for size, _ in scorer.runs)
    arms = [arm for each, arm in scorer.runs if each == size and ARMS[arm].photographs]
    answers = np.concatenate([scorer.predictions(size, arm) for arm in arms])
    wrong = (answers != scored.labels).sum(0)
    # Ties fall at random, or the first class would fill the page.
    order = np.lexsort((np.random.default_rng(0).permutation(len(wrong)), -wrong))
    missed = []
    for row in order[: min(MOST_MISSED, np.count_nonzero(wrong))]:
        label, given = scored.labels[row], answers[:, row]
        ((answer, _),) = Counter(given[given != label].tolist()).most_common(1)
        path, names = path_of(scored, row), (classes[label], classes[answer])
        missed.append(Missed(scored.pixels[row], path, *names, int(wrong[row]), len(answers)))
    return missed


def predictions_csv(scorer: Scorer) -> bytes:
    trials = scorer.trials
    scored, classes = trials.scored, trials.dataset.classes
    rows = (
        (path_of(scored, row), classes[scored.labels[row]], size, arm, run.seed, classes[answer])
        for (size, arm), runs in scorer.runs.items()
        for run in runs
        for row, answer in zip(trials.rows_of(run.seed).tolist(), run.predictions, strict=True)
    )
    return csv_bytes(chain([("path", "label", "size", "arm", "seed", "prediction")], rows))


def copies_csv(copies: Sequence[Copy]) -> bytes:
    rows = ((copy.fake, copy.photograph, "yes" if copy.scored else "no") for copy in copies)
    return csv_bytes([("fake", "photograph", "scored"), *rows])


def path_of(images: Images, row: int) -> str:
    return "" if images.paths is None else images.paths[row]
