"""Mixed good and bad requests, then faults under that load: `python -m benchmarks.serving.soak`."""

import json
import statistics
from pathlib import Path
from typing import Any

import click

from benchmarks.record import RESULTS
from benchmarks.serving import faults
from benchmarks.serving.running import Server, serving, wait_for
from benchmarks.serving.traffic import Callers, Case, cases
from neverreal import load

_SAMPLES = 20
_ALLOWED_GROWTH = 0.1
_FAULTS = {
    "embedded": (faults.abandon_uploads, faults.overload),
    "torchserve": (faults.abandon_uploads, faults.overload, faults.kill_worker, faults.kill_java),
}


@click.command()
@click.argument("backends", nargs=-1, type=click.Choice(list(_FAULTS)))
@click.option("--requests", "count", default=100_000, show_default=True)
@click.option("--model", "folder", type=click.Path(path_type=Path), help="A model folder.")
def main(backends: tuple[str, ...], count: int, folder: Path | None) -> None:
    """Soak the BACKENDS, or both, and write runs/soak-BACKEND.json. Fails on any fault."""
    model = load(folder, device="cpu")
    all_cases = cases(model)
    problems = []
    for backend in backends or _FAULTS:
        with serving("--model", model.bundle.folder, "--backend", backend) as server:
            report = _steady(server, all_cases, count) | _faulty(server, all_cases, backend)
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.with_name(f"soak-{backend}.json").write_text(json.dumps(report, indent=2))
        click.echo(f"{backend}: {json.dumps(report)}")
        if set(report.get("worker_killed", ())) - {"right", "busy", "unanswered"}:
            problems.append(f"{backend} answered wrongly when a worker died")
        if set(report["steady"]) != {"right"} or set(report["under_faults"]) - {"right", "busy"}:
            problems.append(f"{backend} answered wrongly or not at all")
        if set(report["at_shutdown"]) - {"right", "busy", "unanswered"}:
            problems.append(f"{backend} answered wrongly while it stopped")
        if report["memory_growth"] > _ALLOWED_GROWTH:
            problems.append(f"{backend} kept growing")
    if problems:
        raise click.ClickException("; ".join(problems))


def _steady(server: Server, all_cases: list[Case], count: int) -> dict[str, Any]:
    megabytes = []
    with Callers(server, all_cases) as callers:
        for sample in range(1, _SAMPLES + 1):
            _until(callers, count * sample // _SAMPLES)
            megabytes.append(round(server.megabytes()))
    # The first quarter is left out: caches and Java's heap are still filling.
    quarter = _SAMPLES // 4
    early = statistics.median(megabytes[quarter : 2 * quarter])
    growth = statistics.median(megabytes[-quarter:]) / early - 1
    return {"steady": callers.outcomes, "megabytes": megabytes, "memory_growth": round(growth, 3)}


def _faulty(server: Server, all_cases: list[Case], backend: str) -> dict[str, Any]:
    with Callers(server, all_cases) as callers:
        for fault in _FAULTS[backend]:
            _until(callers, callers.outcomes.total() + 100)
            fault(server)
    killed = {}
    if backend == "embedded":  # apart, because the dead worker's callers get no answer
        with Callers(server, all_cases) as bereft:
            _until(bereft, 100)
            faults.kill_process(server)
        killed["worker_killed"] = bereft.outcomes
    megabytes = round(server.megabytes())
    with Callers(server, all_cases) as last_callers:
        _until(last_callers, 100)
        faults.terminate(server)
    return {
        "survived": [fault.__name__ for fault in (*_FAULTS[backend], faults.terminate)],
        "under_faults": callers.outcomes,
        **killed,
        "megabytes_after_faults": megabytes,
        "at_shutdown": last_callers.outcomes,
    }


def _until(callers: Callers, total: int) -> None:
    wait_for(lambda: callers.outcomes.total() >= total, 3600)


if __name__ == "__main__":
    main()
