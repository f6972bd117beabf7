"""Training a classifier: the one loop behind every arm."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.classifiers.augment import augment
from neverreal_training.classifiers.networks import Classifier, SmallNetwork, build_network
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.loop import Phase, ramp_and_decay, reseed, run_phases
from neverreal_training.engine.optimiser import Optimiser, hidden_weights

# Takes a count; returns that many augmented images and their labels.
Sampler = Callable[[int], tuple[Tensor, Tensor]]


def augmented_sampler(images: Images, recipe: ClassifierRecipe, context: TrainContext) -> Sampler:
    pool = ClassBalancedPool(images, context.device)

    def draw(count: int) -> tuple[Tensor, Tensor]:
        batch, labels = pool.draw(count)
        return augment(batch, recipe.augmentation, context.mirror), labels

    return draw


def train_classifier(
    sets: Sequence[Images], recipe: ClassifierRecipe, context: TrainContext
) -> Classifier:
    """Each of `sets` fills an equal share of every batch."""
    samplers = [augmented_sampler(images, recipe, context) for images in sets]
    return fit(samplers, context.class_count, recipe, context)


def fit(
    samplers: Sequence[Sampler], outputs: int, recipe: ClassifierRecipe, context: TrainContext
) -> Classifier:
    reseed(context.device, context.seed)
    network = build_network(recipe, outputs)

    def loss() -> Tensor:
        with torch.autocast(context.device.type, enabled=False):
            batches = [draw(recipe.batch // len(samplers)) for draw in samplers]
        images, labels = (torch.cat(parts) for parts in zip(*batches, strict=True))
        logits = network(images).float()
        return F.cross_entropy(logits, labels, label_smoothing=recipe.label_smoothing)

    optimise(network, loss, recipe, context)
    return Classifier(network, context.class_count).eval()


def optimise(
    network: nn.Module,
    loss: Callable[[], Tensor],
    recipe: ClassifierRecipe,
    context: TrainContext,
    on_milestone: Callable[[int], None] = lambda step: None,
) -> None:
    """Minimise `loss`, which draws its own batch, for the recipe's steps."""
    network.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    hidden = hidden_weights(network.body if isinstance(network, SmallNetwork) else network)
    ours = recipe.network is None
    optimiser = Optimiser(
        network.parameters(), hidden, recipe.lr, recipe.betas, recipe.weight_decay, orthogonal=ours
    )

    def step(lr_scale: Tensor) -> Tensor:
        value = loss()
        optimiser.minimise(value, lr_scale)
        return value[None]

    steps = recipe.steps_for(context.class_count)
    # An arbitrary timm network may do things that a CUDA graph cannot hold.
    phase = Phase(
        "classify", steps, step, ("loss",), ramp_and_decay, on_milestone=on_milestone, capture=ours
    )
    run_phases([phase], nn.ModuleList([network, optimiser]), context)
