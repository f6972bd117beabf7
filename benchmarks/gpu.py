"""Every GPU measurement. Each part takes minutes at most; run it again and it goes on.

python -m benchmarks.gpu DATA [--out runs/gpu] [--part NAME ...]
"""

from pathlib import Path

import click
import numpy as np
import torch

import neverreal
from benchmarks.record import record
from benchmarks.training import BULK, reference_steps, timed
from neverreal.errors import NeverrealError
from neverreal_training import Study
from neverreal_training.engine.devices import resolve_device


def grid(data, out):
    results = Study(data, out / "grid", device="cuda", model=False).run()
    record("gpu_grid", results.seconds, None, "seconds", False, hardware=results.hardware)


def reference(data, out):
    results = Study(data, out / "reference", recipe="reference", device="cuda", model=False).run()
    record("gpu_reference_grid", results.seconds, None, "seconds", False, hardware=results.hardware)


def step(data, out):
    # The rival keeps PyTorch's defaults, under which convolutions already use TF32.
    reference_steps(resolve_device("cuda"), "gpu_reference_step_vs_eager")


def generate(data, out):
    on_cpu = neverreal.load(device="cpu")
    label, gpu = on_cpu.classes[0], resolve_device("cuda")
    expected = on_cpu.generate(label, 256, seed=0).astype(int)
    for runtime in ("torchscript", "onnx"):
        try:
            model = neverreal.load(runtime=runtime, device="cuda")
        except NeverrealError as error:
            click.echo(f"{runtime}: not measured. {error}")
            continue
        seconds = timed(lambda model=model: model.generate(label, BULK, seed=0), gpu, 5)
        record(
            *(f"gpu_generate_{runtime}", BULK / seconds, None, "images a second", True),
            levels_from_cpu=int(np.abs(model.generate(label, 256, seed=0) - expected).max()),
            hardware=torch.cuda.get_device_name(gpu),
        )


PARTS = {part.__name__: part for part in (grid, reference, step, generate)}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), default="runs/gpu", show_default=True)
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True)
def main(data, out, parts):
    try:
        for name in parts or PARTS:
            PARTS[name](data, out)
    except NeverrealError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
