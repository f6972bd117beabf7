"""Are the fakes nearer to the generator's photographs than new photographs are?"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from neverreal_training.data.dataset import Dataset, Images, Indices
from neverreal_training.metrics.nearest import Matches, PhotographIndex
from neverreal_training.metrics.recipe import MetricsRecipe
from neverreal_training.metrics.records import COPY_QUANTILE, TWIN_QUANTILE, Yardstick
from neverreal_training.metrics.samples import ScoredSplit, balanced_sample, scored_images

MOST_CHECKED = MetricsRecipe.most_checked
FEWEST_UNSEEN = 30
DUPLICATE = 0.005  # a distance that only the same picture reaches


@dataclass(frozen=True)
class CopyCheck:
    copy_rate: float
    twin_rate: float
    duplicates: int
    copy_distance: float
    yardstick: Yardstick
    yardstick_images: int
    fakes: Images  # those that were checked
    matches: Matches


class CopyDetector:
    def __init__(
        self,
        photographs: Images,
        yardstick: Images,
        name: Yardstick,
        device: torch.device,
        most: int = MOST_CHECKED,
    ) -> None:
        self.index = PhotographIndex(photographs.pixels, device)
        self.name, self.most = name, most
        picked = balanced_sample(yardstick.labels, most)
        own = picked if name == "leave-one-out" else None
        innocent = self.index.nearest(yardstick.pixels[picked], own).distances
        # A photograph that is itself a copy says nothing of how near a new one comes.
        new = innocent > DUPLICATE
        self.yardstick_images = int(new.sum())
        self.copy_distance = self.twin_distance = DUPLICATE
        if new.any():
            self.copy_distance, self.twin_distance = np.quantile(
                innocent[new],
                [COPY_QUANTILE, TWIN_QUANTILE],
                weights=_class_weights(yardstick.labels[picked][new]),
                method="inverted_cdf",
            ).tolist()

    def check(self, fakes: Images) -> CopyCheck:
        fakes = fakes.take(balanced_sample(fakes.labels, self.most))
        matches = self.index.nearest(fakes.pixels)
        weights = _class_weights(fakes.labels)
        return CopyCheck(
            copy_rate=float(np.average(matches.distances < self.copy_distance, weights=weights)),
            twin_rate=float(np.average(matches.distances < self.twin_distance, weights=weights)),
            duplicates=int(np.sum(matches.distances <= DUPLICATE)),
            copy_distance=self.copy_distance,
            yardstick=self.name,
            yardstick_images=self.yardstick_images,
            fakes=fakes,
            matches=matches,
        )


def check_copies(
    dataset: Dataset,
    split: ScoredSplit,
    seen: Indices,
    fakes: Images,
    device: torch.device,
    most: int = MOST_CHECKED,
) -> CopyCheck:
    """Against the training photographs at `seen`."""
    name, yardstick = choose_yardstick(dataset, split, seen)
    return CopyDetector(dataset.train.take(seen), yardstick, name, device, most).check(fakes)


def check_test_copies(
    dataset: Dataset,
    split: ScoredSplit,
    fakes: Images,
    device: torch.device,
    most: int = MOST_CHECKED,
) -> CopyCheck:
    """Against the scored images, with training photographs as the innocent yardstick."""
    scored = scored_images(dataset, split)
    return CopyDetector(scored, dataset.train, "unseen", device, most).check(fakes)


def choose_yardstick(
    dataset: Dataset, split: ScoredSplit, seen: Indices
) -> tuple[Yardstick, Images]:
    """Photographs that the generator did not see, from the same source as those it did."""
    train, scored = dataset.train, scored_images(dataset, split)
    ungrouped = len(np.unique(train.groups)) > len(train) / 2
    if ungrouped or np.isin(scored.groups, train.groups).mean() >= 0.5:
        return split, scored
    # The scored specimens are far from all training ones: beside them any fake looks a copy.
    unseen = train.take(np.setdiff1d(np.arange(len(train)), seen))
    if len(unseen) >= FEWEST_UNSEEN and set(unseen.labels) == set(train.labels):
        return "unseen", unseen
    return "leave-one-out", train.take(seen)


def _class_weights(labels: Indices) -> NDArray[np.float64]:
    """Classes count equally on both sides: some have closer neighbours than others."""
    return 1 / np.bincount(labels)[labels]
