"""The `train`, `grid` and `audit` commands."""

import signal
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import click

from neverreal_training.api import Study, Training
from neverreal_training.cli.data import data_options
from neverreal_training.data.options import DataOptions
from neverreal_training.recipes import RECIPES
from neverreal_training.workflows.options import GENERATORS, IMAGE_SIZES, PROTOCOLS, SPLITS

Command = TypeVar("Command", bound=Callable[..., Any])


def _all_of(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise ValueError(
            f"give whole numbers between commas, as in 100,200, not {text!r}."
        ) from None


_what_to_train = _all_of(
    click.argument("data", type=Path),
    click.option("--out", required=True, type=Path, metavar="DIR", help="The run's folder."),
    click.option(
        "--recipe",
        type=click.Choice(list(RECIPES)),
        default=Study.recipe,
        help="Networks and training budgets.",
    ),
    click.option("--seed", default=Study.seed, help="The first seed."),
    click.option(
        "--size", type=click.Choice(IMAGE_SIZES), default=Study.size, help="Image side, in pixels."
    ),
    click.option(
        "--mirror/--no-mirror", default=True, help="Turn mirroring off where left and right matter."
    ),
)

_what_to_generate = _all_of(
    click.option(
        "--generator",
        type=click.Choice(GENERATORS),
        default=Study.generator,
        help="The generator's family; auto chooses from the training images.",
    ),
    click.option(
        "--allow-copies", is_flag=True, help="Export a class even if its fakes replay photographs."
    ),
)

_what_to_compare = _all_of(
    click.option(
        "--sizes",
        type=_sizes,
        metavar="N,N,…",
        help="Photographs per class.",
        show_default="what the data allows",
    ),
    click.option(
        "--seeds",
        type=int,
        help="Runs in each cell; with folds, rounds of them.",
        show_default="the recipe's",
    ),
    click.option(
        "--folds",
        type=int,
        metavar="K",
        help="Cross-validate by group; 0 keeps one split.",
        show_default="5, if DATA has no test split and a class would get under 20 test images",
    ),
    click.option(
        "--margin",
        default=Study.margin,
        metavar="POINTS",
        help="Arms this close in accuracy count as matching.",
    ),
    click.option(
        "--split",
        type=click.Choice(SPLITS),
        default=Study.split,
        help="Where to score. Use val while tuning.",
    ),
    click.option("--network", metavar="NAME", help="Compare with this timm model as classifier."),
    click.option("--pretrained", is_flag=True, help="Start --network from its published weights."),
)

_where_to_run = _all_of(
    click.option("--device", default=Study.device, metavar="auto|cpu|cuda[:N]"),
    click.option(
        "--workers", type=int, help="Jobs at once.", show_default="one a core, or six on a GPU"
    ),
    click.option(
        "--ray",
        metavar="ADDRESS|local",
        help="Run the jobs on a Ray cluster; auto finds a running one.",
    ),
)

_HELP = {
    "context_settings": {"show_default": True},
    "epilog": "DATA is a folder, zip or tar of <class>/… or {train,val,test}/<class>/…, "
    "or a table of images and labels. "
    "If the run stops, the same command goes on from its last checkpoint.",
}


@click.command(**_HELP)  # type: ignore[call-overload]
@_what_to_train
@_what_to_generate
@click.option(
    "--network", metavar="NAME", help="Build the pretrained classifier on this timm model."
)
@click.option("--pretrained", is_flag=True, help="Start --network from its published weights.")
@_where_to_run
@data_options
def train(**options: Any) -> None:
    """Train the best classifier that DATA allows, and a generator, into DIR/model."""
    _run(Training, **options)


@click.command(**_HELP)  # type: ignore[call-overload]
@_what_to_train
@_what_to_generate
@click.option(
    "--protocol",
    type=click.Choice(PROTOCOLS),
    help="The generator sees the real arm's photographs (matched), or all of them (shared).",
    show_default="the recipe's",
)
@_what_to_compare
@click.option("--model/--no-model", default=True, help="Export DIR/model, from the largest size.")
@_where_to_run
@data_options
def grid(**options: Any) -> None:
    """Measure whether fakes can stand in for the photographs.

    Writes results.json, results.csv, report.html and model to DIR. Running it again with more
    sizes or seeds computes only the new ones.
    """
    _run(Study, **options)


@click.command(**_HELP)  # type: ignore[call-overload]
@click.option(
    "--synthetic", required=True, type=Path, metavar="DIR", help="The images, a folder per class."
)
@_what_to_train
@_what_to_compare
@_where_to_run
@data_options
def audit(**options: Any) -> None:
    """Run the study on any other generator's images.

    Writes results.json, results.csv and report.html to --out.
    """
    _run(Study, **options)


def _run(kind: type[Study | Training], data_options: DataOptions, **options: Any) -> None:
    reading = {name: value for name, value in asdict(data_options).items() if name != "rules"}
    work = kind(**options, **reading)
    # As the first process of a container, one without a handler would ignore SIGTERM.
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        work.run()
    except (KeyboardInterrupt, _Terminated) as stop:
        click.echo("Stopped. Run the same command to go on.", err=True)
        number = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
        raise SystemExit(128 + number) from None
    finally:
        signal.signal(signal.SIGTERM, before)


class _Terminated(BaseException):
    pass


def _terminate(*_: object) -> None:
    raise _Terminated
