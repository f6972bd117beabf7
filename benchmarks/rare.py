"""Does topping up a rare class with fakes beat oversampling it?

python -m benchmarks.rare FOLDER [NAME ...]

Each data set in FOLDER has train/ and test/. Its first class is cut to ten training images.
"""

import glob
from pathlib import Path

import click

from benchmarks.fields import print_differences
from neverreal_training import Study

KEPT = 10


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--out", default="runs/rare", type=Path, help="Gets a run folder for each.")
@click.option("--per-class", default=50)
@click.option("--seeds", default=1)
def main(folder, names, out, per_class, seeds):
    click.echo(
        "| Field | Class | Recall: oversampled | topped up | Balanced: oversampled | topped up |"
    )
    click.echo("|---" * 6 + "|")
    differences = {}
    for name in names or sorted(path.name for path in folder.iterdir() if path.is_dir()):
        data = folder / name
        rare = min((data / "train").iterdir())
        cut = [glob.escape(str(file.relative_to(data))) for file in sorted(rare.iterdir())[KEPT:]]
        options = {"sizes": [per_class], "seeds": seeds, "model": False, "quiet": True}
        results = Study(data, out / name, exclude=cut, **options).run()
        cells = [results.cell(per_class, arm) for arm in ("real", "topped_up")]
        label = results.dataset.classes.index(rare.name)
        figures = [cell.per_class[label].recall for cell in cells]
        figures += [cell.balanced_accuracy for cell in cells]
        click.echo(f"| {name} | {rare.name} | {' | '.join(f'{100 * x:.1f}' for x in figures)} |")
        differences[name] = [
            next(each for each in results.rare_classes if each.label == rare.name),
            next(each for each in results.comparisons if each.arm == "topped_up"),
        ]
    print_differences(["Topped up − oversampled: its recall", "balanced accuracy"], differences)


if __name__ == "__main__":
    main()
