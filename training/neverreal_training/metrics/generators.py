"""Scoring one generator, and keeping the pictures that the report shows of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from neverreal.png import encode_png, sheet
from neverreal_training.data.dataset import Dataset, Images, Indices, Pixels
from neverreal_training.metrics import copies
from neverreal_training.metrics.alarms import failure_warnings
from neverreal_training.metrics.features import Features, Vectors
from neverreal_training.metrics.probe import Described
from neverreal_training.metrics.recipe import MetricsRecipe
from neverreal_training.metrics.records import GeneratorRecord, GeneratorScores, Pairs
from neverreal_training.metrics.samples import ScoredSplit, balanced_sample, scored_images

NEIGHBOURS = 3  # for precision and recall, as Kynkäänniemi and others (2019) chose
SHOWN_CLASSES = 8
SHOWN_PER_ROW = 12
LOG_LINES = 400


def score_generator(
    dataset: Dataset,
    split: ScoredSplit,
    seen: Indices | None,
    fakes: Images,
    features: Features | None,
    described_fakes: Described | None,
    recipe: MetricsRecipe,
    device: torch.device,
    *,
    per_class: int,
    seed: int,
    walk: Callable[[int, int, int], Pixels] | None = None,
    log: Sequence[Mapping[str, Any]] = (),
    warnings: Iterable[str] = (),
) -> GeneratorRecord:
    """`seen` is None when it is unknown; `walk(label, frames, seed)` draws a latent walk."""
    audit = seen is None
    seen = np.arange(len(dataset.train)) if seen is None else seen
    most = recipe.most_checked
    check = copies.check_copies(dataset, split, seen, fakes, device, most)
    leak = copies.check_test_copies(dataset, split, fakes, device, most) if audit else None
    scored = scored_images(dataset, split)
    metrics = {}
    if features and described_fakes:
        metrics = _feature_metrics(dataset.train, scored, seen, features, described_fakes, recipe)
    shown = np.unique(fakes.labels)[:SHOWN_CLASSES].tolist()
    rows = [fakes.pixels[np.flatnonzero(fakes.labels == c)[:SHOWN_PER_ROW]] for c in shown]
    return GeneratorRecord(
        scores=GeneratorScores(
            size=per_class,
            seed=seed,
            photographs=len(seen),
            copy_rate=check.copy_rate,
            twin_rate=check.twin_rate,
            duplicates=check.duplicates,
            fakes_checked=len(check.fakes),
            yardstick=check.yardstick,
            yardstick_images=check.yardstick_images,
            copy_distance=check.copy_distance,
            test_copy_rate=leak.copy_rate if leak else None,
            test_twin_rate=leak.twin_rate if leak else None,
            test_duplicates=leak.duplicates if leak else None,
            test_yardstick_images=leak.yardstick_images if leak else None,
            feature_network=recipe.network,
            warnings=[
                *warnings,
                *failure_warnings(metrics.get("feature_shift")),
            ],
            **metrics,
        ),
        samples=_rows(rows),
        sample_labels=shown,
        neighbours=_pairs(check, dataset.train.pixels, seen),
        test_neighbours=_pairs(leak, scored.pixels, np.arange(len(scored))) if leak else None,
        walk=_rows([walk(label, SHOWN_PER_ROW, seed) for label in shown[:4]]) if walk else None,
        log=[dict(line) for line in log[:: len(log) // LOG_LINES + 1]],
    )


def _feature_metrics(
    train: Images,
    scored: Images,
    seen: Indices,
    features: Features,
    described_fakes: Described,
    recipe: MetricsRecipe,
) -> dict[str, Any]:
    drawn, asked = described_fakes
    count = min(recipe.most_described, len(drawn), len(scored))
    if count <= NEIGHBOURS:
        return {}
    rows = balanced_sample(asked, count)
    drawn, asked = drawn[rows], asked[rows]
    real = features.scored[balanced_sample(scored.labels, count)]
    own = features.train[seen[balanced_sample(train.labels[seen], count)]]
    return {
        "kid": kernel_distance(real, drawn),
        "kid_photographs": kernel_distance(real, own) if len(own) > 1 else None,
        "precision": share_covered(drawn, by=real),
        "recall": share_covered(real, by=drawn),
        "feature_shift": feature_shift(features.train[seen], train.labels[seen], drawn, asked),
        "feature_side": recipe.feature_size,
    }


def kernel_distance(real: Vectors, other: Vectors) -> float:
    """KID. Its estimator needs sets of one size, so `other` meets `real` a part at a time."""
    from torchmetrics.image.kid import poly_mmd

    parts = torch.tensor(real).double().split(len(other))
    others = torch.tensor(other).double()
    return float(np.mean([poly_mmd(part, others) for part in parts if len(part) == len(other)]))


def feature_shift(photos: Vectors, labels: Indices, drawn: Vectors, asked: Indices) -> float | None:
    """The squared distance between the two means, over the smaller of the two variances.

    Precision cannot tell a failure: noise lies near the middle of varied photographs.
    """
    classes = np.intersect1d(labels, asked)
    variance = min(photos.var(0).sum(), drawn.var(0).sum())
    if not len(classes):
        return None
    gaps = [photos[labels == c].mean(0) - drawn[asked == c].mean(0) for c in classes]
    return float(np.square(np.mean(gaps, 0)).sum() / max(variance, 1e-6))


def share_covered(points: Vectors, by: Vectors) -> float:
    """The share of `points` nearer to some member of `by` than that member's third neighbour."""
    from scipy.spatial.distance import cdist

    radii = np.sort(cdist(by, by), axis=1)[:, NEIGHBOURS]
    return float((cdist(points, by) <= radii).any(axis=1).mean())


def _rows(rows: list[Pixels]) -> bytes:
    columns = min(map(len, rows))
    return encode_png(sheet(np.concatenate([row[:columns] for row in rows]), columns))


def _pairs(check: copies.CopyCheck, pixels: Pixels, searched: Indices) -> Pairs:
    """The closest few, where copies would be, then even steps out to the farthest."""
    matches = check.matches
    order = np.argsort(matches.distances, kind="stable")
    closest = SHOWN_PER_ROW // 3
    ranks = np.r_[:closest, np.linspace(closest, len(order), SHOWN_PER_ROW - closest + 1)[1:]]
    shown = order[np.unique(ranks.astype(np.int64).clip(max=len(order) - 1))]
    photographs = pixels[searched[matches.photographs[shown]]]
    mirrored = matches.mirrored[shown]
    photographs[mirrored] = photographs[mirrored, :, ::-1]
    return Pairs(
        picture=_rows([check.fakes.pixels[shown], photographs]),
        distances=matches.distances[shown].tolist(),
    )
