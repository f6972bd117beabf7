"""What `train`, `grid` and `audit` have in common: one folder, one executor, one progress bar."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Dataset
from neverreal_training.data.load import load_dataset
from neverreal_training.data.progress import reading_bar
from neverreal_training.runs.executors import Executor
from neverreal_training.runs.executors.cluster import Cluster
from neverreal_training.runs.executors.pool import Pool
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Job
from neverreal_training.runs.progress import Progress, print_settings, say
from neverreal_training.runs.schedule import run_jobs
from neverreal_training.study.inputs import Inputs, Settings
from neverreal_training.workflows import format_1
from neverreal_training.workflows.options import Options

_PROGRAM = "neverreal_training.study.jobs"


@dataclass
class Session:
    options: Options
    settings: Settings
    folder: RunFolder
    executor: Executor
    console: Console

    @classmethod
    @contextmanager
    def open(
        cls, command: str, options: Options, settings: Settings, last_output: str, workers: int
    ) -> Iterator["Session"]:
        """Unless `last_output` is there already, start up to `workers` while the data loads."""
        if not Path(options.data).exists():
            raise NeverrealError(
                f"{options.data} does not exist: give a folder, zip or tar of images."
            )
        if Path(options.out).resolve().is_relative_to(Path(options.data).resolve()):
            raise NeverrealError(
                f"{options.out} is inside {options.data}, where its pictures would be taken for "
                "photographs: give an --out beside it."
            )
        with RunFolder.open(Path(options.out)) as folder:
            format_1.upgrade(folder)
            folder.require(_fixed(command, options, settings))
            root = folder.jobs.resolve()
            console = Console(quiet=options.quiet, highlight=False)
            executor: Executor
            if options.ray:
                executor = Cluster(
                    _PROGRAM,
                    options.ray,
                    root,
                    options.device,
                    options.workers,
                    partial(say, console),
                )
            else:
                executor = Pool(_PROGRAM, root, options.device, options.workers)
            with closing(executor):
                if isinstance(executor, Pool) and not (folder.path / last_output).exists():
                    executor.warm_up(workers)
                yield cls(options, settings, folder, executor, console)

    def load(self) -> Dataset:
        with reading_bar(self.options.quiet) as progress:
            dataset = load_dataset(Path(self.options.data), self.options.size, progress)
        self.folder.require({"data fingerprint": dataset.fingerprint})
        return dataset

    def announce(
        self, dataset: Dataset, more: Mapping[str, object], warnings: Sequence[str]
    ) -> None:
        options, recipe = self.options, self.settings.recipe
        print_settings(
            self.console,
            {
                "Data": f"{dataset.name} ({dataset.fingerprint}): {len(dataset.classes)} classes; "
                f"{len(dataset.train):,} train, {len(dataset.val):,} val, "
                f"{len(dataset.test):,} test",
                "Images": f"{options.size}×{options.size}, "
                f"{'mirrored' if options.mirror else 'not mirrored'} in training",
                "Recipe": f"{recipe.name}: {recipe.method}",
                **more,
                "Output": options.out,
            },
        )
        for warning in warnings:
            self.warn(warning)

    def warn(self, warning: str) -> None:
        say(self.console, f"Warning: {warning}", "yellow")

    def run(
        self,
        inputs: Inputs,
        stages: Sequence[Sequence[Job]],
        on_stage: Callable[[int], None] = lambda stage: None,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Do the jobs, as `run_jobs` does. From here on the folder is bound to these options."""
        jobs = list({job.name: job for stage in stages for job in stage}.values())
        device = "cpu"
        if not all(map(self.folder.holds, jobs)):
            machine = self.executor.prepare(inputs)
            device = machine.device
            self.folder.require({"--device": device.partition(":")[0]})
            hardware = f"{machine.hardware}, {self.executor.describe()}"
            if hardware not in self.folder.state.hardware:
                self.folder.state.hardware.append(hardware)
            print_settings(self.console, {"Device": f"{device}: {hardware}"})
        if redone := self.folder.adopt(jobs):
            self.warn(redone)
        done = [job for job in jobs if self.folder.is_done(job.name)]
        pending = [job for job in jobs if not self.folder.is_done(job.name)]
        print_settings(self.console, {"Jobs": f"{len(pending)} to run, {len(done)} already done"})
        progress = Progress(self.console, done, pending)
        with progress.shown():
            run_jobs(stages, device, self.folder, self.executor, progress, on_stage, tick)


def _fixed(command: str, options: Options, settings: Settings) -> dict[str, object]:
    """What may not change between runs in one folder, under the names that errors use."""
    return {
        "command": command,
        "--recipe": settings.recipe.name,
        "--protocol": settings.protocol,
        "--seed": options.seed,
        "--size": options.size,
        "--mirror": settings.mirror,
        "--split": settings.split,
        "--network": settings.recipe.classifier.network,
        "--pretrained": settings.recipe.classifier.pretrained,
    }
