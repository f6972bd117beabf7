"""Training and bulk generation against the original recipe in plain PyTorch.

python -m benchmarks.training [--grid RUN_FOLDER]
"""

import json
import statistics
import time
from pathlib import Path

import click
import numpy as np
import torch

import neverreal
from benchmarks import plain
from benchmarks.record import record
from neverreal.cores import available_cores
from neverreal_training import read_results
from neverreal_training.data.dataset import Images
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import resolve_device, uses_bf16
from neverreal_training.engine.loop import prepare
from neverreal_training.generators.scratch.train import build
from neverreal_training.recipes import RECIPES

CRITIC_STEPS, GENERATOR_STEPS = 6100, 2033
BULK = 10_000


def timed(action, device, repeats):
    """Median seconds, after one call that is not counted."""
    seconds = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        action()
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:])


def reference_steps(device, name="reference_step_vs_eager"):
    """Records the ratio, and returns the seconds that the whole plain recipe would take."""
    repeats = 30 if device.type == "cuda" else 1
    # The rival goes first: our path changes how the process allocates memory.
    rival = plain.Training(device)
    critic = timed(rival.critic_step, device, repeats)
    generator = timed(rival.generator_step, device, repeats)

    pixels = np.random.default_rng(0).integers(0, 256, (300, 64, 64, 3), dtype=np.uint8)
    photos = Images(pixels, np.arange(300) % plain.CLASSES, np.arange(300))
    job = TrainContext(plain.CLASSES, 0, True, device, Path())
    steps = build(photos, RECIPES["reference"].generator, job)
    ours = timed(prepare(steps.adversarial, steps, torch.ones((), device=device)), device, repeats)
    unit = "seconds for three critic steps and one generator step"
    record(name, ours, 3 * critic + generator, unit, False, networks="same", bf16=uses_bf16(device))
    return CRITIC_STEPS * critic + GENERATOR_STEPS * generator


def bulk_generation():
    model, cpu = neverreal.load(device="cpu"), torch.device("cpu")
    ours = BULK / timed(lambda: model.generate(model.classes[0], BULK, seed=0), cpu, 1)
    generator, labels = plain.Generator().eval(), torch.zeros(16, dtype=torch.long)

    @torch.inference_mode()
    def eager_batch():  # small enough to stay in the cache
        images = generator(torch.randn(len(labels), plain.LATENT), labels)
        return (images * 127.5 + 128).to(torch.uint8)

    rival = len(labels) / timed(eager_batch, cpu, 60)
    record("bulk_generate_vs_eager", ours, rival, "images a second", True, networks="differ")


def default_grid_seconds(run):
    results, fast = read_results(run / "results.json"), RECIPES["fast"].for_filmed_images()
    sizes = sorted({cell.size for cell in results.cells})
    today = json.loads(json.dumps(fast.described()))
    found = (results.recipe, results.protocol, len(results.seeds), sizes)
    if found != (
        today,
        fast.protocol,
        fast.seeds,
        [100, 200, 400, 800, 1300],
    ):
        raise click.ClickException(f"{run} is not the default grid of today's recipe on the fruit.")
    return results.seconds


@click.command()
@click.option(
    "--grid",
    type=click.Path(path_type=Path),
    default="runs/grid",
    show_default=True,
    help="A finished default grid of this code on this machine.",
)
def main(grid):
    torch.set_num_threads(available_cores())
    bulk_generation()
    rival = reference_steps(resolve_device("cpu"))
    if (grid / "results.json").exists():
        ours = default_grid_seconds(grid)
        record("grid_vs_reference", ours, rival, "seconds", False, networks="differ")
    else:
        click.echo(f"grid_vs_reference: left out, as {grid} holds no study. Run `make grid` first.")


if __name__ == "__main__":
    main()
