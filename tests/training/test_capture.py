"""A CUDA graph cannot hold a step that reads a value back or builds a tensor from host data.

These tests find such calls without a GPU.
"""

from dataclasses import replace

import pytest
from torch.utils._python_dispatch import TorchDispatchMode

from neverreal_training.classifiers.served import train_served_classifier
from neverreal_training.engine import loop
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.generators.trained import train_generator
from neverreal_training.recipes import RECIPES

HOST_BOUND = (
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "unique",
    "lift_fresh",
    "linalg_cholesky",
)
SMOKE = RECIPES["smoke"]


@pytest.fixture
def calls(monkeypatch):
    names = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            names.add(func.__name__)
            return func(*args, **(kwargs or {}))

    def prepare(step, state, lr_scale, capture):
        def run():
            with Recorder(), mixed_precision(lr_scale.device):
                return step(lr_scale).detach()

        return run

    monkeypatch.setattr(loop, "prepare", prepare)
    return names


def host_bound(names):
    assert "convolution_backward.default" in names
    return [name for name in names if name.startswith(HOST_BOUND)]


@pytest.mark.parametrize("name", ["fast", "reference"])
def test_generator_steps_stay_on_the_device(calls, tiny_dataset, make_context, name):
    recipe = RECIPES[name].generator
    tiny = replace(
        recipe,
        generator_widths=(8,),
        critic_widths=(4,),
        batch=4,
        warm_steps=min(1, recipe.warm_steps),
        adversarial_steps=1,
    )
    train_generator(tiny_dataset.train, tiny, make_context())
    assert host_bound(calls) == []


def test_guided_steps_stay_on_the_device(calls, tiny_dataset, make_context, guided):
    train_generator(tiny_dataset.train, guided, make_context())
    assert host_bound(calls) == []


def test_classifier_steps_stay_on_the_device(calls, tiny_dataset, make_context):
    train_served_classifier(
        tiny_dataset.train, None, replace(SMOKE.served, steps=1), SMOKE.model, make_context()
    )
    assert host_bound(calls) == []
