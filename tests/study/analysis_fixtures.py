"""Made-up data sets and runs, for testing the analysis without training anything."""

from collections import namedtuple

import numpy as np
import torch
from PIL import Image

from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.metrics.data_checks import check_data
from neverreal_training.metrics.generators import score_generator
from neverreal_training.recipes import RECIPES
from neverreal_training.study.assemble import assemble
from neverreal_training.study.cells import Scorer
from neverreal_training.study.results import Answers, Setup
from neverreal_training.study.trials import Trials

Made = namedtuple("Made", "results records scorer")
CPU = torch.device("cpu")
METRICS = RECIPES["smoke"].metrics


def textures(counts, seed, side=32, per_group=1):
    """Smooth random pictures, unrelated to each other; `counts` has one entry per class."""
    labels = np.repeat(np.arange(len(counts)), counts)
    coarse = np.random.default_rng(seed).integers(0, 256, (len(labels), 5, 5, 3), np.uint8)
    pictures = [Image.fromarray(c).resize((side, side), Image.Resampling.BICUBIC) for c in coarse]
    return Images(np.stack(pictures), labels, seed * 10**6 + np.arange(len(labels)) // per_group)


def dataset_of(train, test, classes=None):
    names = classes or tuple(f"class {label}" for label in np.unique(train.labels))
    return Dataset("textures", names, train, test, test, "f" * 64, credit="Drawn by a test")


def made_up_study(dataset, errors, fakes, seeds=(0, 1, 2), protocol="matched", **setup):
    """`errors[size]` is how many images the real, synthetic and mixed arms get wrong."""
    runs = []
    for size, wrong in errors.items():
        for arm, count in zip(("real", "synthetic", "mixed"), wrong, strict=True):
            answers = dataset.test.labels.copy()
            missed = np.random.default_rng(0).permutation(len(answers))[:count]
            answers[missed] = (answers[missed] + 1) % len(dataset.classes)
            counts = {"photographs": size, "fakes": size, "accuracy_on_fakes": 0.75}
            runs += [
                Answers(size=size, arm=arm, seed=seed, predictions=answers.tolist(), **counts)
                for seed in seeds
            ]
    own = {
        "walk": lambda label, frames, seed: fakes.pixels[:frames],
        "log": [{"step": step, "phase": "warm", "pixel_loss": 1 / step} for step in range(1, 900)],
    }
    seen = np.arange(len(dataset.train))
    if protocol == "audit":
        seen, own = None, {}
    record = score_generator(
        dataset,
        "test",
        seen,
        fakes,
        None,
        None,
        METRICS,
        CPU,
        per_class=max(errors),
        seed=seeds[0],
        **own,
    )
    recipe = {"name": "made-up", "method": "Nothing was trained."}
    described = Setup(recipe=recipe, protocol=protocol, seeds=list(seeds), **setup)
    scorer = Scorer.of(Trials.of(dataset, "test", seeds[0], len(seeds)), runs, described.margin)
    results = assemble(described, scorer, [record.scores], check_data(dataset, "test", CPU))
    return Made(results, [record], scorer)
