"""Learning from fakes first and photographs after, keeping as many fakes as they deserve."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.augment import augment
from neverreal_training.classifiers.networks import Classifier, build_network
from neverreal_training.classifiers.recipe import ClassifierRecipe, MixingRecipe
from neverreal_training.classifiers.train import optimise
from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.loop import reseed


def train_fakes_first(
    photographs: Images,
    fakes: Images,
    faked: Sequence[int],
    recipe: ClassifierRecipe,
    mixing: MixingRecipe,
    context: TrainContext,
) -> tuple[Classifier, float]:
    """Also returns the share of fakes that it chose. `faked` are the classes that have any."""
    reseed(context.device, context.seed)
    network = build_network(recipe, context.class_count)
    classifier = Classifier(network, context.class_count)
    share = torch.ones((), device=context.device)
    network.register_buffer("fake_share", share)  # so that checkpoints hold it
    pools = [ClassBalancedPool(images, context.device) for images in (fakes, photographs)]

    def loss() -> Tensor:
        with torch.autocast(context.device.type, enabled=False):
            (fake, fake_labels), (real, real_labels) = (pool.draw(recipe.batch) for pool in pools)
            is_fake = torch.rand(recipe.batch, device=context.device) < share
            images = torch.where(is_fake[:, None, None, None], fake, real)
            images = augment(images, recipe.augmentation, context.mirror)
        labels = torch.where(is_fake, fake_labels, real_labels)
        return F.cross_entropy(
            network(images).float(), labels, label_smoothing=recipe.label_smoothing
        )

    def choose_share(step: int) -> None:
        if step < recipe.steps_for(context.class_count):
            skill = _skill(classifier.eval(), photographs, faked, mixing.most_judged)
            share.fill_(mixing.most_fakes * skill**mixing.strictness)
            classifier.train()

    optimise(network, loss, recipe, context, choose_share)
    del network.fake_share
    return classifier.eval(), share.item()


def _skill(classifier: Classifier, photographs: Images, classes: Sequence[int], most: int) -> float:
    """The mean recall of `classes`, from 0 at chance to 1."""
    each, chance = -(-most // len(classes)), 1 / classifier.class_count
    recalls = []
    for label in classes:
        rows = np.flatnonzero(photographs.labels == label)
        pixels = photographs.pixels[rows[:: -(-len(rows) // each)]]
        recalls.append(np.mean(classifier.probabilities(pixels).argmax(1) == label))
    return max(0.0, (float(np.mean(recalls)) - chance) / (1 - chance))
