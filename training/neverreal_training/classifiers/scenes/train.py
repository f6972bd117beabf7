"""Training the small network on composed scenes, where the images allow it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from neverreal_training.classifiers.networks import SmallNetwork
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.classifiers.scenes.compose import LAYERS, compose, empty_scenes
from neverreal_training.classifiers.scenes.cutouts import cut_out, plain_ground
from neverreal_training.classifiers.served_recipe import SceneRecipe
from neverreal_training.classifiers.train import Sampler, augmented_sampler, fit
from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext


def ground_for(images: Images, context: TrainContext) -> np.ndarray | None:
    """The colour of their plain ground, if scenes can be composed of these images."""
    # Scenes turn objects freely, which is wrong where even a mirror changes the class.
    return plain_ground(images.pixels) if context.mirror else None


def fit_on_scenes(
    sets: Sequence[Images],
    ground: np.ndarray | None,
    recipe: ClassifierRecipe,
    scenes: SceneRecipe,
    context: TrainContext,
) -> SmallNetwork:
    """With no ground, on the images themselves. Scenes add an output for "none of the classes"."""
    samplers = [
        augmented_sampler(images, recipe, context)
        if ground is None
        else _scene_sampler(images, ground, recipe, scenes, context)
        for images in sets
    ]
    network = fit(samplers, context.class_count + (ground is not None), recipe, context).network
    assert isinstance(network, SmallNetwork)
    return network


def _scene_sampler(
    images: Images,
    ground: np.ndarray,
    recipe: ClassifierRecipe,
    shares: SceneRecipe,
    context: TrainContext,
) -> Sampler:
    device = context.device
    cutouts = ClassBalancedPool(replace(images, pixels=cut_out(images.pixels, ground)), device)
    plain = augmented_sampler(images, recipe, context)

    def draw(count: int) -> tuple[Tensor, Tensor]:
        unchanged, labels = plain(round(count * shares.plain_share))
        empty = empty_scenes(round(count * shares.empty_share), unchanged.shape[2], device)
        nothing = torch.full((len(empty),), context.class_count, device=device)
        picks = cutouts.pick(count - len(unchanged) - len(empty), LAYERS)
        scenes = compose(cutouts.pixels[picks], context.mirror)
        return (
            torch.cat([scenes, unchanged, empty]),
            torch.cat([cutouts.labels[picks[:, 0]], labels, nothing]),
        )

    return draw
