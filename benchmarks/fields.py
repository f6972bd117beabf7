"""One study for each data set in a folder, and two tables: `python -m benchmarks.fields FOLDER`."""

import json
import math
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import torch

from benchmarks.classifiers import print_table
from neverreal.png import encode_png, sheet
from neverreal_training import Study
from neverreal_training.generators.trained import TrainedGenerator
from neverreal_training.runs.folder import RECEIPT

FORMATS = {
    "Real": ".1f",
    "Synthetic": ".1f",
    "Mixed": ".1f",
    "Probe, photographs": ".1f",
    "Probe, fakes": ".1f",
    "Probe, both": ".1f",
    "Probe ratio": ".2f",
    "Copy rate": ".2f",
    "Generator, core-seconds": ".0f",
}
DIFFERENCES = {
    "synthetic": "Synthetic − real",
    "mixed": "Mixed − real",
    "probe_mixed": "Probe: both − photographs",
}


def figures(results, run):
    """In the order of FORMATS. Accuracies are balanced, in percent."""
    scores = {cell.arm: 100 * cell.balanced_accuracy for cell in results.all_cells}
    if "probe" not in scores:
        raise click.ClickException("The probe's pretrained network cannot be downloaded.")
    receipts = [json.loads(path.read_text()) for path in run.glob(f"jobs/generator-*/{RECEIPT}")]
    return [
        *(scores[arm] for arm in ("real", "synthetic", "mixed")),
        *(scores[arm] for arm in ("probe", "probe_synthetic", "probe_mixed")),
        scores["probe_synthetic"] / scores["probe"],
        max(generator.copy_rate for generator in results.generators),
        fmean(receipt["cpu_seconds"] for receipt in receipts),
    ]


def samples(runs, columns=10):
    """A PNG with a row for each run: its first fakes, from the classes in turn."""
    rows = []
    for run in runs:
        folder = min(run.glob("jobs/generator-*"))
        fakes = TrainedGenerator.load(folder, torch.device("cpu")).draw(columns, seed=0)
        rows.append(
            fakes.pixels[(np.arange(len(fakes)) % columns).argsort(kind="stable")[:columns]]
        )
    return encode_png(sheet(np.concatenate(rows), columns))


def line(*cells):
    return f"| {' | '.join(cells)} |"


def print_differences(heads, rows):
    """`rows` has each field's comparisons. Fields are independent: margins add in quadrature."""
    table = {
        name: [(each.difference, each.low, each.high) for each in row] for name, row in rows.items()
    }
    means = []
    for column in zip(*table.values(), strict=True):
        mean = fmean(difference for difference, _, _ in column)
        margin = math.hypot(*((high - low) / 2 for _, low, high in column)) / len(column)
        means.append((mean, mean - margin, mean + margin))
    click.echo("\n" + line("Field", *heads))
    click.echo(line(*["---"] * (len(heads) + 1)))
    for name, row in {**table, "Mean": means}.items():
        cells = ("{:+.1f} ({:+.1f}, {:+.1f})".format(*np.multiply(cell, 100)) for cell in row)
        click.echo(line(name, *cells))


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--out", default="runs/fields", type=Path, help="Gets a run folder for each.")
@click.option("--per-class", default=50)
@click.option("--seeds", default=1)
@click.option("--recipe", default="fast")
@click.option("--generator", default="auto")
@click.option("--size", default=64)
@click.option("--split", default="test", help="Tune on val.")
@click.option("--model/--no-model", default=False, help="Also measure the served classifiers.")
def main(folder, names, out, per_class, **options):
    """Run `neverreal grid` on the data sets in FOLDER, or on those of NAMES."""
    names = names or sorted(path.name for path in folder.iterdir() if path.is_dir())
    rows, differences = {}, {}
    for name in names:
        results = Study(folder / name, out / name, sizes=[per_class], folds=0, **options).run()
        rows[name, results.recipe["generator"]["family"]] = figures(results, out / name)
        found = {each.arm: each for each in results.comparisons + results.probe_comparisons}
        differences[name] = [found[arm] for arm in DIFFERENCES]
    rows["Mean", ""] = [fmean(column) for column in zip(*rows.values(), strict=True)]
    click.echo(line("Field", "Family", *FORMATS))
    click.echo(line(*["---"] * (len(FORMATS) + 2)))
    for heads, values in rows.items():
        click.echo(line(*heads, *map(format, values, FORMATS.values())))
    print_differences(DIFFERENCES.values(), differences)
    (out / "fields.png").write_bytes(samples(out / name for name in names))
    if options["model"]:
        print_table(folder, [out / name for name in names], options["split"])


if __name__ == "__main__":
    main()
