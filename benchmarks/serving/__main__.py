"""Measures the service into runs/bench.json: `python -m benchmarks.serving [NAME…]`."""

import shutil
from pathlib import Path

import click

from benchmarks.serving import alone, pretrained
from benchmarks.serving.races import RACES, Races
from neverreal import load

MEASURES = {pretrained.NAME: pretrained.race, **alone.MEASURES}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*RACES, *MEASURES]))
@click.option("--model", "folder", type=click.Path(path_type=Path), help="A model folder.")
@click.option("--seconds", default=3, show_default=True, help="Length of one round of load.")
def main(names: tuple[str, ...], folder: Path | None, seconds: int) -> None:
    """Measure the NAMES, or everything. Run it on a quiet machine."""
    if not shutil.which("wrk"):
        raise click.ClickException("The load generator is missing: `apt-get install wrk`.")
    model = load(folder, device="cpu")
    races = Races(model, seconds)
    for name in names or [*RACES, *MEASURES]:
        if name in RACES:
            races.run(name)
        else:
            MEASURES[name](model, races.workloads["classify"], seconds)


if __name__ == "__main__":
    main()
