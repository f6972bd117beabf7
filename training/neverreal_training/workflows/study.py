"""`neverreal grid` and `audit`, from the user's options to the files that they leave."""

import time
from collections.abc import Sequence
from dataclasses import replace

from neverreal_training.data.sizes import size_warnings
from neverreal_training.data.wording import naming
from neverreal_training.recipes import RECIPES
from neverreal_training.report.served import Served
from neverreal_training.runs.executors import JOBS_PER_GPU
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Job
from neverreal_training.runs.progress import say
from neverreal_training.study.inputs import Inputs
from neverreal_training.study.model_plan import plan_model
from neverreal_training.study.plan import plan_study
from neverreal_training.study.results import Results, Setup, read_results
from neverreal_training.study.trials import Trials
from neverreal_training.workflows.model import publish
from neverreal_training.workflows.options import StudyOptions
from neverreal_training.workflows.session import Session
from neverreal_training.workflows.study_inputs import read_inputs

_SAVE_EVERY_SECONDS = 5.0


def run_study(study: StudyOptions) -> Results:
    started, audit = time.monotonic(), study.synthetic is not None
    command = "audit" if audit else "grid"
    protocol = "audit" if audit else study.protocol or RECIPES[study.recipe].protocol

    with Session.open(command, study, "results.json", JOBS_PER_GPU) as session:
        folder, page = session.folder, session.folder.path / "report.html"
        inputs, trials, sizes = read_inputs(session, study, protocol)
        seeds, dataset = list(trials.seeds), inputs.dataset
        folder.require_growth(sizes, seeds, trials.fold_count)
        warnings = [*dataset.warnings, *size_warnings(dataset, sizes, trials.training_counts())]
        session.announce(inputs, _described(study, inputs, trials, sizes), warnings)
        # These take a second, which passes while the workers import torch.
        from neverreal_training.report.terminal import print_results
        from neverreal_training.workflows.findings import Findings, write_findings

        jobs = plan_study(inputs, sizes, seeds)
        largest = [job for job in jobs if job.per_class in (None, sizes[-1])]
        # Folds train on other images than the model, which then gets all of its own.
        model_size = (
            None if trials.fold_count and sizes[-1] >= trials.training_counts().max() else sizes[-1]
        )
        model_jobs = plan_model(inputs, model_size, seeds[0]) if study.model and not audit else []
        clock = _Clock(folder, started, not all(map(folder.holds, jobs)))

        def unfinished(stage: Sequence[Job]) -> bool:
            return not all(map(folder.holds, stage))

        def finish(model: Served | None = None) -> Findings:
            findings = write_findings(
                folder, _setup(study, inputs, trials, sizes, folder), inputs, jobs, model
            )
            folder.state.sizes, folder.state.seeds = sizes, seeds
            folder.save()
            return findings

        def report_so_far(stage: int) -> None:
            # An earlier run's report of every size is worth more than this one's of the largest.
            if stage == 0 and unfinished(jobs) and not folder.state.sizes:
                setup = _setup(study, inputs, trials, sizes, folder)
                so_far = write_findings(folder, setup, inputs, largest, provisional=True)
                say(session.console, f"So far: {so_far.results.recommendation}")
                say(session.console, f"Provisional report: {page}")
            if stage == 1:
                clock.stop()
                if unfinished(model_jobs):
                    finish()
                    say(session.console, f"The study is done: {page}. Training the model to serve.")

        try:
            session.run(inputs, [largest, jobs, model_jobs], report_so_far, clock.tick)
        finally:
            clock.stop()
        model = publish(session, model_jobs) if model_jobs else None
        results, copies = finish(model)
        print_results(results, session.console)
        if copies:
            pairs = (f"{copy.fake} is {copy.photograph}" for copy in copies)
            session.warn(naming("Fakes that are photographs", pairs, "copies.csv lists them all."))
        say(session.console, f"Report: {page}")
        return read_results(folder.path / "results.json")


def _setup(
    study: StudyOptions, inputs: Inputs, trials: Trials, sizes: list[int], folder: RunFolder
) -> Setup:
    folds, protocol = trials.fold_count, inputs.settings.protocol
    resolved = replace(
        study, sizes=sizes, seeds=len(trials.seeds) // (folds or 1), folds=folds or None
    )
    return Setup(
        recipe=inputs.settings.recipe.described(),
        protocol=protocol,
        seeds=list(trials.seeds),
        folds=folds,
        split=study.split,
        margin=study.margin / 100,
        network=study.network,
        pretrained=study.pretrained,
        generator_reason=inputs.settings.generator_reason,
        seconds=round(folder.state.seconds, 1),
        hardware="; ".join(folder.state.hardware),
        command=resolved.command("audit" if protocol == "audit" else "grid", shareable=True),
    )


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


def _described(
    study: StudyOptions, inputs: Inputs, trials: Trials, sizes: Sequence[int]
) -> dict[str, object]:
    margin = f"{study.margin:g} point{'' if study.margin == 1 else 's'}"
    scoring = f"in {trials.fold_count} folds" if trials.fold_count else f"on {study.split}"
    lines: dict[str, object] = {
        "Protocol": f"{inputs.settings.protocol}, scored {scoring}, margin ±{margin}",
        "Sizes": f"{', '.join(map(str, sizes))} per class",
        "Seeds": ", ".join(map(str, trials.seeds)),
    }
    if inputs.synthetic is not None:
        lines["Synthetic"] = f"{study.synthetic}: {len(inputs.synthetic):,} images"
    if study.network:
        lines["Network"] = (
            f"{study.network}, {'pretrained' if study.pretrained else 'from scratch'}"
        )
    return lines
