"""Running training steps: seeded by step, logged, checkpointed, and captured on a GPU."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from neverreal.allocator import keep_freed_memory
from neverreal.errors import NeverrealError
from neverreal.files import write_atomically
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.weights import load_weights, save_weights

CHECKPOINT = "checkpoint.safetensors"
LOG = "log.jsonl"
CHECKPOINT_SECONDS = 15.0
PREVIEW_SECONDS = 120.0
LOG_LINES_PER_PHASE = 40

# Takes the share of the peak learning rate, changes the state in place, and returns its losses.
Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    step: Step
    losses: tuple[str, ...]
    schedule: Callable[[float], float]  # `lr_scale` at a share of the steps
    cost: float = 1.0  # of one step, beside the other phases'
    on_milestone: Callable[[int], None] = lambda step: None  # called halfway and at the end
    # Called by the clock between milestones, so it must change nothing that a step reads.
    preview: Callable[[int], None] = lambda step: None
    capture: bool = True


def seed_for(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


def reseed(device: torch.device, *keys: int) -> None:
    seed = seed_for(*keys)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.init()
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


def ramp_and_decay(share: float, floor: float = 0.0) -> float:
    return min(0.02 + 25 * share, 1.0, floor + 1.7 * (1 - share))


def prepare(
    step: Step, state: nn.Module, lr_scale: Tensor, capture: bool = True
) -> Callable[[], Tensor]:
    """`step` on the tuned path. On a GPU that is a graph, as launches cost more than the work."""

    def run() -> Tensor:
        with mixed_precision(lr_scale.device):
            return step(lr_scale).detach()

    if lr_scale.device.type != "cuda" or not capture:
        keep_freed_memory()
        return run
    torch.cuda.set_device(lr_scale.device)
    before = {name: tensor.clone() for name, tensor in state.state_dict().items()}
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=True):
        with torch.cuda.stream(stream):
            run()  # libraries set themselves up on first use, which a graph cannot hold
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            losses = run()
    state.load_state_dict(before)

    def replay() -> Tensor:
        graph.replay()
        return losses

    return replay


def run_phases(phases: Sequence[Phase], state: nn.Module, context: TrainContext) -> None:
    """Train `state`, which holds everything that a step changes, from its checkpoint if any."""
    loop = _Loop(state, context, work=sum(phase.steps * phase.cost for phase in phases))
    steps_before, work_before = 0, 0.0
    for phase in phases:
        if loop.done - steps_before < phase.steps:
            loop.finish(phase, loop.done - steps_before, work_before)
        steps_before += phase.steps
        work_before += phase.steps * phase.cost


class _Loop:
    def __init__(self, state: nn.Module, context: TrainContext, work: float) -> None:
        self.state, self.context, self.work = state, context, work
        self.done, self.log, self.saved_totals = 0, "", None
        context.folder.mkdir(parents=True, exist_ok=True)
        if (context.folder / CHECKPOINT).exists():
            tensors, note = load_weights(context.folder / CHECKPOINT)
            # A format 1 checkpoint also holds tensors that no step reads.
            state.load_state_dict({name: tensors[name] for name in state.state_dict()})
            self.done, self.log, self.saved_totals = note["step"], note["log"], note["totals"]
        write_atomically(context.folder / LOG, self.log.encode())
        self.saved_at = self.shown_at = time.monotonic()

    def finish(self, phase: Phase, start: int, work_before: float) -> None:
        device = self.context.device
        lr_scale = torch.zeros((), device=device)
        step = prepare(phase.step, self.state, lr_scale, phase.capture)
        totals = torch.tensor(
            self.saved_totals if start else [0.0] * len(phase.losses), device=device
        )
        log_every = -(-phase.steps // LOG_LINES_PER_PHASE)
        for index in range(start, phase.steps):
            reseed(device, self.context.seed, self.done + 1)
            lr_scale.fill_(phase.schedule(index / phase.steps))
            totals += step()
            self.done += 1
            milestone = index + 1 in (phase.steps // 2, phase.steps)
            shows = milestone or time.monotonic() - self.shown_at >= PREVIEW_SECONDS
            saves = time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS
            if (index + 1) % log_every == 0 or index + 1 == phase.steps:
                self._write_log(phase, _finite(totals / (index % log_every + 1), phase, self.done))
                totals.zero_()
            self.context.progress((work_before + (index + 1) * phase.cost) / self.work)
            if shows or saves:
                _finite(totals, phase, self.done)
            if shows:
                (phase.on_milestone if milestone else phase.preview)(self.done)
                self.shown_at = time.monotonic()
            if saves:
                note = {"step": self.done, "log": self.log, "totals": totals.tolist()}
                save_weights(self.context.folder / CHECKPOINT, self.state.state_dict(), note)
                self.saved_at = time.monotonic()

    def _write_log(self, phase: Phase, losses: dict[str, float]) -> None:
        line = json.dumps({"step": self.done, "phase": phase.name, **losses}) + "\n"
        with (self.context.folder / LOG).open("a") as file:
            file.write(line)
        self.log += line


def _finite(values: Tensor, phase: Phase, step: int) -> dict[str, float]:
    losses = dict(zip(phase.losses, values.tolist(), strict=True))
    for name, value in losses.items():
        if not np.isfinite(value):
            raise NeverrealError(
                f"Training diverged: the {name} loss was {value} by step {step} "
                f"({phase.name} phase). Try another --seed, or NEVERREAL_BF16=0."
            )
    return {name: float(f"{value:.5g}") for name, value in losses.items()}
