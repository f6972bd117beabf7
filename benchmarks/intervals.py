"""Simulates studies with known accuracies, and counts how often the intervals hold them.

python benchmarks/intervals.py [--studies 1000]
"""

import argparse
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from neverreal_training.data.folds import deal_folds
from neverreal_training.data.units import classes_with_few_groups
from neverreal_training.metrics import intervals
from neverreal_training.study.results import DEFAULT_MARGIN

CLASSES = 3


@dataclass(frozen=True)
class World:
    """An answer is right when a normal score clears a bar.

    The score's variance is shared out between the group, the group under one arm, the run and the
    image. The rest is new for every answer.
    """

    accuracy: float
    gap: float  # how much worse the second arm is
    groups: int  # per class
    images: int  # per group
    group: float = 0.0
    arm_in_group: float = 0.0
    run: float = 0.0005
    image: float = 0.4
    seeds: int = 3
    folds: int = 0  # in the seeds' place; half of their runs' variance is shared by all of them
    rare_groups: int = 0  # if the last class has fewer
    rare_accuracy: float = 0.0  # and is harder
    patients: bool = False  # each group has images in every class


WORLDS = {
    "500 separate images a class, 85%": World(0.85, 0.03, 500, 1),
    "500 separate images a class, 99.8%": World(0.998, 0.004, 500, 1),
    "20 separate images a class, 90%": World(0.9, 0.05, 20, 1),
    "4 separate images a class, 80%": World(0.8, 0.2, 4, 1),
    "Seeds differ widely, 85%": World(0.85, 0.03, 500, 1, run=0.1),
    "30 groups of 15 a class, 85%": World(0.85, 0.03, 30, 15, 0.3, 0.1),
    "5 groups of 100 a class, 80%": World(0.8, 0.03, 5, 100, 0.3, 0.1),
    "5 groups of 100 a class, 99.5%": World(0.995, 0.01, 5, 100, 0.3, 0.1),
    "5 groups of 100 that mostly fail whole, 90%": World(0.9, 0.05, 5, 100, 0.7, 0.2, image=0.05),
    "3 groups of 160 a class, 99.5%, these specimens": World(0.995, 0.005, 3, 160, 0.3),
    "300, 300 and 15 separate images, 97%, 97% and 60%": World(
        0.97, 0.03, 300, 1, rare_groups=15, rare_accuracy=0.6
    ),
    "12 patients with 10 images in each class, 85%": World(
        0.85, 0.05, 12, 10, 0.3, 0.1, patients=True
    ),
    "Five folds of 30 separate images a class, 80%": World(0.8, 0.1, 30, 1, run=0.01, folds=5),
    "Five folds of 10 groups of 6 a class, 80%": World(
        0.8, 0.1, 10, 6, 0.3, 0.1, run=0.01, folds=5
    ),
    "Five folds that differ widely, 90 a class, 80%": World(0.8, 0.1, 90, 1, run=0.05, folds=5),
    "One seed, seeds differ widely, 85%": World(0.85, 0.03, 500, 1, run=0.1, seeds=1),
}


class Rates(NamedTuple):
    accuracy_covered: float
    difference_covered: float
    false_alarms: float  # equal arms called better or worse
    gap_found: float


def simulate(world: World, studies: int, seed: int = 0) -> Rates:
    random = np.random.default_rng(seed)
    counts = [world.groups] * (CLASSES - 1) + [world.rare_groups or world.groups]
    labels = np.repeat(np.arange(CLASSES), np.array(counts) * world.images)
    groups = np.arange(len(labels)) // world.images
    if world.patients:
        groups %= world.groups
    recalls = np.array([world.accuracy] * (CLASSES - 1) + [world.rare_accuracy or world.accuracy])
    # The baseline, an arm as good, and a worse one.
    bars = ndtri([recalls, recalls, recalls - world.gap])[:, None, labels]
    weights = 1 / np.bincount(labels)[labels]
    rest = 1 - world.group - world.arm_in_group - world.run - world.image
    these_specimens = bool(classes_with_few_groups(labels, groups))
    folds = deal_folds(labels, groups, world.folds, seed)[None] if world.folds else None
    rows, trained = (1, world.folds) if world.folds else (world.seeds, world.seeds)

    def normal(variance: float, *shape: int) -> np.ndarray:
        return random.normal(0, np.sqrt(variance), shape)

    outcomes = []
    for _ in range(studies):
        count = groups.max() + 1
        specimens = (normal(world.group, count) + normal(world.arm_in_group, 3, 1, count))[
            ..., groups
        ]
        if folds is None:
            luck = normal(world.run, 3, rows, 1)
        else:  # folds train on mostly the same photographs
            luck = normal(world.run / 2, 3, trained)[:, folds] + normal(world.run / 2, 3, 1, 1)
        scores = (
            specimens + luck + normal(world.image, len(groups)) + normal(rest, 3, rows, len(groups))
        )
        baseline, equal, worse = scores < bars
        chances = ndtr(bars)
        if these_specimens:
            chances = ndtr((bars - specimens) / np.sqrt(world.run + world.image + rest))
        truth = np.average(chances[:, 0], 1, weights)
        accuracy = intervals.accuracy_interval(baseline, labels, groups, True, folds)
        gap = intervals.difference_interval(worse, baseline, labels, groups, folds)
        no_gap = intervals.difference_interval(equal, baseline, labels, groups, folds)
        outcomes.append(
            (
                accuracy.low <= truth[0] <= accuracy.high,
                gap.low <= truth[2] - truth[0] <= gap.high,
                intervals.verdict(no_gap, DEFAULT_MARGIN, trained) in ("better", "worse"),
                intervals.verdict(gap, 0, trained) == "worse",
            )
        )
    return Rates(*np.mean(outcomes, 0).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    studies = parser.parse_args().studies
    print(
        "| Test set | Balanced accuracy covered | Difference covered | False alarms | Gap | Found |"
    )
    print("|---|---|---|---|---|---|")
    for name, world in WORLDS.items():
        *errors, found = (f"{rate:.1%}" for rate in simulate(world, studies))
        print(f"| {name} | {' | '.join(errors)} | {world.gap * 100:g} | {found} |", flush=True)


if __name__ == "__main__":
    main()
