import socket

import numpy as np
import pytest

from neverreal_training.engine import backbones
from neverreal_training.metrics.features import Features, describe, describe_photographs
from neverreal_training.metrics.generators import (
    kernel_distance,
    score_generator,
    share_covered,
)
from neverreal_training.metrics.probe import ProbeRecipe, probe_predictions
from tests.study.analysis_fixtures import CPU, METRICS, textures


def test_metrics_tell_a_faithful_sample_from_a_collapsed_and_a_wrong_one():
    real, faithful = np.random.default_rng(0).normal(size=(2, 200, 4)).astype(np.float32)
    collapsed, wrong = faithful * 0.05, faithful + 5
    assert abs(kernel_distance(real, faithful)) < 0.2 < kernel_distance(real, wrong[:30])
    assert min(share_covered(faithful, by=real), share_covered(real, by=faithful)) > 0.85
    assert share_covered(collapsed, by=real) > 0.85 > 0.05 > share_covered(real, by=collapsed)
    assert share_covered(wrong, by=real) < 0.05


def test_stored_features_serve_the_probe_and_the_metrics(tiny_dataset, tmp_path):
    seen = np.arange(0, 48, 2)
    described = describe_photographs(tiny_dataset, "test", METRICS, CPU)
    if described is None:
        pytest.skip("the pretrained network cannot be downloaded")
    described.save(tmp_path / "features.npz")
    features = Features.load(tmp_path / "features.npz")
    probe = probe_predictions(
        (features.train[seen], tiny_dataset.train.labels[seen]),
        None,
        features.scored,
        ProbeRecipe(),
    )
    assert np.mean(probe == tiny_dataset.test.labels) >= 0.8
    good, bad = (
        score_generator(
            *(tiny_dataset, "test", seen, fakes, features),
            *((describe(fakes.pixels, METRICS, CPU), fakes.labels), METRICS, CPU),
            per_class=8,
            seed=0,
        ).scores
        for fakes in (tiny_dataset.val, textures([4, 4, 4], 1, side=64))
    )
    assert good.kid < bad.kid
    assert (good.warnings, "has failed" in bad.warnings[0]) == ([], True)
    assert good.precision > bad.precision


def test_offline_with_no_cached_weights_gives_no_features(tiny_dataset, no_hub, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address: attempts.append(address) or [])
    backbones.frozen_backbone.cache_clear()
    assert describe_photographs(tiny_dataset, "test", METRICS, CPU) is None
    backbones.frozen_backbone.cache_clear()
    assert attempts == []
