"""Trying a classifier's network once, before hours of other work come to depend on it."""

import time

import torch

from neverreal.errors import NeverrealError
from neverreal_training.classifiers.networks import build_network
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.engine.devices import mixed_precision


def step_seconds(recipe: ClassifierRecipe, size: int, device: torch.device) -> float:
    """What one training step takes on images of this side."""
    network = build_network(recipe, outputs=2)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    images = torch.zeros(recipe.batch, size, size, 3, device=device).permute(0, 3, 1, 2)
    try:
        for _ in range(2):  # the first also sets the libraries up
            started = time.monotonic()
            with mixed_precision(device):
                loss = network(images).float().sum()
            loss.backward()
            loss.item()
    except Exception as error:  # timm's models assert, and raise whatever they like
        cause = str(error).strip().partition("\n")[0]
        raise NeverrealError(
            f"The network {recipe.network} cannot train on {size}-pixel images ({cause}): give a "
            "larger --size, or another --network."
        ) from error
    return time.monotonic() - started
