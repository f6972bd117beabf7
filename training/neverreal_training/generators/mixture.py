"""Fitting the prior to the codes of the training photographs."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor

from neverreal_training.data.dataset import Images, Indices
from neverreal_training.engine.pixels import shrunk
from neverreal_training.generators.collapse import spread
from neverreal_training.generators.prior import Prior

MOST_COMPONENTS = 128
FEWEST_PHOTOGRAPHS = 12  # to a component; fewer would sharpen the fakes by replaying them
# A component has fewer codes than dimensions; this keeps them from fixing its members at once.
FITTING_BLUR = 1e-2


def component_count(photographs: int, each: float) -> int:
    return max(1, min(MOST_COMPONENTS, round(photographs / each)))


def counts_by_variety(photos: Images, each: int) -> dict[int, int]:
    """Components by class: one to `each` photographs in the least varied, more in the others."""
    labels, sizes = (part.tolist() for part in np.unique(photos.labels, return_counts=True))
    variances = [spread(photos.pixels[photos.labels == label]) ** 2 or 1.0 for label in labels]
    return {
        label: component_count(size, max(FEWEST_PHOTOGRAPHS, each * min(variances) / variance))
        for label, size, variance in zip(labels, sizes, variances, strict=True)
    }


def fit_prior(prior: Prior, means: Tensor, variances: Tensor, labels: Indices, each: int) -> None:
    """One component to `each` photographs, wherever the codes lie thickest."""
    for label, codes, noise in _by_class(means, variances, labels):
        mixture = GaussianMixture(
            component_count(len(codes), each), reg_covar=FITTING_BLUR, max_iter=8, random_state=0
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # scikit-learn needs two points; repeating a lone one changes nothing.
            mixture.fit((codes if len(codes) > 1 else codes.repeat(2, 1)).numpy())
        covariances = mixture.covariances_ + np.diag(noise.numpy() - FITTING_BLUR)
        parts = (mixture.weights_, mixture.means_, covariances)
        prior.set_class(label, *map(torch.from_numpy, parts))


def fit_prior_by_appearance(
    prior: Prior, means: Tensor, variances: Tensor, photos: Images, each: int
) -> None:
    """Components of photographs that look alike.

    Near codes can stand for unlike shapes, and a component that spans them draws torn blends.
    """
    counts, looks = counts_by_variety(photos, each), shrunk(photos.pixels, 16).double().numpy()
    for label, codes, noise in _by_class(means, variances, photos.labels):
        clusters = KMeans(counts[label], random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = clusters.fit_predict(looks[photos.labels == label])
        groups = [codes[found == cluster] for cluster in np.unique(found)]
        prior.set_class(
            label,
            codes.new_tensor([len(group) / len(codes) for group in groups]),
            torch.stack([group.mean(0) for group in groups]),
            torch.stack([group.T.cov(correction=0) + noise.diag() for group in groups]),
        )


def _by_class(
    means: Tensor, variances: Tensor, labels: Indices
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each class's codes and the encoder's noise: the decoder learnt with it, so priors have it."""
    means, variances = means.cpu().double(), variances.cpu().double()
    for label in np.unique(labels).tolist():
        rows = labels == label
        yield label, means[rows], variances[rows].mean(0) + 1e-4
