"""The `reference` recipe's study, cut to fewer epochs.

python -m benchmarks.reference DATA --epochs N [--out runs/reference-short] [--workers N]

All 100 epochs are `neverreal grid DATA --recipe reference`.
"""

from dataclasses import replace

import click

from neverreal_training import Study
from neverreal_training.recipes import RECIPES

EPOCHS = 100


@click.command()
@click.argument("data")
@click.option("--epochs", type=click.IntRange(1, EPOCHS - 1), required=True)
@click.option("--out", default="runs/reference-short")
@click.option("--workers", type=int)
def main(data, epochs, out, workers):
    whole, name = RECIPES["reference"], f"reference-{epochs}-epochs"
    steps = round(whole.generator.adversarial_steps * epochs / EPOCHS)
    RECIPES[name] = replace(
        whole,
        name=name,
        method=whole.method.replace(f"{EPOCHS} epochs", f"only {epochs} of its {EPOCHS} epochs"),
        generator=replace(whole.generator, adversarial_steps=steps),
    )
    Study(data, out, recipe=name, workers=workers, model=False).run()


if __name__ == "__main__":
    main()
