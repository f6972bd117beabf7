"""Cross-validating the small network on the training photographs, by group."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from neverreal_training.classifiers.calibration import Values
from neverreal_training.classifiers.networks import SmallNetwork
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.classifiers.scenes.train import fit_on_scenes, ground_for
from neverreal_training.classifiers.served_recipe import SceneRecipe, ValidationRecipe
from neverreal_training.data.dataset import Images, Indices
from neverreal_training.data.folds import deal_folds
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.inference import in_batches, part_of
from neverreal_training.engine.weights import load_weights, save_weights


def assign_folds(images: Images, count: int, seed: int) -> Indices:
    """Numbered from 0, with none empty. Only a group that holds all of a class is ever split."""
    folds = deal_folds(images.labels, images.groups, count, seed, fewest_groups=2)
    return np.unique(folds, return_inverse=True)[1]


def spread_evenly(labels: Indices, count: int, seed: int) -> Indices:
    """`count` images, but four of each class at least. A large class gives up images first."""
    order = np.random.default_rng(seed).permutation(len(labels))
    ranks = np.zeros(len(labels), np.int64)
    for label in np.unique(labels):
        own = order[labels[order] == label]
        ranks[own] = np.arange(len(own))
    return np.sort(np.argsort(ranks, kind="stable")[: max(count, (ranks < 4).sum())])


@dataclass(frozen=True)
class Folds:
    assigned: Indices  # each photograph's fold
    logits: Values  # of each photograph, from the network that did not see it
    networks: tuple[SmallNetwork, ...]

    @classmethod
    def load(cls, folder: Path) -> "Folds":
        parts = [load_weights(path) for path in sorted(folder.glob("fold-*.safetensors"))]
        count = sum(len(tensors["rows"]) for tensors, _ in parts)
        assigned = np.zeros(count, np.int64)
        logits = np.zeros((count, parts[0][0]["logits"].shape[1]), np.float32)
        networks = []
        for fold, (tensors, note) in enumerate(parts):
            rows = tensors.pop("rows").numpy()
            assigned[rows], logits[rows] = fold, tensors.pop("logits").numpy()
            with torch.device("meta"):
                network = SmallNetwork(note["layers"], note["outputs"])
            network.load_state_dict(tensors, assign=True)
            networks.append(network.eval().requires_grad_(False))
        return cls(assigned, logits, tuple(networks))


def train_folds(
    photos: Images,
    network: ClassifierRecipe,
    scenes: SceneRecipe,
    recipe: ValidationRecipe,
    context: TrainContext,
) -> Folds:
    """Each network learns as the served one does, for fewer steps."""
    brief = replace(network, steps=max(1, round(network.steps * recipe.steps_share)))
    assigned = assign_folds(photos, recipe.folds, context.seed)
    ground, count = ground_for(photos, context), int(assigned.max()) + 1
    for fold in range(count):
        path = context.folder / f"fold-{fold}.safetensors"
        own = part_of(context, fold / count, (fold + 1) / count)
        own = replace(own, seed=context.seed + fold, folder=path.with_suffix(""))
        if not path.exists():
            rows = np.flatnonzero(assigned == fold)
            rest = photos.take(np.flatnonzero(assigned != fold))
            trained = fit_on_scenes([rest], ground, brief, scenes, own)
            logits = in_batches(trained, photos.pixels[rows], own.device)
            held_out = {"rows": torch.from_numpy(rows), "logits": logits[:, : context.class_count]}
            note = {"layers": brief.layers, "outputs": logits.shape[1]}
            save_weights(path, trained.state_dict() | held_out, note)
        shutil.rmtree(own.folder, ignore_errors=True)
    return Folds.load(context.folder)
