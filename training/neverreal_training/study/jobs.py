"""What each kind of job does. The pool's workers and Ray's run this same code."""

import json
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from neverreal.errors import NeverrealError
from neverreal.files import write_atomically
from neverreal_training.classify.served import train_served_classifier
from neverreal_training.classify.train import train_classifier
from neverreal_training.gan.train import train_generator
from neverreal_training.hardware import resolve_device
from neverreal_training.job import Job
from neverreal_training.loop import CHECKPOINT, LOG
from neverreal_training.models.classifier import TimmNetwork
from neverreal_training.study.analysis.copies import MOST_CHECKED
from neverreal_training.study.analysis.data_checks import check_data
from neverreal_training.study.analysis.features import describe_photographs
from neverreal_training.study.analysis.generators import score_generator
from neverreal_training.study.analysis.probe import run_probe
from neverreal_training.study.analysis.runs import FAKES_JUDGED, record_run, scored_images
from neverreal_training.study.context import FEATURES, Context
from neverreal_training.study.work import (
    MODEL,
    RECORD,
    Assignment,
    Inputs,
    Kind,
    Machine,
    Receipt,
    Settings,
)


def inspect_machine(settings: Settings, device: str) -> Machine:
    """Fails now on what would otherwise fail after the generators have trained."""
    resolved = resolve_device(device)
    if settings.network:
        TimmNetwork(settings.network, settings.pretrained, class_count=2, size=64)
    return Machine(str(resolved), _hardware(resolved))


def run(
    assignment: Assignment, inputs: Inputs, root: Path, progress: Callable[[float], None]
) -> Receipt:
    """Do one job in `root/NAME`, where the jobs that it needs have their folders too."""
    task, settings = assignment.task, assignment.settings
    folder, device = root / task.name, torch.device(assignment.device)
    folder.mkdir(parents=True, exist_ok=True)
    resumed = any(folder.iterdir())
    torch.set_num_threads(assignment.threads)
    job = Job(
        class_count=len(inputs.dataset.classes),
        seed=task.seed or 0,
        mirror=settings.mirror,
        device=device,
        folder=folder,
        progress=progress,
    )
    started, cpu_started = time.monotonic(), time.process_time()
    progress(0.0)
    try:
        record = _KINDS[task.kind](Context(task, settings, inputs, job))
    except torch.OutOfMemoryError as error:
        raise NeverrealError(
            f"The GPU ran out of memory in {task.name}: run again with fewer --workers."
        ) from error
    if record is not None:
        write_atomically(folder / RECORD, record.model_dump_json().encode())
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return Receipt(
        kind=task.kind,
        needs=[need.name for need in task.needs],
        hardware=_hardware(device),
        threads=assignment.threads,
        seconds=time.monotonic() - started,
        cpu_seconds=time.process_time() - cpu_started,
        resumed=resumed,
    )


def _generator(context: Context) -> None:
    train_generator(context.photographs(), context.settings.recipe.generator, context.job)


def _classifier(context: Context) -> BaseModel:
    settings, arm = context.settings, context.task.arm
    assert arm is not None
    photographs = None if arm == "synthetic" else context.photographs()
    fakes = None if arm == "real" else context.fakes()
    classifier = train_classifier(
        [source for source in (photographs, fakes) if source is not None],
        settings.recipe.classifier,
        context.job,
        network=settings.network,
        pretrained=settings.pretrained,
    )
    return record_run(
        classifier.probabilities,
        scored_images(context.inputs.dataset, settings.split),
        size=context.size,
        arm=arm,
        seed=context.job.seed,
        photographs=len(photographs or ()),
        fakes=len(fakes or ()),
        judge=context.some_fakes(FAKES_JUDGED) if arm == "real" else None,
    )


def _features(context: Context) -> None:
    settings, job = context.settings, context.job
    features = describe_photographs(
        context.inputs.dataset, settings.split, job.device, quick=settings.quick
    )
    if features is not None:
        features.save(job.folder / FEATURES)


def _checks(context: Context) -> BaseModel:
    return check_data(context.inputs.dataset, context.settings.split, context.job.device)


def _probe(context: Context) -> BaseModel | None:
    if (features := context.features()) is None:
        return None
    dataset, split = context.inputs.dataset, context.settings.split
    return run_probe(
        dataset, split, context.chosen, features, size=context.size, seed=context.job.seed
    )


def _scores(context: Context) -> BaseModel:
    dataset, settings = context.inputs.dataset, context.settings
    seen = None
    own: dict[str, Any] = {}
    if settings.protocol != "audit":
        seen, generator = context.chosen, context.generator()
        log = (context.folder_of("generator") / LOG).read_text().splitlines()
        own = {
            "walk": generator.walk,
            "log": [json.loads(line) for line in log],
            "warnings": generator.warnings_for(dataset.classes),
        }
    return score_generator(
        dataset,
        settings.split,
        seen,
        context.some_fakes(MOST_CHECKED),
        context.features(),
        context.job.device,
        size=context.size,
        seed=context.job.seed,
        quick=settings.quick,
        **own,
    )


def _served(context: Context) -> None:
    train_served_classifier(
        None if context.task.arm == "synthetic" else context.photographs(),
        None if context.task.arm == "real" else context.all_fakes(),
        context.settings.recipe.served,
        context.job,
    )


def _export(context: Context) -> None:
    from neverreal_training.export import export_model

    folder = context.job.folder
    export_model(
        folder / MODEL,
        context.inputs.dataset,
        context.settings.recipe,
        context.job.seed,
        context.folder_of("generator"),
        {need.arm: folder.with_name(need.name) for need in context.task.needs if need.arm},
        context.settings.split,
    )


_KINDS: dict[Kind, Callable[[Context], BaseModel | None]] = {
    "features": _features,
    "checks": _checks,
    "generator": _generator,
    "scores": _scores,
    "classifier": _classifier,
    "probe": _probe,
    "served": _served,
    "export": _export,
}


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    described = Path("/proc/cpuinfo")
    name = described.exists() and re.search(r"model name\s*: (.+)", described.read_text())
    return name[1] if name else platform.machine()
