"""The usual alternative to a small network: logistic regression on pretrained features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neverreal_training.data.dataset import Indices

Described = tuple[NDArray[np.float32], Indices]  # features, and their labels


@dataclass(frozen=True)
class ProbeRecipe:
    fakes_per_class: int = 100
    fake_share: float = 0.25  # of a class's weight, where it has photographs too
    inverse_penalty: float = 0.1  # scikit-learn's C


def probe_predictions(
    photographs: Described | None,
    fakes: Described | None,
    scored: NDArray[np.float32],
    recipe: ProbeRecipe,
) -> Indices:
    """Classes weigh the same. Beside photographs, fakes take over weight and add none."""
    from sklearn.linear_model import LogisticRegression

    shares = (1 - recipe.fake_share, recipe.fake_share)
    given = [
        (*part, share) for part, share in zip((photographs, fakes), shares, strict=True) if part
    ]
    features = np.concatenate([part[0] for part in given]).astype(np.float64)
    labels = np.concatenate([part[1] for part in given])
    weights = np.concatenate([share / np.bincount(own)[own] for _, own, share in given])
    weights /= np.bincount(labels, weights)[labels]
    weights *= len(given[0][1]) / weights.sum()
    # One scale for all features: a few photographs say little about each one's own spread.
    centre = np.average(features, 0, weights)
    scale = np.sqrt(np.average(np.square(features - centre).mean(1), weights=weights)) or 1.0
    model = LogisticRegression(C=recipe.inverse_penalty, max_iter=1000)
    model.fit((features - centre) / scale, labels, weights)
    return model.predict((scored - centre) / scale)
