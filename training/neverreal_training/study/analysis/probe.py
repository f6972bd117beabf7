"""The usual alternative to fakes: logistic regression on pretrained features."""

import numpy as np

from neverreal_training.data.dataset import Dataset, Indices
from neverreal_training.study.analysis.features import Features
from neverreal_training.study.results import Run, Split


def run_probe(
    dataset: Dataset, split: Split, chosen: Indices, features: Features, *, size: int, seed: int
) -> Run:
    """`chosen` are the real arm's photographs; `features` must describe `split`."""
    from sklearn.linear_model import LogisticRegression

    train = features.train[chosen].astype(np.float64)
    # One scale for all features: a few photographs say little about each one's own spread.
    centre = train.mean(0)
    scale = (train - centre).std() or 1.0
    model = LogisticRegression(max_iter=1000)
    model.fit((train - centre) / scale, dataset.train.labels[chosen])
    return Run(
        size=size,
        arm="probe",
        seed=seed,
        photographs=len(chosen),
        fakes=0,
        predictions=model.predict((features.scored - centre) / scale).tolist(),
    )
