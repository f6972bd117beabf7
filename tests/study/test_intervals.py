import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.intervals import WORLDS, World, simulate
from neverreal_training.data.units import classes_with_few_groups
from neverreal_training.metrics.intervals import (
    Interval,
    accuracy_interval,
    difference_interval,
    narrowest_margin,
    verdict,
)

IMAGES = np.arange(1500)
LABELS = IMAGES // 500


# The manual gives the last two worlds as the limits of the method.
@pytest.mark.parametrize("name", list(WORLDS)[:-2])
def test_intervals_cover_and_equal_arms_are_rarely_called_different(name):
    rates = simulate(WORLDS[name], studies=150)
    # 150 studies measure a 95% rate to about two points.
    assert rates.accuracy_covered >= 0.92
    assert rates.difference_covered >= 0.92
    assert rates.false_alarms <= 0.07


def test_a_real_gap_is_found():
    assert simulate(World(0.9, 0.08, 500, 1), studies=50).gap_found >= 0.9


@pytest.mark.parametrize("right", [0, 1200, 1497, 1500])
def test_one_classifier_on_separate_images_gets_the_exact_binomial_interval(right):
    correct = np.random.default_rng(0).permutation(1500) < right
    found = accuracy_interval(correct, LABELS, IMAGES)
    assert (found.low, found.high) == pytest.approx(
        binomtest(right, 1500).proportion_ci(), abs=2e-4
    )


def test_perfect_arms_match_only_when_there_are_enough_images():
    for step, expected in ((1, "matches"), (50, "inconclusive")):
        perfect = np.ones((3, 1500 // step), bool)
        found = difference_interval(perfect, perfect, LABELS[::step], IMAGES[::step])
        assert found.low < 0 < found.high
        assert verdict(found, 0.01, seeds=3) == expected


def test_errors_that_fill_a_group_widen_the_interval():
    groups = IMAGES // 50
    lumped = accuracy_interval(groups % 10 != 0, LABELS, groups)
    spread = accuracy_interval(IMAGES % 10 != 0, LABELS, groups)
    assert lumped.estimate == spread.estimate
    assert lumped.high - lumped.low > 3 * (spread.high - spread.low)


def test_a_class_with_few_groups_is_resampled_by_image_and_named():
    groups = IMAGES // 125
    correct = IMAGES % 7 != 0
    assert accuracy_interval(correct, LABELS, groups) == accuracy_interval(correct, LABELS, IMAGES)
    assert classes_with_few_groups(LABELS, groups) == [0, 1, 2]
    assert classes_with_few_groups(LABELS, IMAGES // 100) == []


def test_a_class_with_few_groups_leaves_the_others_grouped():
    labels = np.repeat([0, 1, 2], [500, 500, 8])
    groups = np.concatenate([IMAGES[:1000] // 100, 10 + np.arange(8) // 2])
    perfect = np.ones((3, len(labels)), bool)
    found = difference_interval(perfect, perfect, labels, groups)
    assert found.high == pytest.approx(narrowest_margin(labels, groups))
    assert found.high > 0.02
    assert accuracy_interval(perfect, labels, groups).low < 0.9


@pytest.mark.parametrize(
    ("lost", "expected"), [(4, "inconclusive"), (5, "inconclusive"), (8, "worse")]
)
def test_few_images_show_no_more_than_a_sign_test_would(lost, expected):
    images = np.arange(12)
    found = difference_interval(images >= lost, np.ones(12), images // 4, images)
    assert verdict(found, 0.01, seeds=3) == expected


def test_more_right_answers_never_lower_the_bound():
    images = np.arange(12)
    lows = [accuracy_interval(images < right, images // 4, images).low for right in range(13)]
    assert lows == sorted(lows)


def test_one_image_a_class_still_gives_an_interval():
    found = accuracy_interval([True, False], np.arange(2), np.arange(2))
    assert 0 <= found.low < 0.5 < found.high <= 1


def test_repeating_a_size_does_not_narrow_the_mean_over_sizes():
    arm, baseline = np.random.default_rng(0).random((2, 3, 1500)) < 0.8
    repeated = difference_interval([arm] * 4, [baseline] * 4, LABELS, IMAGES)
    assert repeated == pytest.approx(difference_interval(arm, baseline, LABELS, IMAGES))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.01, 0.01, "matches"),
        (0.002, 0.008, "matches"),
        (0.002, 0.03, "better"),
        (-0.03, -0.002, "worse"),
        (-0.03, 0.002, "inconclusive"),
    ],
)
def test_verdict(low, high, expected):
    assert verdict(Interval((low + high) / 2, low, high), 0.01, seeds=3) == expected
