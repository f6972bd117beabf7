"""Fitting the prior to the codes of the training photographs."""

import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor

from neverreal_training.data.dataset import Images
from neverreal_training.gan.collapse import spread
from neverreal_training.models.prior import Prior

MOST_COMPONENTS = 128
FEWEST_PHOTOGRAPHS = 12  # to a component; fewer would sharpen the fakes by replaying them
# A component has fewer codes than dimensions; this keeps them from fixing its members at once.
FITTING_BLUR = 1e-2


def component_count(photographs: int, each: float) -> int:
    return max(1, min(MOST_COMPONENTS, round(photographs / each)))


def by_variety(photos: Images, each: int) -> dict[int, float]:
    """Photographs to a component: `each` in the least varied class, and fewer in the others.

    A component that spans unlike shapes draws broken blends of them.
    """
    labels = np.unique(photos.labels).tolist()
    spreads = {label: spread(photos.pixels[photos.labels == label]) or 1.0 for label in labels}
    least = min(spreads.values())
    return {label: max(FEWEST_PHOTOGRAPHS, each * least / own) for label, own in spreads.items()}


def fit_prior(
    prior: Prior, means: Tensor, variances: Tensor, labels: Tensor, each: dict[int, float]
) -> None:
    """`each` is the number of photographs to a component, by class."""
    means, variances, labels = means.cpu().double(), variances.cpu().double(), labels.cpu()
    for label in labels.unique().tolist():
        codes = means[labels == label].numpy()
        mixture = GaussianMixture(
            component_count(len(codes), each[label]),
            reg_covar=FITTING_BLUR,
            max_iter=8,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # scikit-learn needs two points; repeating a lone one changes nothing.
            mixture.fit(codes if len(codes) > 1 else codes.repeat(2, 0))
        # The decoder saw each code with the encoder's noise, so the prior has that noise too.
        noise = variances[labels == label].mean(0).numpy() + 1e-4 - FITTING_BLUR
        parts = (mixture.weights_, mixture.means_, mixture.covariances_ + np.diag(noise))
        prior.set_class(label, *map(torch.from_numpy, parts))
