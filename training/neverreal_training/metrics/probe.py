"""The usual alternative to fakes: logistic regression on pretrained features."""

import numpy as np

from neverreal_training.data.dataset import Indices
from neverreal_training.metrics.features import Vectors


def probe_predictions(features: Vectors, labels: Indices, scored: Vectors) -> Indices:
    from sklearn.linear_model import LogisticRegression

    train = features.astype(np.float64)
    # One scale for all features: a few photographs say little about each one's own spread.
    centre = train.mean(0)
    scale = (train - centre).std() or 1.0
    model = LogisticRegression(C=0.1, max_iter=1000, class_weight="balanced")
    model.fit((train - centre) / scale, labels)
    return model.predict((scored - centre) / scale)
