"""What `train`, `grid` and `audit` have in common: one folder, one executor, one progress bar."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.console import Console

from neverreal.errors import NeverrealError
from neverreal.files import write_atomically
from neverreal_training.data.dataset import Dataset
from neverreal_training.data.listing import split_csv
from neverreal_training.data.load import load_dataset
from neverreal_training.data.options import RULES, DataOptions
from neverreal_training.data.progress import reading_bar
from neverreal_training.engine.hub import weights_file
from neverreal_training.generators.choice import Choice, choose_family
from neverreal_training.recipes import RECIPES
from neverreal_training.runs.executors import Executor
from neverreal_training.runs.executors.cluster import Cluster
from neverreal_training.runs.executors.pool import Pool
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Job, Machine
from neverreal_training.runs.progress import Progress, print_settings, say
from neverreal_training.runs.schedule import run_jobs
from neverreal_training.study.inputs import Inputs, Settings
from neverreal_training.study.results import Protocol
from neverreal_training.workflows import format_1
from neverreal_training.workflows.options import Options

_PROGRAM = "neverreal_training.study.jobs"


@dataclass
class Session:
    options: Options
    folder: RunFolder
    executor: Executor
    console: Console

    @classmethod
    @contextmanager
    def open(
        cls, command: str, options: Options, last_output: str, workers: int
    ) -> Iterator["Session"]:
        """Unless `last_output` is there already, start up to `workers` while the data loads."""
        if not Path(options.data).exists():
            raise NeverrealError(
                f"{options.data} does not exist: give a folder, zip, tar or table of images."
            )
        if Path(options.out).resolve().is_relative_to(Path(options.data).resolve()):
            raise NeverrealError(
                f"{options.out} is inside {options.data}, where its pictures would be taken for "
                "photographs: give an --out beside it."
            )
        with RunFolder.open(Path(options.out)) as folder:
            format_1.upgrade(folder)
            folder.require(_fixed(command, options))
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
                yield cls(options, folder, executor, console)

    @property
    def data_options(self) -> DataOptions:
        """A run keeps the rules of reading and splitting that it began with."""
        rules = self.folder.state.settings.setdefault("data rules", RULES)
        return replace(self.options.data_options(), rules=rules)

    def load(self, detail: int | None = None) -> Dataset:
        options = self.options
        with reading_bar(options.quiet) as progress:
            path = Path(options.data)
            dataset = load_dataset(path, options.size, progress, self.data_options, detail)
        self.folder.require({"data fingerprint": dataset.fingerprint})
        return dataset

    def settings(self, dataset: Dataset, protocol: Protocol) -> Settings:
        """A run keeps the generator family that it began with, whatever `auto` would say now."""
        options, held = self.options, self.folder.state.settings
        if protocol == "audit":
            choice = Choice("scratch", "")
        elif options.generator == "auto" and "--generator" in held:
            choice = Choice(held["--generator"], "")
        else:
            choice = choose_family(dataset.train, options.generator, options.recipe)
        self.folder.require({"--protocol": protocol, "--generator": choice.family})
        recipe = RECIPES[options.recipe].with_family(choice.family)
        # Once had, always: losing the hub must not replace a model with a poorer one.
        held["weights"] = held.get("weights") or weights_file(recipe.metrics.network) is not None
        return Settings(
            recipe,
            protocol,
            options.mirror,
            has_weights=held["weights"],
            allow_copies=options.allow_copies,
            generator_reason=held.setdefault("generator reason", choice.reason),
        )

    def announce(self, inputs: Inputs, more: Mapping[str, object], warnings: Sequence[str]) -> None:
        options, dataset, recipe = self.options, inputs.dataset, inputs.settings.recipe
        if inputs.synthetic is None:
            family = f"{recipe.generator.family}, as {inputs.settings.generator_reason}"
            more = {"Generator": family, **more}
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
        machine = Machine("cpu", "")
        if not all(map(self.folder.holds, jobs)):
            machine = self.executor.prepare(inputs)
            self.folder.require({"--device": machine.device.partition(":")[0]})
            hardware = f"{machine.hardware}, {self.executor.describe()}"
            if hardware not in self.folder.state.hardware:
                self.folder.state.hardware.append(hardware)
            print_settings(self.console, {"Device": f"{machine.device}: {hardware}"})
            for note in machine.notes:
                self.warn(note)
        if redone := self.folder.adopt(jobs):
            self.warn(redone)
        write_atomically(self.folder.path / "split.csv", split_csv(inputs.dataset))
        done = [job for job in jobs if self.folder.is_done(job.name)]
        pending = [job for job in jobs if not self.folder.is_done(job.name)]
        print_settings(self.console, {"Jobs": f"{len(pending)} to run, {len(done)} already done"})
        progress = Progress(self.console, done, pending, machine.slowdowns)
        with progress.shown():
            run_jobs(stages, machine.device, self.folder, self.executor, progress, on_stage, tick)


def _fixed(command: str, options: Options) -> dict[str, object]:
    """What may not change between runs in one folder, under the names that errors use."""
    names = ("recipe", "seed", "size", "mirror", "split", "network", "pretrained")
    given = {f"--{name}": getattr(options, name) for name in names if hasattr(options, name)}
    return {"command": command, **given}
