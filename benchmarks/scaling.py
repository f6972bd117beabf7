"""How a study scales past one machine.

python -m benchmarks.scaling estimate RUN    from the job lengths in a finished run's folder
python -m benchmarks.scaling overhead DATA   what Ray adds to each job, beside the local pool
"""

import heapq
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

import click

from benchmarks.record import record
from neverreal.errors import NeverrealError
from neverreal_training import Study
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Receipt


def study_receipts(run: Path) -> dict[str, Receipt]:
    receipts = RunFolder(run).receipts().items()
    return {job: receipt for job, receipt in receipts if receipt.kind not in ("served", "export")}


def makespan(receipts: Mapping[str, Receipt], workers: int, overhead: float = 0.0) -> float:
    """Replays the jobs, longest chain first as the scheduler does, on identical workers."""

    def chain(job: str) -> float:
        users = [chain(user) for user, receipt in receipts.items() if job in receipt.needs]
        return receipts[job].seconds + max(users, default=0.0)

    waiting, done, now = sorted(receipts, key=chain, reverse=True), set[str](), 0.0
    running: list[tuple[float, str]] = []
    while waiting or running:
        ready = [job for job in waiting if done.issuperset(receipts[job].needs)]
        for job in ready[: workers - len(running)]:
            waiting.remove(job)
            heapq.heappush(running, (now + receipts[job].seconds + overhead, job))
        now, job = heapq.heappop(running)
        done.add(job)
    return now


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--overhead", default=0.0, help="Seconds added to each job.")
def estimate(run: Path, overhead: float) -> None:
    try:
        state, receipts = RunFolder(run).state, study_receipts(run)
    except NeverrealError as error:
        raise click.ClickException(str(error)) from None
    if not state.sizes:
        raise click.ClickException(f"{run} holds no finished study: give the --out of a grid.")
    lengths = [receipt.seconds for receipt in receipts.values()]
    click.echo(f"Measured: {state.seconds:.0f} s on {'; '.join(state.hardware)}.")
    click.echo(
        f"{len(lengths)} jobs, {sum(lengths):.0f} s in all, the longest {max(lengths):.0f} s."
    )
    if resumed := sum(receipt.resumed for receipt in receipts.values()):
        click.echo(f"{resumed} of them resumed from a checkpoint, so these estimates are too low.")
    click.echo("\n| Workers | Estimate, without start-up |\n|---|---|")
    for workers in (2, 16, 64):
        click.echo(f"| {workers} | {makespan(receipts, workers, overhead):.0f} s |")


@main.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--ray", "address", default="local", help="The cluster to measure.")
def overhead(data: Path, address: str) -> None:
    """One job at a time, so that none waits in a queue."""
    per_job = {}
    for name, ray in (("Pool", None), ("Ray", address)):
        with tempfile.TemporaryDirectory() as out:
            options = {"recipe": "smoke", "sizes": [10], "seeds": 3, "model": False, "quiet": True}
            results = Study(data, out, workers=1, ray=ray, **options).run()  # type: ignore[arg-type]
            receipts = study_receipts(Path(out)).values()
        per_job[name] = statistics.median(r.turnaround_seconds - r.seconds for r in receipts)
        start_up = results.seconds - sum(receipt.turnaround_seconds for receipt in receipts)
        click.echo(f"{name}: {start_up:.1f} s to start, then {per_job[name] * 1000:.0f} ms a job")
    record(
        "ray_job_overhead", per_job["Ray"] * 1000, None, "ms", False, pool=per_job["Pool"] * 1000
    )


if __name__ == "__main__":
    main()
