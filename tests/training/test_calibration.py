"""Folds, temperatures, ensemble weights and distances, on numbers whose truth is known."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from neverreal_training.classifiers.calibration import calibration_error, stack, temperature
from neverreal_training.classifiers.familiarity import FAMILIAR_BELOW, fit_familiarity
from neverreal_training.classifiers.folds import assign_folds, spread_evenly
from neverreal_training.classifiers.pretrained.ensemble import _shares
from neverreal_training.classifiers.pretrained.probes import Rows, logistic_probe, ridge_probes
from neverreal_training.classifiers.served_recipe import FamiliarRecipe
from neverreal_training.data.dataset import Images
from neverreal_training.export.int8 import expected_loss


def labelled(labels, groups):
    return Images(np.zeros((len(labels), 1, 1, 3), np.uint8), np.array(labels), np.array(groups))


def true_logits(count=4000):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (count, 4))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(1)


@pytest.mark.parametrize("seed", range(5))
def test_a_group_stays_in_one_fold_even_across_classes(seed):
    random = np.random.default_rng(seed)
    images = labelled(random.integers(0, 3, 200), random.integers(0, 12, 200))
    folds = assign_folds(images, 4, seed)
    assert all(len(set(folds[images.groups == group])) == 1 for group in range(12))
    assert all(set(images.labels[folds == fold]) == {0, 1, 2} for fold in range(4))


def test_few_groups_make_few_folds_and_a_lone_group_is_split():
    assert set(assign_folds(labelled([0, 1] * 6, [0] * 6 + [1] * 6), 4, 0)) == {0, 1}
    folds = assign_folds(labelled([0] * 8 + [1] * 8, [0] * 8 + list(range(1, 9))), 4, 0)
    assert np.bincount(folds[:8]).tolist() == np.bincount(folds[8:]).tolist() == [2] * 4


def test_a_cap_on_images_spares_the_rare_class():
    labels = np.repeat([0, 1, 2], [500, 10, 100])
    assert np.bincount(labels[spread_evenly(labels, 110, 0)]).tolist() == [50, 10, 50]


def test_a_temperature_undoes_overconfidence():
    logits, labels = true_logits()
    found = temperature(3 * logits, labels)
    assert found == pytest.approx(3, rel=0.1)
    assert calibration_error(softmax(3 * logits, 1), labels) > 0.15
    assert calibration_error(softmax(3 * logits / found, 1), labels) < 0.03


def test_a_few_right_answers_do_not_make_it_certain():
    labels = np.arange(12) % 3
    logits = np.eye(3)[labels]
    assert 0.9 < softmax(logits / temperature(logits, labels), 1).max() < 0.97


def test_a_member_that_knows_nothing_gets_no_weight():
    logits, labels = true_logits()
    noise = np.random.default_rng(1).normal(0, 2, logits.shape)
    assert stack([noise, logits, -logits], labels)[0] @ [[1, 0], [0, 1], [0, -1]] == pytest.approx(
        [0, 1], abs=0.06
    )


@pytest.mark.parametrize("class_count", [2, 3])
def test_probes_are_scored_only_on_groups_that_they_never_saw(class_count):
    """Each specimen is unmistakable, but its class is a coin toss."""
    random = np.random.default_rng(0)
    groups = np.arange(60).repeat(3)
    labels = groups % class_count
    features = random.normal(size=(60, 200))[groups] + random.normal(0, 0.1, (180, 200))
    folds = assign_folds(labelled(labels, groups), 4, 0)
    rows = Rows(features - features.mean(0), labels, folds, 180, class_count)
    for probe in (*ridge_probes(rows, [200], [0.1]), logistic_probe(rows, 200, 0.1)):
        assert ((rows.features @ probe.weights + probe.bias).argmax(1) == labels).all()
        assert (probe.held_out.argmax(1) == labels).mean() < 0.7


def test_new_images_of_the_same_kind_are_familiar_and_others_are_not():
    torch.manual_seed(0)
    own, other = torch.randn(2, 5, 300)

    def sample(directions, count):
        return torch.randn(count, 5) @ directions + 0.3 * torch.randn(count, 300)

    familiarity = fit_familiarity(sample(own, 100), np.arange(100) % 4, FamiliarRecipe(8))
    assert (familiarity(sample(own, 500)) < FAMILIAR_BELOW).float().mean() > 0.95
    assert (familiarity(sample(other, 500)) < FAMILIAR_BELOW).float().mean() < 0.02


def test_identical_features_still_give_a_score():
    familiarity = fit_familiarity(torch.ones(4, 10), np.arange(4), FamiliarRecipe(8))
    assert familiarity(torch.ones(1, 10)) < FAMILIAR_BELOW < familiarity(torch.zeros(1, 10))


def test_the_expected_cost_of_rounding_is_what_it_costs():
    logits, labels = true_logits(20000)
    noise = np.random.default_rng(1).normal(0, 1, (24, 4))
    noisy = np.mean([((logits + each).argmax(1) == labels).mean() for each in noise])
    cost = (logits.argmax(1) == labels).mean() - noisy
    assert expected_loss(logits, noise) == pytest.approx(cost, abs=0.01)
    assert cost > 0.03


def test_the_logistic_probe_stands_alone_unless_the_others_mend_its_mistakes():
    labels = np.arange(60) % 3
    sure = 5 * np.eye(3)[labels]
    unsure = np.eye(3)[labels] + np.random.default_rng(0).uniform(0, 0.9, (60, 3))
    assert _shares(np.stack([sure, unsure, sure]), labels).tolist() == [0, 1, 0]
    unsure[:6] = unsure[:6, ::-1]
    assert _shares(np.stack([sure, unsure, 0 * sure]), labels)[0] > 0
