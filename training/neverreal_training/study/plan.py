"""The jobs of a study, and what each waits for."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np

from neverreal_training.classifiers.recipe import classifier_seconds
from neverreal_training.data.dataset import Indices
from neverreal_training.recipes import Recipe
from neverreal_training.study.arms import ARMS, Arm
from neverreal_training.study.generator_plan import (
    alone,
    fake_features_job,
    features_job,
    generator_job,
    scores_job,
)
from neverreal_training.study.inputs import Inputs, StudyJob

RARE_SHARE = 0.5  # of the largest class's photographs, at most

_CHECKS_SECONDS = 2.0
_PROBE_SECONDS = 0.3


def plan_study(inputs: Inputs, sizes: Sequence[int], seeds: Sequence[int]) -> list[StudyJob]:
    audit = inputs.settings.protocol == "audit"
    folded = inputs.trials is not None and inputs.trials.folds is not None
    checks = StudyJob(kind="checks", cost=_CHECKS_SECONDS)
    jobs = [_folded(checks, seeds[0]) if folded else checks]
    if audit:
        leaks = StudyJob(kind="leaks", cost=_CHECKS_SECONDS)
        described = [features_job(inputs), fake_features_job(inputs, None)]
        jobs += [*described, scores_job(inputs, None, seeds[0]), leaks]
    for seed in seeds:
        own, planned = inputs.in_fold(seed), [features_job(inputs)]
        for per_class in sizes:
            generator = None if audit else generator_job(own, per_class, seed)
            if generator:
                scores = scores_job(own, generator, seed)
                planned += [generator, fake_features_job(own, generator), scores]
            planned += [
                _arm_job(own, arm, classes, per_class, seed, generator)
                for arm, classes in arms_at(inputs, per_class).items()
            ]
        jobs += [_folded(job, seed) for job in planned] if folded else planned
    jobs = list({job.name: job for job in jobs}.values())
    generators = [job for job in jobs if job.kind == "generator"]
    if len(generators) == 1:
        jobs[jobs.index(generators[0])] = alone(inputs, generators[0])
    return jobs


def arms_at(inputs: Inputs, per_class: int) -> dict[Arm, list[int] | None]:
    """The arms that can run, each with the classes that it gets fakes for. None is all."""
    counts = np.bincount(inputs.dataset.train.labels).clip(max=per_class)
    drawn = np.arange(len(counts)) if inputs.synthetic is None else inputs.synthetic.labels
    every, rare = np.unique(drawn), np.intersect1d(drawn, rare_classes(counts))
    found: dict[Arm, list[int] | None] = {}
    for arm in ARMS.values():
        classes = (rare if arm.rare_only else every).tolist()
        if not arm.fakes or len(classes) == len(counts):
            found[arm] = None
        elif classes and arm.photographs:
            found[arm] = classes
    return found


def rare_classes(counts: Indices) -> list[int]:
    return np.flatnonzero(counts <= RARE_SHARE * counts.max()).tolist()


def fakes_settings(recipe: Recipe, per_class: int = 0) -> dict[str, Any]:
    """What decides how many fakes a job draws."""
    count = max(recipe.fakes_per_class, per_class)
    return {"fakes_per_class": count, "fakes_bytes": recipe.fakes_bytes}


def _folded(job: StudyJob, seed: int) -> StudyJob:
    if job.kind == "fake_features" and not job.needs:  # an audit's fakes are the same in each fold
        return job
    needs = tuple(_folded(cast(StudyJob, need), seed) for need in job.needs)
    return replace(job, seed=seed, folded=True, needs=needs)


def _arm_job(
    inputs: Inputs,
    arm: Arm,
    classes: list[int] | None,
    per_class: int,
    seed: int,
    generator: StudyJob | None,
) -> StudyJob:
    recipe, dataset = inputs.settings.recipe, inputs.dataset
    needs: list[StudyJob | None]
    if arm.learner == "probe":
        cost, settings = _PROBE_SECONDS, asdict(recipe.probe)
        needs = [features_job(inputs), fake_features_job(inputs, generator) if arm.fakes else None]
    else:
        size = dataset.train.pixels.shape[1]
        cost = classifier_seconds(recipe.classifier, len(dataset.classes), size)
        settings = asdict(recipe.classifier)
        settings |= fakes_settings(recipe, per_class) if arm.fakes else {}
        if arm.fakes and arm.photographs and recipe.mixing:
            settings["mixing"] = asdict(recipe.mixing)
        # An arm without fakes waits too: it learns nothing from them, but labels them afterwards.
        needs = [generator]
    return StudyJob(
        kind=arm.learner,
        cost=cost,
        settings=settings | ({"fake_classes": classes} if classes else {}),
        needs=tuple(filter(None, needs)),
        per_class=per_class,
        seed=seed,
        arm=arm.name,
    )
