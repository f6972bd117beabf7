from dataclasses import replace

import pytest
import torch

from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.hub import RESNET, weights_file
from neverreal_training.recipes import RECIPES

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=on_gpu)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def make_context(tmp_path):
    def make(name="job", seed=0, device="cpu", mirror=True, class_count=3, **others):
        return TrainContext(
            class_count, seed, mirror, torch.device(device), tmp_path / name, **others
        )

    return make


@pytest.fixture
def guided():
    """The briefest recipe of the guided family."""
    if weights_file(RESNET) is None:
        pytest.skip("the pretrained network cannot be downloaded")
    smoke = RECIPES["smoke"].with_family("guided").generator
    return replace(smoke, warm_steps=4, adversarial_steps=2, guide=replace(smoke.guide, steps=2))
