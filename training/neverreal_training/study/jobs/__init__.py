"""The program that workers run, on the local pool and on Ray alike."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from pydantic import BaseModel

from neverreal.allocator import give_freed_memory_back
from neverreal.errors import NeverrealError
from neverreal.files import write_atomically
from neverreal_training.classifiers.recipe import classifier_seconds
from neverreal_training.classifiers.trial import step_seconds
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import device_notes, hardware_name, resolve_device
from neverreal_training.engine.loop import CHECKPOINT
from neverreal_training.runs.job import Machine, Placement, Receipt
from neverreal_training.study.inputs import RECORD, Inputs, StudyJob
from neverreal_training.study.jobs import arms, generators, model
from neverreal_training.study.jobs.context import JobContext

# What each kind of job does. A record that it returns is stored in its folder.
KINDS: dict[str, Callable[[JobContext], BaseModel | None]] = {
    **generators.KINDS,
    **arms.KINDS,
    **model.KINDS,
}


def inspect_machine(inputs: Inputs, device: str) -> Machine:
    resolved = resolve_device(device)
    recipe, classes = inputs.settings.recipe.classifier, len(inputs.dataset.classes)
    slowdowns = {}
    if recipe.network:
        size = inputs.dataset.train.pixels.shape[1]
        seconds = recipe.steps_for(classes) * step_seconds(recipe, size, resolved)
        slowdowns["classifier"] = seconds / classifier_seconds(recipe, classes, size)
    return Machine(str(resolved), hardware_name(resolved), slowdowns, device_notes(device))


def run(
    job: StudyJob,
    placement: Placement,
    inputs: Inputs,
    root: Path,
    progress: Callable[[float], None],
) -> Receipt:
    folder, device = root / job.name, torch.device(placement.device)
    folder.mkdir(parents=True, exist_ok=True)
    resumed = any(folder.iterdir())
    inputs = inputs.in_fold(job.seed or 0) if job.folded else inputs
    torch.set_num_threads(placement.threads)
    training = TrainContext(
        class_count=len(inputs.dataset.classes),
        seed=job.seed or 0,
        mirror=inputs.settings.mirror,
        device=device,
        folder=folder,
        progress=progress,
    )
    started, cpu_started = time.monotonic(), time.process_time()
    progress(0.0)
    try:
        record = KINDS[job.kind](JobContext(job, inputs, training))
    except torch.OutOfMemoryError as error:
        raise NeverrealError(
            f"The GPU ran out of memory in {job.name}: run again with fewer --workers."
        ) from error
    if record is not None:
        write_atomically(folder / RECORD, record.model_dump_json().encode())
    (folder / CHECKPOINT).unlink(missing_ok=True)
    give_freed_memory_back()
    return Receipt(
        kind=job.kind,
        needs=[need.name for need in job.needs],
        hardware=hardware_name(device),
        threads=placement.threads,
        seconds=time.monotonic() - started,
        cpu_seconds=time.process_time() - cpu_started,
        resumed=resumed,
    )
