import numpy as np
import pytest

from benchmarks.copies import COPIES, changed
from neverreal_training.data.dataset import Images
from neverreal_training.metrics.copies import CopyDetector, check_copies, choose_yardstick
from neverreal_training.metrics.data_checks import check_data
from neverreal_training.metrics.nearest import PhotographIndex
from tests.study.analysis_fixtures import CPU, dataset_of, textures


@pytest.mark.parametrize("name", [name for name in COPIES if not name.endswith(("15°", "ed 15%"))])
def test_planted_copies_are_caught_and_traced_to_their_originals(tiny_dataset, name):
    planted = changed(tiny_dataset.train.take(np.arange(0, 48, 3)), COPIES[name])
    check = CopyDetector(tiny_dataset.train, tiny_dataset.test, "test", CPU).check(planted)
    assert check.copy_rate >= 0.8
    # The drawn discs are each other's shifted copies, so tracing needs distinct pictures.
    distinct = textures([12], 1, side=64)
    traced = PhotographIndex(distinct.pixels, CPU).nearest(changed(distinct, COPIES[name]).pixels)
    assert traced.photographs.tolist() == list(range(12))


@pytest.mark.parametrize("side", [32, 64, 128])
def test_a_mirrored_dimmed_copy_is_at_no_distance(side):
    pixels = textures([6], 1, side).pixels
    matches = PhotographIndex(pixels, CPU).nearest(pixels[:, :, ::-1] // 2)
    assert matches.photographs.tolist() == list(range(6))
    assert matches.mirrored.all()
    assert matches.distances.max() < 0.01


@pytest.mark.parametrize("size", [5, 200])
def test_new_photographs_score_a_quarter(size):
    dataset = dataset_of(textures([size, size], 1), textures([250, 100], 2))
    check = check_copies(dataset, "test", np.arange(2 * size), textures([150, 150], 3), CPU)
    assert check.copy_rate == pytest.approx(0.25, abs=0.1)
    assert check.twin_rate < 0.07


def test_test_images_that_duplicate_training_ones_do_not_hide_a_replay():
    train = textures([20, 20], 1)
    assert check_copies(dataset_of(train, train), "test", np.arange(40), train, CPU).copy_rate == 1


def test_blank_images_have_finite_distances():
    blank = np.zeros((2, 32, 32, 3), np.uint8)
    assert np.isfinite(PhotographIndex(blank, CPU).nearest(blank + 255).distances).all()


def test_the_yardstick_comes_from_the_source_of_the_training_photographs():
    train, others = textures([40, 40], 1, per_group=10), textures([10, 10], 2, per_group=2)
    same = Images(others.pixels, others.labels, train.groups[::4])
    some, every = np.arange(0, 80, 2), np.arange(80)
    assert choose_yardstick(dataset_of(train, same), "test", some)[0] == "test"
    assert choose_yardstick(dataset_of(train, same), "val", some)[0] == "val"
    assert choose_yardstick(dataset_of(textures([40, 40], 1), others), "test", some)[0] == "test"
    name, unseen = choose_yardstick(dataset_of(train, others), "test", some)
    assert name == "unseen"
    assert np.array_equal(unseen.pixels, train.pixels[1::2])
    check = check_copies(dataset_of(train, others), "test", every, train, CPU)
    assert (check.yardstick, check.yardstick_images, check.copy_rate) == ("leave-one-out", 80, 1)


def test_data_warnings_are_raised_by_leaks_and_only_by_them():
    train = textures([20, 20], 1, per_group=4)
    assert check_data(dataset_of(train, textures([20, 20], 2)), "test", CPU).warnings == []
    leaky = check_data(dataset_of(train, changed(train, COPIES["Dimmed 15%"])), "test", CPU)
    assert (leaky.shared_groups, leaky.near_twins, leaky.nearest_pixel_accuracy) == (1, 1, 1)
    for phrase, warning in zip(("shared", "near-twins", "trivial"), leaky.warnings, strict=True):
        assert phrase in warning
