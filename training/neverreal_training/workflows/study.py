"""`neverreal grid` and `audit`, from the user's options to the files that they leave."""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.data.load import read_synthetic
from neverreal_training.data.progress import reading_bar
from neverreal_training.data.sizes import (
    class_counts,
    default_sizes,
    outnumbered_warnings,
    size_warnings,
)
from neverreal_training.metrics.intervals import narrowest_margin
from neverreal_training.metrics.records import DataChecks, GeneratorRecord
from neverreal_training.metrics.samples import SPLIT_NAMES, scored_images
from neverreal_training.recipes import RECIPES
from neverreal_training.runs.executors import JOBS_PER_GPU
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Job
from neverreal_training.runs.progress import say
from neverreal_training.study.inputs import RECORD, Inputs
from neverreal_training.study.model_plan import plan_model
from neverreal_training.study.plan import plan_study
from neverreal_training.study.results import Answers, Protocol, Results, Setup, read_results
from neverreal_training.workflows.model import detail_for, publish
from neverreal_training.workflows.options import StudyOptions
from neverreal_training.workflows.session import Session

Record = TypeVar("Record", bound=BaseModel)

_SAVE_EVERY_SECONDS = 5.0


def run_study(study: StudyOptions) -> Results:
    started = time.monotonic()
    recipe, audit = RECIPES[study.recipe], study.synthetic is not None
    command = "audit" if audit else "grid"
    protocol = "audit" if audit else study.protocol or recipe.protocol
    seeds = list(range(study.seed, study.seed + (study.seeds or recipe.seeds)))

    with Session.open(command, study, "results.json", JOBS_PER_GPU) as session:
        folder = session.folder
        inputs, sizes = _read(session, study, protocol)
        dataset = inputs.dataset
        folder.require_growth(sizes, seeds)
        warnings = [*dataset.warnings, *size_warnings(dataset, sizes)]
        session.announce(inputs, _described(study, inputs, protocol, sizes, seeds), warnings)
        import_module("neverreal_training.report.write")  # while the workers import torch
        jobs = plan_study(inputs, sizes, seeds)
        model_jobs = plan_model(inputs, sizes[-1], seeds[0]) if study.model and not audit else []
        clock = _Clock(folder, started, not all(map(folder.holds, jobs)))

        def report(stage: int) -> None:
            if stage:
                return
            clock.stop()
            setup = Setup(
                recipe=inputs.settings.recipe.described(),
                protocol=protocol,
                seeds=seeds,
                split=study.split,
                margin=study.margin / 100,
                network=study.network,
                pretrained=study.pretrained,
                seconds=round(folder.state.seconds, 1),
                hardware="; ".join(folder.state.hardware),
                command=replace(study, sizes=sizes, seeds=len(seeds)).command(command),
            )
            folder.state.sizes, folder.state.seeds = sizes, seeds
            _report(session, setup, dataset, jobs)
            folder.save()
            if model_jobs:
                say(session.console, "The study is done. Training the classifiers to serve.")

        try:
            session.run(inputs, [jobs, model_jobs], report, clock.tick)
        finally:
            clock.stop()
        say(session.console, f"Report: {folder.path / 'report.html'}")
        if model_jobs:
            publish(session, model_jobs)
        return read_results(folder.path / "results.json")


class _Clock:
    """Adds this run's time to the folder's, often enough that a kill loses little of it."""

    def __init__(self, folder: RunFolder, started: float, running: bool) -> None:
        self._folder, self._counted, self._running = folder, started, running

    def tick(self) -> None:
        if time.monotonic() - self._counted > _SAVE_EVERY_SECONDS:
            self.save()

    def stop(self) -> None:
        self.save()
        self._running = False

    def save(self) -> None:
        if self._running and self._folder.adopted:
            since, self._counted = self._counted, time.monotonic()
            self._folder.state.seconds += self._counted - since
            self._folder.save()


def _read(session: Session, study: StudyOptions, protocol: Protocol) -> tuple[Inputs, list[int]]:
    dataset = session.load(detail_for(study) if study.model and protocol != "audit" else None)
    settings = session.settings(dataset, protocol)
    classifier = settings.recipe.classifier.with_network(study.network, study.pretrained)
    recipe = replace(settings.recipe, classifier=classifier)
    settings = replace(settings, recipe=recipe, split=study.split)
    if study.split == "val":
        _require_validation(dataset)
    sizes = sorted(set(map(int, default_sizes(dataset) if study.sizes is None else study.sizes)))
    largest = int(class_counts(dataset.train, len(dataset.classes)).max())
    if sizes[-1] > largest:
        raise NeverrealError(
            f"No class has {sizes[-1]:,} training photographs: give --sizes up to {largest}, "
            "or leave it out."
        )
    synthetic, warnings = None, _out_of_reach(dataset, study)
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
    return Inputs(
        settings, replace(dataset, warnings=(*dataset.warnings, *warnings)), synthetic
    ), sizes


def _out_of_reach(dataset: Dataset, study: StudyOptions) -> list[str]:
    scored = scored_images(dataset, study.split)
    points = math.ceil(1000 * narrowest_margin(scored.labels, scored.groups)) / 10
    if points <= study.margin:
        return []
    return [
        f"With these {len(scored):,} {SPLIT_NAMES[study.split]} images no interval can be narrower "
        f"than ±{points:g} points, so no arm can match within ±{study.margin:g}: add images to "
        "that split, or give a wider --margin."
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


def _described(
    study: StudyOptions, inputs: Inputs, protocol: str, sizes: Sequence[int], seeds: Sequence[int]
) -> dict[str, object]:
    unit = "point" if study.margin == 1 else "points"
    lines: dict[str, object] = {
        "Protocol": f"{protocol}, scored on {study.split}, margin ±{study.margin:g} {unit}",
        "Sizes": f"{', '.join(map(str, sizes))} per class",
        "Seeds": ", ".join(map(str, seeds)),
    }
    if inputs.synthetic is not None:
        lines["Synthetic"] = f"{study.synthetic}: {len(inputs.synthetic):,} images"
    if study.network:
        lines["Network"] = (
            f"{study.network}, {'pretrained' if study.pretrained else 'from scratch'}"
        )
    return lines


def _report(session: Session, setup: Setup, dataset: Dataset, jobs: Sequence[Job]) -> None:
    from neverreal_training.report.terminal import print_results
    from neverreal_training.report.write import write_outputs
    from neverreal_training.study.assemble import assemble

    def records(model: type[Record], *kinds: str) -> list[Record]:
        paths = [session.folder.jobs / job.name / RECORD for job in jobs if job.kind in kinds]
        # A probe leaves no record when its pretrained network cannot be had.
        return [model.model_validate_json(path.read_bytes()) for path in paths if path.exists()]

    generators = records(GeneratorRecord, "scores")
    runs, (checks,) = records(Answers, "classifier", "probe"), records(DataChecks, "checks")
    results = assemble(setup, dataset, runs, generators, checks)
    write_outputs(session.folder.path, results, generators)
    print_results(results, session.console)
