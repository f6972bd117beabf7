"""From a study's options to what its jobs read, with warnings of what the data cannot support."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.data.load import read_synthetic
from neverreal_training.data.progress import reading_bar
from neverreal_training.data.sizes import (
    class_counts,
    default_sizes,
    outnumbered_warnings,
)
from neverreal_training.generators.choice import filmed
from neverreal_training.metrics.intervals import narrowest_margin
from neverreal_training.recipes import RECIPES
from neverreal_training.study.inputs import Inputs
from neverreal_training.study.results import Protocol
from neverreal_training.study.trials import Trials, default_folds
from neverreal_training.workflows.model import detail_for
from neverreal_training.workflows.options import StudyOptions
from neverreal_training.workflows.session import Session


def read_inputs(
    session: Session, study: StudyOptions, protocol: Protocol
) -> tuple[Inputs, Trials, list[int]]:
    """The last are the sizes."""
    dataset = session.load(detail_for(study) if study.model and protocol != "audit" else None)
    settings = session.settings(dataset, protocol)
    recipe = settings.recipe.for_filmed_images() if filmed(dataset.train) else settings.recipe
    recipe = replace(
        recipe, classifier=recipe.classifier.with_network(study.network, study.pretrained)
    )
    settings = replace(settings, recipe=recipe, split=study.split)
    if study.split == "val":
        _require_validation(dataset)
    trials = _trials(session, study, dataset)
    sizes = _sizes(study, trials)
    synthetic, warnings = None, [*_out_of_reach(trials.scored, study.margin), *trials.warnings()]
    if study.synthetic is not None:
        with reading_bar(study.quiet) as progress:
            synthetic, left_out = read_synthetic(
                Path(study.synthetic),
                dataset.classes,
                study.size,
                progress,
                session.data_options,
                dataset.levels,
            )
        session.folder.require({"--synthetic fingerprint": _fingerprint(synthetic)})
        warnings += [*left_out, *outnumbered_warnings(dataset, synthetic, sizes)]
    dataset = replace(dataset, warnings=(*dataset.warnings, *warnings))
    trials = replace(trials, dataset=dataset)
    return Inputs(settings, dataset, synthetic, trials), trials, sizes


def _trials(session: Session, study: StudyOptions, dataset: Dataset) -> Trials:
    folds = session.folder.state.settings.get("--folds") if study.folds is None else study.folds
    if folds is None:
        # Whoever names seeds gets seeds; and another generator has seen the training images.
        folds = 0 if study.seeds or study.synthetic else default_folds(dataset)
    session.folder.require({"--folds": int(folds)})
    rounds = study.seeds or (1 if folds else RECIPES[study.recipe].seeds)
    return Trials.of(dataset, study.split, study.seed, rounds, folds)


def _sizes(study: StudyOptions, trials: Trials) -> list[int]:
    largest = int(trials.training_counts().max())
    if study.sizes is None:
        return [*default_sizes(trials.dataset_of(trials.seeds[0]))[:-1], largest]
    sizes = sorted(set(map(int, study.sizes)))
    largest = max(largest, int(np.bincount(trials.dataset.train.labels).max()))
    if sizes[-1] > largest:
        raise NeverrealError(
            f"No class has {sizes[-1]:,} training photographs: give --sizes up to {largest}, "
            "or leave it out."
        )
    return sizes


def _out_of_reach(scored: Images, margin: float) -> list[str]:
    points = math.ceil(1000 * narrowest_margin(scored.labels, scored.groups)) / 10
    if points <= margin:
        return []
    return [
        f"With these {len(scored):,} images to score, no interval can be narrower than "
        f"±{points:g} points, so no arm can match within ±{margin:g}: add images, or give a "
        "wider --margin."
    ]


def _require_validation(dataset: Dataset) -> None:
    missing = np.flatnonzero(class_counts(dataset.val, len(dataset.classes)) == 0)
    if len(missing):
        raise NeverrealError(
            "--split val needs validation images of every class, and "
            f"{dataset.classes[missing[0]]} has none. It also needs a test/, without which val/ is "
            "the test split: give both, or leave --split out."
        )


def _fingerprint(images: Images) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(images.pixels).data)
    digest.update(images.labels.tobytes())
    return digest.hexdigest()[:16]
