"""Training a classifier: the one loop behind every arm."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.batches import ClassBalancedPool
from neverreal_training.classify.augment import augment
from neverreal_training.data.dataset import Images
from neverreal_training.job import Job
from neverreal_training.loop import Phase, ramp_and_decay, reseed, run_phases
from neverreal_training.models.classifier import Classifier, SmallNetwork, TimmNetwork
from neverreal_training.models.layers import hidden_weights
from neverreal_training.optimiser import Optimiser
from neverreal_training.recipes import ClassifierRecipe

LABEL_SMOOTHING = 0.05
WEIGHT_DECAY = 0.05
# Adam's rates for timm's networks: fine-tuning must not wipe out what the weights know.
TIMM_RATE = 1e-3
PRETRAINED_RATE = 2e-4

# Takes a count; returns that many augmented images and their labels.
Source = Callable[[int], tuple[Tensor, Tensor]]


def augmented_source(images: Images, job: Job) -> Source:
    pool = ClassBalancedPool(images, job.device)

    def draw(count: int) -> tuple[Tensor, Tensor]:
        batch, labels = pool.draw(count)
        return augment(batch, job.mirror), labels

    return draw


def train_classifier(
    sources: Sequence[Images],
    recipe: ClassifierRecipe,
    job: Job,
    network: str | None = None,
    pretrained: bool = False,
) -> Classifier:
    """Each of `sources` fills an equal share of every batch. `network` names a timm model."""
    size = sources[0].pixels.shape[1]
    draws = [augmented_source(images, job) for images in sources]
    return fit(draws, size, job.class_count, recipe, job, network, pretrained)


def fit(
    sources: Sequence[Source],
    size: int,
    outputs: int,
    recipe: ClassifierRecipe,
    job: Job,
    network: str | None = None,
    pretrained: bool = False,
) -> Classifier:
    reseed(job.device, job.seed)
    model: nn.Module
    if network is None:
        model = SmallNetwork(recipe.layers, outputs)
        hidden, rate = hidden_weights(model.body), recipe.rate
    else:
        model = TimmNetwork(network, pretrained, outputs, size)
        hidden, rate = [], PRETRAINED_RATE if pretrained else TIMM_RATE
    model.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(model.parameters(), hidden, rate, (0.9, 0.99), WEIGHT_DECAY)

    def step(pace: Tensor) -> Tensor:
        with torch.autocast(job.device.type, enabled=False):
            batches = [draw(recipe.batch // len(sources)) for draw in sources]
        images, labels = (torch.cat(parts) for parts in zip(*batches, strict=True))
        loss = F.cross_entropy(model(images).float(), labels, label_smoothing=LABEL_SMOOTHING)
        optimiser.minimise(loss, pace)
        return loss[None]

    steps = recipe.steps_for(job.class_count)
    # An arbitrary timm network may do things that a CUDA graph cannot hold.
    phase = Phase("classify", steps, step, ("loss",), ramp_and_decay, capture=network is None)
    run_phases([phase], nn.ModuleList([model, optimiser]), job)
    return Classifier(model, job.class_count).eval()
