"""The `fetch` and `check` commands."""

import dataclasses
import functools
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neverreal.errors import NeverrealError
from neverreal.terminal import printable
from neverreal_training.data.options import DataOptions
from neverreal_training.data.sources import SOURCES
from neverreal_training.data.wording import counted

if TYPE_CHECKING:
    from neverreal_training.data.dataset import Dataset

_COLUMNS = {
    "image_column": "The table's column of image paths, or of embedded images.",
    "label_column": "The table's column of classes.",
    "group_column": "The table's column that names the specimen, patient or source.",
    "split_column": "The table's column of train, val and test.",
}


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for reading DATA, which `command` receives as one: `data_options`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **given: Any) -> None:
        ours = {name: given.pop(name) for name in (*_COLUMNS, "exclude", "group_by")}
        command(*arguments, data_options=DataOptions(**ours), **given)

    options = [
        click.option(
            "--exclude",
            multiple=True,
            metavar="GLOB",
            help="Leave out files or folders, as in '*_mask.png'. May be repeated.",
        ),
        click.option(
            "--group-by",
            metavar="REGEX",
            help=r"Take the specimen from each file's name, as in 'tile(\d+)'.",
        ),
        *(
            click.option(f"--{name.replace('_', '-')}", metavar="NAME", help=text)
            for name, text in _COLUMNS.items()
        ),
    ]
    for option in reversed(options):
        option(gathered)
    return gathered


@click.command()
@click.argument("name", type=click.Choice(list(SOURCES), case_sensitive=False))
@click.option("--out", required=True, type=Path, metavar="DIR", help="The folder to build.")
@click.option(
    "--from",
    "copy",
    type=Path,
    metavar="PATH",
    help="A local copy of the repository (folder, zip or tar), used instead of cloning it.",
)
def fetch(name: str, out: Path, copy: Path | None) -> None:
    """Build the split of a published study, as DATA.

    fruits360 is apple, banana and orange. three-body is apple, cherry and tomato, tested on
    varieties that never appear in training. Running it again is safe.
    """
    from neverreal_training.data import fetch as fetching

    source = SOURCES[name]
    dataset = None if copy else fetching.already_fetched(source, out)
    if dataset is None:
        click.echo(f"Building {source.name} from {copy or source.repository} …", err=True)
        dataset = fetching.fetch(source, out, copy)
    _show_contents(dataset)
    click.echo(f"Ready in {out}.")
    warnings = list(dataset.warnings)
    if dataset.fingerprint == source.fingerprint:
        click.echo("These are the files that the published runs used.")
    else:
        warnings.append(
            f"The fingerprint differs from the published runs' ({source.fingerprint}): "
            "the split is usable, but results will not be exactly theirs."
        )
    _show_warnings(warnings)


@click.command()
@click.argument("data", type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print one object, with every image's place.")
@click.option(
    "--sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.png",
    help="Draw some images of each class, as the networks will see them.",
)
@click.option(
    "--size",
    type=click.Choice([32, 64, 128]),
    default=64,
    show_default=True,
    help="The side of the sheet's images.",
)
@data_options
def check(
    data: Path, as_json: bool, sheet: Path | None, size: int, data_options: DataOptions
) -> None:
    """Show the classes, counts, splits and problems of DATA.

    DATA is a folder, zip or tar of <class>/… or {train,val,test}/<class>/…, or a table of images
    and labels. Nothing in it is changed.
    """
    from neverreal.files import write_atomically
    from neverreal_training.data import sizes
    from neverreal_training.data.listing import listed
    from neverreal_training.data.load import load_dataset
    from neverreal_training.data.progress import reading_bar
    from neverreal_training.data.sheet import class_sheet, is_sheet
    from neverreal_training.metrics.intervals import narrowest_margin
    from neverreal_training.study.trials import Trials, default_folds

    if sheet and sheet.suffix.lower() != ".png":
        raise NeverrealError(f"--sheet writes a PNG: end {sheet} in .png.")
    if sheet and sheet.exists() and not is_sheet(sheet):
        raise NeverrealError(f"{sheet} is there and is not an earlier sheet: give another name.")
    with reading_bar() as progress:
        dataset = load_dataset(data, size, progress, data_options)
    folds = default_folds(dataset)
    trials = Trials.of(dataset, "test", 0, 1, folds)
    scored = trials.scored
    defaults = (
        *sizes.default_sizes(trials.dataset_of(0))[:-1],
        int(trials.training_counts().max()),
    )
    margin = math.ceil(1000 * narrowest_margin(scored.labels, scored.groups)) / 10
    warnings = [
        *dataset.warnings,
        *sizes.size_warnings(dataset, defaults, trials.training_counts()),
        *sizes.group_warnings(dataset),
    ]
    if sheet:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(sheet, class_sheet(dataset))
        click.echo(f"Wrote {printable(sheet)}.", err=True)
    if as_json:
        found = {
            "name": dataset.name,
            "fingerprint": dataset.fingerprint,
            "classes": dataset.classes,
            "warnings": warnings,
            "made_split": dataset.made_split,
            "levels": dataset.levels and dataclasses.asdict(dataset.levels),
            "excluded": dataset.excluded,
            "default_sizes": defaults,
            "default_folds": folds,
            "narrowest_margin": margin,
            "images": [image._asdict() for image in listed(dataset)],
        }
        click.echo(json.dumps(found))
        return

    _show_contents(dataset)
    if dataset.excluded:
        click.echo(f"Excluded: {counted(dataset.excluded, 'file')}.")
    if levels := dataset.levels:
        click.echo(f"Intensity scale: {levels.black:g} is black and {levels.white:g} is white.")
    click.echo(f"Default sizes: {', '.join(map(str, defaults))} images per class.")
    if folds:
        click.echo(f"The test split is small, so grid will score every image, in {folds} folds.")
    click.echo(
        f"Smallest difference that this test set can resolve: ±{margin:g} points at best, "
        f"from {sizes.independent_units(scored):,} images or whole groups."
    )
    _show_warnings(warnings)
    if not warnings:
        click.echo("No problems found.")


def _show_contents(dataset: "Dataset") -> None:
    import numpy as np
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    splits = (dataset.train, dataset.val, dataset.test)
    headings = ("train", "val", "test", "train groups", "test groups")
    table = Table(
        Column("class", overflow="fold"),
        *(Column(heading, justify="right") for heading in headings),
        box=box.SIMPLE_HEAD,
    )
    for label, name in enumerate(dataset.classes):
        train, val, test = (images.groups[images.labels == label] for images in splits)
        counts = map(len, (train, val, test, np.unique(train), np.unique(test)))
        table.add_row(name, *map(str, counts))
    total = sum(map(len, splits))
    click.echo(
        f"{dataset.name}: {len(dataset.classes)} classes, {total:,} images, "
        f"fingerprint {dataset.fingerprint}"
    )
    if dataset.credit:
        click.echo(dataset.credit)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _show_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        click.echo(f"{click.style('Warning:', fg='yellow')} {warning}")
