"""What `train`, `grid` and `audit` have in common: one folder, one executor, one progress bar."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from rich.console import Console

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Dataset
from neverreal_training.data.load import load_dataset
from neverreal_training.data.progress import reading_bar
from neverreal_training.study.executors import Executor
from neverreal_training.study.executors.cluster import Cluster
from neverreal_training.study.executors.pool import Pool
from neverreal_training.study.folder import RunFolder
from neverreal_training.study.options import Options
from neverreal_training.study.progress import Progress, print_settings, say
from neverreal_training.study.schedule import run_jobs
from neverreal_training.study.work import Inputs, Settings, Task


@dataclass
class Session:
    options: Options
    settings: Settings
    folder: RunFolder
    executor: Executor
    console: Console
    device: str = "cpu"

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
            folder.require(_fixed(command, options, settings))
            root = folder.jobs.resolve()
            console = Console(quiet=options.quiet, highlight=False)
            executor: Executor
            if options.ray:
                executor = Cluster(
                    options.ray, root, options.device, options.workers, partial(say, console)
                )
            else:
                executor = Pool(root, options.device, options.workers)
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

    @contextmanager
    def working(self, inputs: Inputs, tasks: Sequence[Task]) -> Iterator[Progress]:
        """Make ready to run `tasks`. From here on the folder is bound to this run's settings."""
        tasks = list({task.name: task for task in tasks}.values())
        done = [task for task in tasks if self.folder.is_done(task.name)]
        pending = [task for task in tasks if task not in done]
        if pending:
            machine = self.executor.prepare(self.settings, inputs)
            self.device = machine.device
            self.folder.require({"--device": machine.device.partition(":")[0]})
            hardware = f"{machine.hardware}, {self.executor.describe()}"
            if hardware not in self.folder.state.hardware:
                self.folder.state.hardware.append(hardware)
            self.folder.save()
            print_settings(self.console, {"Device": f"{machine.device}: {hardware}"})
        print_settings(self.console, {"Jobs": f"{len(pending)} to run, {len(done)} already done"})
        progress = Progress(self.console, done, pending)
        with progress.shown():
            yield progress

    def run(
        self, tasks: Sequence[Task], progress: Progress, tick: Callable[[], None] = lambda: None
    ) -> None:
        run_jobs(tasks, self.settings, self.device, self.folder, self.executor, progress, tick)


def _fixed(command: str, options: Options, settings: Settings) -> dict[str, object]:
    """What may not change between runs in one folder, under the names that errors use."""
    return {
        "command": command,
        "--recipe": settings.recipe.name,
        "recipe": asdict(settings.recipe),
        "--protocol": settings.protocol,
        "--seed": options.seed,
        "--size": options.size,
        "--mirror": settings.mirror,
        "--split": settings.split,
        "--network": settings.network,
        "--pretrained": settings.pretrained,
    }
