"""The peak memory of a running process and all its workers, such as a grid's.

python -m benchmarks.memory PID
"""

import time
from contextlib import suppress

import click
import psutil

from benchmarks.record import record


@click.command()
@click.argument("pid", type=int)
def main(pid):
    parent, peak = psutil.Process(pid), 0
    with suppress(psutil.NoSuchProcess):
        while parent.status() != psutil.STATUS_ZOMBIE:
            resident = 0
            for process in (parent, *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    resident += process.memory_info().rss
            peak = max(peak, resident)
            time.sleep(0.5)
    record("grid_peak_memory", peak / 1e9, None, "GB resident, summed over processes", False)


if __name__ == "__main__":
    main()
