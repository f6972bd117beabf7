"""From the classifiers' answers to accuracies, recalls and paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neverreal_training.data.dataset import Indices
from neverreal_training.metrics import intervals
from neverreal_training.study.arms import ARMS
from neverreal_training.study.results import Answers, Cell, ClassScore, Difference
from neverreal_training.study.trials import Trials


@dataclass(frozen=True)
class Scorer:
    trials: Trials
    runs: dict[tuple[int, str], list[Answers]]  # by size and arm, in the order of the seeds
    margin: float

    @classmethod
    def of(cls, trials: Trials, answers: Sequence[Answers], margin: float) -> "Scorer":
        """An arm counts at a size only if every seed has it."""
        found = {(run.size, run.arm, run.seed): run for run in answers}
        runs = {
            (size, arm): [found[size, arm, seed] for seed in trials.seeds]
            for size in sorted({run.size for run in answers})
            for arm in ARMS
            if all((size, arm, seed) in found for seed in trials.seeds)
        }
        return cls(trials, runs, margin)

    def predictions(self, size: int, arm: str) -> Indices:
        return self.trials.stitched([run.predictions for run in self.runs[size, arm]])

    def cell(self, size: int, arm: str) -> Cell:
        trials, runs, answers = self.trials, self.runs[size, arm], self.predictions(size, arm)
        labels, groups, classes = trials.scored.labels, trials.scored.groups, trials.dataset.classes
        correct, count = answers == labels, len(classes)
        plain, balanced = (
            intervals.accuracy_interval(correct, labels, groups, weighted, trials.folds)
            for weighted in (False, True)
        )
        recalls = intervals.recall_intervals(correct, labels, groups, trials.folds)
        photographs, scored = trials.training_counts().clip(max=size), np.bincount(labels)
        truths = [labels[trials.rows_of(run.seed)] for run in runs]
        rights = [truth == run.predictions for truth, run in zip(truths, runs, strict=True)]
        confusion = np.bincount((labels * count + answers).ravel(), minlength=count**2)
        return Cell(
            size=size,
            arm=arm,
            accuracy=plain.estimate,
            low=plain.low,
            high=plain.high,
            runs=[float(right.mean()) for right in rights],
            photographs=runs[0].photographs,
            fakes=runs[0].fakes,
            confusion=confusion.reshape(count, count).tolist(),
            balanced_accuracy=balanced.estimate,
            balanced_low=balanced.low,
            balanced_high=balanced.high,
            balanced_runs=[
                float(np.average(right, weights=1 / np.bincount(truth)[truth]))
                for truth, right in zip(truths, rights, strict=True)
            ],
            per_class=[
                ClassScore(
                    label=classes[label],
                    recall=found.estimate,
                    low=found.low,
                    high=found.high,
                    photographs=photographs[label],
                    scored=scored[label],
                )
                for label, found in recalls.items()
            ],
            fake_shares=[run.fake_share for run in runs if run.fake_share is not None],
            failed=fails(balanced.estimate, balanced.low, count),
        )

    def difference(self, arm: str, sizes: Sequence[int], label: int | None = None) -> Difference:
        """Averaged over `sizes`; with a `label`, of that class's recall."""
        scored, folds, baseline = self.trials.scored, self.trials.folds, str(ARMS[arm].baseline)
        rows = slice(None) if label is None else scored.labels == label
        ours, theirs = (
            (np.stack([self.predictions(size, name) for size in sizes]) == scored.labels)[..., rows]
            for name in (arm, baseline)
        )
        found = intervals.difference_interval(
            ours,
            theirs,
            scored.labels[rows],
            scored.groups[rows],
            None if folds is None else folds[:, rows],
        )
        return Difference(
            arm=arm,
            baseline=baseline,
            difference=found.estimate,
            low=found.low,
            high=found.high,
            verdict=intervals.verdict(found, self.margin, len(self.trials.seeds)),
        )


def fails(balanced: float, balanced_low: float, class_count: int) -> bool:
    """Whether it cannot be told from always answering one class.

    A few test images give any score a wide interval, so one that is nearer to perfect than to
    chance has not failed.
    """
    chance = 1 / class_count
    return balanced_low <= chance and balanced < (1 + chance) / 2
