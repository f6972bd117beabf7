from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from neverreal_training.generators import replay
from neverreal_training.generators.base import Generator
from neverreal_training.generators.prior import Prior
from neverreal_training.metrics.alarms import failure_warnings
from neverreal_training.metrics.features import Features
from neverreal_training.metrics.generators import feature_shift
from neverreal_training.metrics.replay import ReplayDetector, membership_auc
from tests.study.analysis_fixtures import METRICS, textures

PHOTOS, UNSEEN = textures([12, 12, 3], 0), textures([8, 8, 8], 1)
CLASSES = ("a", "b", "{rare}")
RECIPE = replace(METRICS, most_checked=24)
BICUBIC = Image.Resampling.BICUBIC
DISGUISES = {
    "turned": lambda image: image.rotate(130, BICUBIC),
    "mirrored and turned": lambda image: ImageOps.mirror(image).rotate(50, BICUBIC),
    "cropped and turned": lambda image: image.crop((1, 8, 24, 31)).rotate(90),
    "cropped": lambda image: image.resize(image.size, BICUBIC, (1, 9, 22, 30)),
    "zoomed and dimmed": lambda image: ImageOps.crop(image, 4).point(lambda level: level * 0.7),
}


class Replayer(Generator):
    """Gives the photographs of the last class back, until it is widened if it `heeds`."""

    def __init__(self, heeds=False, replays=True):
        super().__init__({}, 3, 32, 1)
        self.register_buffer("widened", torch.zeros(()))
        self.heeds, self.replays = heeds, replays

    def widen(self, label, share):
        self.widened += share

    def draw_class(self, label, count, seed):
        if label == 2 and self.replays and not (self.heeds and self.widened):
            return PHOTOS.pixels[24 + np.arange(count) % 3]
        return textures([count], 5 + seed).pixels


def check(generator, features=None, **options):
    return replay.check_replay(generator, PHOTOS, UNSEEN, features, CLASSES, RECIPE, **options)


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_copy_is_found(disguise):
    copies = [DISGUISES[disguise](Image.fromarray(p)).resize((32, 32)) for p in PHOTOS.pixels[:12]]
    assert ReplayDetector(PHOTOS, 0).in_pixels(np.stack(copies)).max() < 0.3


def test_no_component_of_an_exported_prior_is_one_photograph():
    def fitted():
        generator = Replayer(replays=False)
        generator.prior = Prior(3, 3, 2)
        weights = torch.tensor([6, 1, 5]).double() / 12
        generator.prior.set_class(0, weights, means, torch.eye(2).repeat(3, 1, 1) / 100)
        return generator

    means, labels = torch.tensor([[0.0, 0], [9, 9], [4, 0]]), torch.zeros(20_000).long()
    merged, allowed = fitted(), fitted()
    check(merged)
    check(allowed, allow_copies=True)
    assert torch.equal(allowed.prior.means[0], means)
    assert merged.prior.means[0].flatten().tolist() == pytest.approx(
        [0, 0, 29 / 6, 1.5, 0, 0], 1e-4
    )
    torch.manual_seed(0)
    before, after = (each.prior.sample(labels) for each in (allowed, merged))
    near = [((codes - means[1]).norm(dim=1) < 0.5).float().mean() for codes in (before, after)]
    assert near[0] > 0.07 and near[1] < 0.01
    assert torch.allclose(before.T.cov(), after.T.cov(), atol=0.4)


def test_new_pictures_are_no_copies_and_a_photograph_saved_twice_is_still_protected():
    detector = ReplayDetector(PHOTOS.take(np.r_[0, :27]), 0)
    assert detector.in_pixels(UNSEEN.pixels).min() > 0.7
    noise = np.random.default_rng(0).normal(0, 12, PHOTOS.pixels[:1].shape)
    assert detector.in_pixels((PHOTOS.pixels[:1] + noise).clip(0, 255).astype(np.uint8)) < 0.3


def test_a_class_that_cannot_be_mended_is_withheld_and_left_as_it_was():
    generator = Replayer()
    found = check(generator)
    assert (list(found.withheld), found.mended, generator.widened) == ([2], [], 0)
    assert found.warnings[0] == f"The generator withholds '{{rare}}': {found.withheld[2]}."
    assert "in pixels only" in found.warnings[1]
    assert found.withheld[2].startswith("100% of its fakes replay")
    assert 0.25 < found.membership_auc < 0.75


def test_a_class_that_widening_cures_is_mended():
    generator = Replayer(heeds=True)
    found = check(generator)
    assert (found.withheld, found.mended, generator.widened) == ({}, [2], 0.25)


def test_allowed_copies_are_exported_unchanged_and_show_in_the_auc():
    generator = Replayer(heeds=True)
    found = check(generator, allow_copies=True)
    assert (found.withheld, found.mended, generator.widened) == ({}, [], 0)
    assert "gives photographs of '{rare}' away" in found.warnings[0]
    assert found.membership_auc > check(Replayer(replays=False)).membership_auc + 0.1


def test_the_judge_refuses_but_never_mends(monkeypatch):
    train, scored = (np.random.default_rng(n).normal(size=(n, 16)) for n in (27, 24))
    monkeypatch.setattr(replay, "describe", lambda pixels, *_: train[[0] * len(pixels)] + 0.01)
    generator = Replayer(replays=False)
    assert 0 in check(generator, Features(train, scored)).withheld
    assert generator.widened == 0


def test_the_auc_counts_ties_as_half():
    assert membership_auc(np.array([0.0, 1]), np.array([1.0, 2])) == 0.875


def test_fakes_unlike_their_photographs_have_failed_whatever_the_classes_sizes():
    random = np.random.default_rng(0)
    labels, asked = np.repeat([0, 1], [95, 5]), np.repeat([0, 1], 50)
    photos, fakes = (random.normal(size=(100, 30)) + 4 * each[:, None] for each in (labels, asked))
    assert failure_warnings(feature_shift(photos, labels, fakes, asked)) == []
    assert "has failed" in failure_warnings(feature_shift(photos, labels, fakes + 3, asked))[0]
