from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from neverreal.errors import NeverrealError
from neverreal_training.classifiers.augment import augment
from neverreal_training.classifiers.scenes.cutouts import cut_out, plain_ground
from neverreal_training.classifiers.served import ServedClassifier, train_served_classifier
from neverreal_training.classifiers.train import train_classifier
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.export import convert
from neverreal_training.recipes import RECIPES

SMOKE = RECIPES["smoke"]
BRIEF = replace(SMOKE.classifier, steps=2)


def test_a_classifier_learns_and_repeats_itself(tiny_dataset, make_context, device):
    recipe = replace(SMOKE.classifier, steps=60)
    first, second = (
        train_classifier(
            [tiny_dataset.train], recipe, make_context(name, device=device)
        ).probabilities(tiny_dataset.test.pixels)
        for name in ("first", "second")
    )
    assert (first.argmax(1) == tiny_dataset.test.labels).mean() >= 0.9
    assert (first == second).all()


def test_a_timm_network_can_stand_in(tiny_dataset, make_context, device):
    model = train_classifier(
        [tiny_dataset.train], BRIEF.with_network("test_resnet", False), make_context(device=device)
    )
    assert model.probabilities(tiny_dataset.test.pixels).sum(1) == pytest.approx(1, abs=1e-5)
    with pytest.raises(NeverrealError, match="no network called 'resnet81'"):
        train_classifier(
            [tiny_dataset.train], BRIEF.with_network("resnet81", False), make_context()
        )


def test_a_small_class_fills_its_share_of_batches(tiny_dataset):
    labels = tiny_dataset.train.labels
    uneven = tiny_dataset.train.take(np.r_[np.flatnonzero(labels == 2), np.argmax(labels == 0)])
    torch.manual_seed(0)
    pool = ClassBalancedPool(uneven, torch.device("cpu"))
    drawn = pool.labels[pool.pick(2000, each=2)]
    assert float((drawn == 0).float().mean()) == pytest.approx(0.5, abs=0.05)
    assert (drawn[:, 0] == drawn[:, 1]).all()


@pytest.mark.parametrize("mirror", [True, False])
def test_left_and_right_swap_only_with_mirroring(mirror):
    torch.manual_seed(0)
    bright_on_right = torch.linspace(-1, 0, 32).expand(100, 3, 32, 32)
    left, right = (
        half.mean((1, 2, 3))
        for half in augment(bright_on_right, BRIEF.augmentation, mirror).chunk(2, 3)
    )
    assert bool((left > right).any()) == mirror


def test_only_coloured_objects_on_a_plain_ground_are_cut_outs(tiny_dataset):
    pixels = tiny_dataset.train.pixels
    assert plain_ground(pixels).tolist() == [255, 255, 255]
    assert plain_ground(255 - pixels).tolist() == [0, 0, 0]
    clutter = np.random.default_rng(0).integers(0, 256, pixels.shape, dtype=np.uint8)
    assert plain_ground(np.where(pixels == 255, clutter, pixels)) is None
    digits = (load_digits().images[:100] * 15).astype(np.uint8).repeat(8, 1).repeat(8, 2)
    assert plain_ground(digits[..., None].repeat(3, 3)) is None


def test_cutting_out_keeps_a_white_highlight():
    picture = np.full((1, 32, 32, 3), 255, np.uint8)
    picture[0, 8:24, 8:24] = (200, 0, 0)
    picture[0, 15:17, 15:17] = 255
    cut = cut_out(picture, np.array([255, 255, 255], np.int16))[0]
    assert cut[2, 2].tolist() == [0, 0, 0, 0]
    assert cut[12, 12].tolist() == [200, 0, 0, 255]
    assert cut[15, 15].tolist() == [255, 255, 255, 255]


@pytest.mark.parametrize("mirror", [True, False])
def test_scenes_are_left_out_where_orientation_matters(tiny_dataset, make_context, device, mirror):
    job = make_context(mirror=mirror, device=device)
    train_served_classifier(tiny_dataset.train, None, BRIEF, SMOKE.model, job)
    assert ServedClassifier.load(job.folder).composed_scenes == mirror


def test_an_export_that_differs_from_its_original_is_refused():
    class FrozenByTracing(torch.nn.Module):
        def forward(self, values):
            return values * len(values)

    with pytest.raises(NeverrealError, match="differs from its PyTorch original"):
        convert.convert("odd", FrozenByTracing(), {"values": torch.ones(3, 1)}, "result", 1e-4)
