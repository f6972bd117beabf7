"""`make bench`: the benchmarks that need no GPU, each in a process of its own."""

import subprocess
import sys

import click

PARTS = ("training", "serving", "commands", "calls", "growth")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts):
    """Measure the PARTS, or everything, into runs/bench.json. Run it on a quiet machine."""
    for part in parts or PARTS:
        if status := subprocess.run([sys.executable, "-m", f"benchmarks.{part}"]).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main()
