"""The jobs of a study, and what each waits for."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from neverreal_training.classifiers.recipe import classifier_seconds
from neverreal_training.recipes import Recipe
from neverreal_training.study.arms import ARMS, Arm
from neverreal_training.study.generator_plan import alone, features_job, generator_job, scores_job
from neverreal_training.study.inputs import Inputs, StudyJob

_CHECKS_SECONDS = 2.0
_PROBE_SECONDS = 0.3


def plan_study(inputs: Inputs, sizes: Sequence[int], seeds: Sequence[int]) -> list[StudyJob]:
    audit = inputs.settings.protocol == "audit"
    jobs = [features_job(inputs), StudyJob(kind="checks", cost=_CHECKS_SECONDS)]
    if audit:
        jobs.append(scores_job(inputs, None, seeds[0]))
    for per_class in sizes:
        for seed in seeds:
            generator = None if audit else generator_job(inputs, per_class, seed)
            if generator:
                jobs += [generator, scores_job(inputs, generator, seed)]
            jobs += [_arm_job(inputs, arm, per_class, seed, generator) for arm in ARMS.values()]
    jobs = list({job.name: job for job in jobs}.values())
    generators = [job for job in jobs if job.kind == "generator"]
    if len(generators) == 1:
        jobs[jobs.index(generators[0])] = alone(inputs, generators[0])
    return jobs


def fakes_settings(recipe: Recipe) -> dict[str, Any]:
    """What decides how many fakes a job draws."""
    return {"fakes_per_class": recipe.fakes_per_class, "fakes_bytes": recipe.fakes_bytes}


def _arm_job(
    inputs: Inputs, arm: Arm, per_class: int, seed: int, generator: StudyJob | None
) -> StudyJob:
    recipe, dataset = inputs.settings.recipe, inputs.dataset
    settings = fakes_settings(recipe) if arm.fakes else {}
    if arm.learner == "probe":
        cost, needs = _PROBE_SECONDS, [features_job(inputs), generator if arm.fakes else None]
    else:
        size = dataset.train.pixels.shape[1]
        cost = classifier_seconds(recipe.classifier, len(dataset.classes), size)
        settings |= asdict(recipe.classifier)
        # An arm without fakes waits too: it learns nothing from them, but labels them afterwards.
        needs = [generator]
    return StudyJob(
        kind=arm.learner,
        cost=cost,
        settings=settings,
        needs=tuple(filter(None, needs)),
        per_class=per_class,
        seed=seed,
        arm=arm.name,
    )
