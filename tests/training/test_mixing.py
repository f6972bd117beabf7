from dataclasses import replace

import pytest
import torch

from neverreal_training.classifiers.mixing import train_fakes_first
from neverreal_training.classifiers.recipe import MixingRecipe
from neverreal_training.classifiers.served import ServedClassifier, train_served_classifier
from neverreal_training.engine import loop
from neverreal_training.recipes import RECIPES

RECIPE = replace(RECIPES["smoke"].classifier, steps=120)


def train(dataset, fakes, context, recipe=RECIPE):
    model, share = train_fakes_first(
        dataset.train, fakes, [0, 1, 2], recipe, MixingRecipe(), context
    )
    return model.probabilities(dataset.test.pixels), share


def test_good_fakes_stay_and_misleading_ones_are_dropped(tiny_dataset, make_context, device):
    good = tiny_dataset.val
    misleading = replace(good, labels=(good.labels + 1) % 3)
    _, share = train(tiny_dataset, good, make_context("good", device=device))
    assert share > 0.2
    answers, share = train(tiny_dataset, misleading, make_context("bad", device=device))
    assert share == 0
    assert (answers.argmax(1) == tiny_dataset.test.labels).mean() >= 0.9


def test_the_served_classifier_drops_misleading_fakes_too(tiny_dataset, make_context):
    context, test = make_context(mirror=False), tiny_dataset.test
    misleading = replace(tiny_dataset.train, labels=(tiny_dataset.train.labels + 1) % 3)
    model = RECIPES["smoke"].model
    train_served_classifier(
        tiny_dataset.train, misleading, RECIPE, model, context, mixing=MixingRecipe()
    )
    answers = ServedClassifier.load(context.folder).module(torch.tensor(test.pixels))[:, :3]
    assert (answers.argmax(1).numpy() == test.labels).mean() >= 0.9


def test_the_chosen_share_outlasts_an_interruption(tiny_dataset, make_context, monkeypatch):
    def kill(fraction):
        if fraction > 0.7:
            raise InterruptedError

    given = tiny_dataset, tiny_dataset.val
    brief = replace(RECIPE, steps=8)
    whole, share = train(*given, make_context("whole"), brief)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(InterruptedError):
        train(*given, make_context(progress=kill), brief)
    resumed, resumed_share = train(*given, make_context(), brief)
    assert (resumed == whole).all()
    assert resumed_share == share < 1
