"""Signs that a data set is too easy, or leaks too much, to support a conclusion."""

import numpy as np
import torch

from neverreal_training.data.dataset import Dataset
from neverreal_training.engine.pixels import shrunk
from neverreal_training.metrics.nearest import PhotographIndex
from neverreal_training.metrics.records import DataChecks
from neverreal_training.metrics.samples import SPLIT_NAMES, ScoredSplit, scored_images

MOST_CLASSIFIED = 2000
MOST_ALIGNED = 400
NEAR_TWIN = 0.1
TOO_MANY_TWINS = 0.05
SOLVED = 0.95


def check_data(dataset: Dataset, split: ScoredSplit, device: torch.device) -> DataChecks:
    train, scored = dataset.train, scored_images(dataset, split)
    shared = float(np.isin(scored.groups, train.groups).mean())
    sample = scored.take(np.random.default_rng(0).permutation(len(scored))[:MOST_CLASSIFIED])
    matches = PhotographIndex(train.pixels, device).nearest(sample.pixels[:MOST_ALIGNED])
    twins = float(np.mean(matches.distances < NEAR_TWIN))

    def nearest_neighbour_accuracy(side: int) -> float:
        known = shrunk(train.pixels, side, device)
        queries = shrunk(sample.pixels, side, device).split(256)
        nearest = torch.cat([torch.cdist(part, known).argmin(1) for part in queries])
        return float(np.mean(train.labels[nearest.cpu().numpy()] == sample.labels))

    colour, pixel = nearest_neighbour_accuracy(1), nearest_neighbour_accuracy(16)
    images = f"{SPLIT_NAMES[split]} images"
    warnings = []
    if shared:
        warnings.append(
            f"Groups are shared between splits: {shared:.1%} of the {images} show a specimen that "
            "is also in training, so accuracy on new specimens may be much lower."
        )
    if twins >= TOO_MANY_TWINS:
        warnings.append(
            f"Train/test leakage: {twins:.0%} of the {images} are near-twins of training images, "
            "so a classifier can get them right by memorisation alone."
        )
    solved = [
        f"{name} scores {accuracy:.1%}"
        for name, accuracy in (("mean colour", colour), ("the nearest pixel neighbour", pixel))
        if accuracy >= SOLVED
    ]
    if solved:
        warnings.append(
            f"A trivial baseline already solves this task ({' and '.join(solved)}), so even poor "
            "fakes can match the photographs."
        )
    return DataChecks(
        shared_groups=shared,
        near_twins=twins,
        mean_colour_accuracy=colour,
        nearest_pixel_accuracy=pixel,
        warnings=warnings,
    )
