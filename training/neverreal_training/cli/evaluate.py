"""The `evaluate` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from neverreal.cli import options
from neverreal.terminal import printable
from neverreal_training.cli.data import data_options

if TYPE_CHECKING:
    from neverreal.runtime import Device, Runtime
    from neverreal_training.data.options import DataOptions


@click.command()
@click.argument("model", type=Path)
@click.argument("data", type=Path)
@click.option("--classifier", metavar="NAME", help="[default: the model's default]")
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test", "all"]),
    help="train, val and all include images that the model was trained on.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write every answer as CSV, and a page with the worst mistakes.",
)
@data_options
@options.runtime
@options.device
def evaluate(
    model: Path,
    data: Path,
    classifier: str | None,
    split: str | None,
    as_json: bool,
    out: Path | None,
    data_options: "DataOptions",
    runtime: "Runtime",
    device: "Device",
) -> None:
    """Score a classifier of MODEL on the labelled images in DATA.

    MODEL is a model folder or a run folder. If DATA has splits, its test split is scored, and
    otherwise all of it. Images that the model was trained on are left out.
    """
    options.one_thread_a_call()
    from neverreal_training.data.progress import reading_bar
    from neverreal_training.evaluation import output, run

    loaded = run.load_classifier(model, classifier, runtime, device)
    with reading_bar() as progress:
        outcome = run.evaluate(loaded, data, split, data_options, progress)
    if as_json:
        click.echo(outcome.evaluation.model_dump_json())
    else:
        output.print_evaluation(outcome.evaluation)
    if out:
        output.write_files(outcome, out)
        click.echo(f"The worst mistakes are in {printable(out / output.PAGE)}.", err=True)
    elif not as_json:
        click.echo("--out DIR writes every answer, and a page with the worst mistakes.", err=True)
