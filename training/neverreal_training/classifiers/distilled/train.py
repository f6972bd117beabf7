"""Teaching the small network the teacher's answers, its summary and its feature map."""

import shutil
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.classifiers.calibration import temperature
from neverreal_training.classifiers.distilled.bank import LESSONS, Bank, fill_bank
from neverreal_training.classifiers.distilled.views import blended, random_crop
from neverreal_training.classifiers.folds import Folds
from neverreal_training.classifiers.networks import SmallNetwork
from neverreal_training.classifiers.pretrained.backbone import Backbone
from neverreal_training.classifiers.pretrained.ensemble import FEATURES
from neverreal_training.classifiers.randomness import BatchRandom, saturated
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.classifiers.served import (
    Provenance,
    ServedClassifier,
    SmallClassifier,
    familiarity_of,
)
from neverreal_training.classifiers.served_recipe import DistilledRecipe, ModelRecipe
from neverreal_training.classifiers.train import augmented_sampler, optimise
from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.inference import in_batches, part_of
from neverreal_training.engine.loop import reseed
from neverreal_training.engine.pixels import to_signed
from neverreal_training.engine.weights import load_weights, save_weights

_FIRST_ROUND = "first-round.safetensors"


class _Student(SmallNetwork):
    """With two more outputs, which are thrown away afterwards."""

    def __init__(self, recipe: ClassifierRecipe, class_count: int, channels: int) -> None:
        super().__init__(recipe.layers, class_count)
        width = recipe.layers[-1][0]
        self.to_map, self.to_summary = nn.Conv2d(width, channels, 1), nn.Linear(width, channels)


def train_distilled(
    photos: Images,
    fakes: Images | None,
    folds: Folds,
    network: ClassifierRecipe,
    model: ModelRecipe,
    context: TrainContext,
) -> None:
    """In two rounds. The first leaves one fold out, and that fold sets the temperature."""
    recipe = model.distilled
    backbone = Backbone(recipe.teacher, photos.pixels.shape[1])
    bank = fill_bank(backbone, photos, fakes, folds, recipe, part_of(context, 0, 0.3))
    reseed(context.device, context.seed)
    student = _Student(network, context.class_count, recipe.channels)
    steps = max(1, round(network.steps * recipe.steps_share / 2))
    each_round = replace(network, steps=steps, lr=recipe.lr)

    saved = context.folder / _FIRST_ROUND
    first = replace(part_of(context, 0.3, 0.65), folder=saved.with_suffix(""))
    if not saved.exists():
        held_out = photos.take(np.flatnonzero(folds.assigned == 0))
        rest = photos.take(np.flatnonzero(folds.assigned != 0))
        _teach(student, rest, bank, bank.images.groups != 0, each_round, recipe, first)
        logits = in_batches(student.eval(), held_out.pixels, context.device).numpy()
        note = {"temperature": temperature(logits, held_out.labels)}
        save_weights(saved, student.state_dict(), note)
    shutil.rmtree(first.folder, ignore_errors=True)
    tensors, note = load_weights(saved)
    student.load_state_dict(tensors)
    second = replace(part_of(context, 0.65, 1), seed=context.seed + 1)
    _teach(student, photos, bank, np.ones(len(bank.images), bool), each_round, recipe, second)

    del student.to_map, student.to_summary
    validation = model.validation
    familiarity = familiarity_of(student.eval(), photos, validation.familiar, validation, context)
    module = SmallClassifier(student, context.class_count, familiarity, note["temperature"])
    teacher = (backbone.network.name, backbone.network.licence)
    provenance = Provenance(network.layers, len(photos), len(fakes or ()), teacher=teacher)
    ServedClassifier(module, provenance).save(context.folder)
    for name in (_FIRST_ROUND, FEATURES, LESSONS):
        (context.folder / name).unlink()


def _teach(
    student: _Student,
    photos: Images,
    bank: Bank,
    allowed: np.ndarray,
    network: ClassifierRecipe,
    recipe: DistilledRecipe,
    context: TrainContext,
) -> None:
    device, most = context.device, network.augmentation
    rows = np.flatnonzero(allowed)
    pool = ClassBalancedPool(bank.images.take(rows), device)
    answers = (bank.logits / recipe.softening).softmax(1)
    targets = [target[rows] for target in (answers, bank.summaries, bank.maps)]
    photographs = augmented_sampler(photos, network, context)
    plain = max(1, round(network.batch * recipe.photograph_share))
    count = network.batch - plain

    def lesson() -> list[Tensor]:
        picks = pool.pick(count)[:, 0]
        crop = random_crop(count, recipe.least_crop, most, context.mirror, device)
        rng = BatchRandom(device, count, 1)
        images = crop(to_signed(pool.pixels[picks])) + 1
        images = saturated(images, rng.factor(1 / most.saturation, most.saturation))
        images = (images * rng.factor(1 / most.light, most.light) - 1).clamp(-1, 1)
        answers, summaries, maps = (target[picks] for target in targets)
        shares = torch.rand(count, device=device).square() * recipe.most_blend
        return [blended(each, shares) for each in (images, answers, summaries, crop(maps))]

    def loss() -> Tensor:
        with torch.autocast(device.type, enabled=False):
            (images, answers, summaries, maps), (unchanged, labels) = lesson(), photographs(plain)
        images = torch.cat([images, unchanged]).contiguous(memory_format=torch.channels_last)
        features = student.body(images)
        logits, taught = student.logits(features).float(), features[:count]
        own_maps = student.to_map(taught).float()
        own_summaries = student.to_summary(taught.mean((2, 3))).float()
        smoothing = network.label_smoothing
        return (
            F.cross_entropy(logits[:count], answers) * (count / network.batch)
            + F.cross_entropy(logits[count:], labels, label_smoothing=smoothing)
            * (plain / network.batch)
            + recipe.map_weight
            * F.mse_loss(own_maps, F.adaptive_avg_pool2d(maps, own_maps.shape[-1]))
            + recipe.summary_weight * F.mse_loss(own_summaries, summaries)
        )

    optimise(student.train(), loss, network, context)
