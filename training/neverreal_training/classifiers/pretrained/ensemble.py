"""Probes of a backbone and the folds' small networks, weighted by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from neverreal_training.classifiers.calibration import Values, balanced_accuracy, stack, temperature
from neverreal_training.classifiers.familiarity import Familiarity, fit_familiarity
from neverreal_training.classifiers.folds import Folds, spread_evenly
from neverreal_training.classifiers.pretrained.backbone import Backbone, Resize
from neverreal_training.classifiers.pretrained.probes import Rows, logistic_probe, ridge_probes
from neverreal_training.classifiers.served_recipe import PretrainedRecipe
from neverreal_training.data.dataset import Images, Indices, Pixels
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.inference import resumably
from neverreal_training.engine.pixels import to_signed

FEATURES = "features.safetensors"
MEMBERS = (
    "a ridge probe of several depths",
    "a logistic probe of the last",
    "the small networks of the folds",
)
_LOGISTIC = 1


class Ensemble(nn.Module):
    """Pixels in; probabilities and the score behind `familiar` out, as it is exported."""

    centre: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(
        self,
        backbone: Backbone,
        linear: tuple[Values, Values, Values],
        small: Sequence[nn.Module],
        small_weight: float,
        small_side: int,
        familiarity: Familiarity,
    ) -> None:
        """`linear` is the features' centre, and the weights and bias of all probes together."""
        super().__init__()
        self.backbone, self.familiarity = backbone, familiarity
        for name, values in zip(("centre", "weights", "bias"), linear, strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.small, self.small_weight = nn.ModuleList(small), small_weight
        self.shrink, self.class_count = Resize(backbone.given, small_side), len(self.bias)

    def logits(self, features: Tensor, images: Tensor) -> Tensor:
        logits = (features - self.centre) @ self.weights + self.bias
        if self.small:
            images = self.shrink(images)
            votes = torch.stack([network(images) for network in self.small]).mean(0)
            logits = logits + self.small_weight * votes[:, : self.class_count]
        return logits

    def summary(self, features: Tensor) -> Tensor:
        """What `familiarity` measures."""
        return (features - self.centre)[:, : self.backbone.summary_width]

    def forward(self, pixels: Tensor) -> Tensor:
        images = to_signed(pixels)
        features = self.backbone(images)
        probabilities = self.logits(features, images).softmax(1)
        return torch.cat([probabilities, self.familiarity(self.summary(features))], 1)


@dataclass(frozen=True)
class Pretrained:
    module: Ensemble
    members: tuple[str, ...]  # those that cross-validation kept
    described: Indices  # the photographs that went through the backbone
    held_out: Values  # their calibrated logits
    cross_validated: float


def describe(
    backbone: Backbone,
    pixels: Pixels,
    labels: Indices,
    recipe: PretrainedRecipe,
    context: TrainContext,
) -> Tensor:
    """Features of as many photographs as the recipe allows, then of their mirror images."""
    views = pixels[_described(labels, recipe, context)]
    if context.mirror and 2 * len(views) <= recipe.passes_for(context.class_count):
        views = np.concatenate([views, views[:, :, ::-1]])
    backbone.to(context.device)

    def features(images: Tensor) -> Tensor:
        with mixed_precision(context.device):
            return backbone(images)

    return resumably(features, views, context.folder / FEATURES, context)


def fit_ensemble(
    backbone: Backbone,
    features: Tensor,
    photos: Images,
    folds: Folds,
    recipe: PretrainedRecipe,
    context: TrainContext,
) -> Pretrained:
    """`features` are what `describe` gave. The module is left on the CPU."""
    described = _described(photos.labels, recipe, context)
    labels, assigned = photos.labels[described], folds.assigned[described]
    count, views = len(described), len(features) // len(described)
    centre = features.mean(0)
    centred = features - centre
    rows = Rows(
        centred.numpy(),
        np.tile(labels, views),
        np.tile(assigned, views),
        count,
        context.class_count,
    )
    ridges = ridge_probes(rows, backbone.widths, recipe.ridge_penalties)
    probes = [
        min(ridges, key=lambda probe: stack([probe.held_out], labels)[1]),
        logistic_probe(rows, backbone.summary_width, recipe.logistic_c),
    ]
    members = np.stack([*(probe.held_out for probe in probes), folds.logits[described]])
    shares = _shares(members, labels)
    shares /= temperature(np.tensordot(shares, members, 1), labels)

    weights, bias = np.zeros((backbone.width, context.class_count)), np.zeros(context.class_count)
    for share, probe in zip(shares, probes, strict=False):
        weights[: len(probe.weights)] += share * probe.weights
        bias += share * probe.bias
    summary = centred[:count, : backbone.summary_width]
    module = Ensemble(
        backbone,
        (centre.numpy(), weights, bias),
        folds.networks if shares[-1] else (),
        float(shares[-1]),
        photos.pixels.shape[1],
        fit_familiarity(summary, assigned, recipe.familiar),
    )
    held_out = np.tensordot(shares, members, 1)
    kept = tuple(member for member, share in zip(MEMBERS, shares, strict=True) if share)
    score = balanced_accuracy(_nested(members, labels, assigned), labels)
    return Pretrained(module.cpu().eval(), kept, described, held_out, score)


def _shares(members: Values, labels: Indices) -> Values:
    """The logistic probe alone, unless the weighted members get more of the images right.

    Where it makes no mistakes, log loss favours whichever member best recognises the specimens.
    """
    shares, _ = stack(list(members), labels)
    alone = np.eye(len(members))[_LOGISTIC]
    together, apart = (
        balanced_accuracy(np.tensordot(each, members, 1), labels) for each in (shares, alone)
    )
    return shares if together > apart else alone


def _nested(members: Values, labels: Indices, folds: Indices) -> Values:
    """Each fold's logits, under the weights that the other folds give the members."""
    logits = np.zeros(members.shape[1:])
    for own in (folds == fold for fold in np.unique(folds)):
        logits[own] = np.tensordot(_shares(members[:, ~own], labels[~own]), members[:, own], 1)
    return logits


def _described(labels: Indices, recipe: PretrainedRecipe, context: TrainContext) -> Indices:
    return spread_evenly(labels, recipe.passes_for(context.class_count), context.seed)
