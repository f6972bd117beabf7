"""How long the short commands take, start-up included: `python -m benchmarks.commands`."""

import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.record import record

# In order: the later ones read what the earlier ones wrote.
COMMANDS = {
    "help": "--help",
    "grid_help": "grid --help",
    "generate_1": "generate banana --seed 0 --out one",
    "generate_5000": "generate apple --count 5000 --seed 0 --out many",
    "generate_5000_more": "generate orange --count 5000 --seed 0 --out many",
    "classify_1": "classify one",
    "classify_10000": "classify many --json",
    "check_10000": "check many",
    "export": "export --out archives",
}
ROUNDS = 3


def seconds_for(arguments, folder):
    started = time.perf_counter()
    command = [sys.executable, "-m", "neverreal", *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append([seconds_for(arguments, folder) for arguments in COMMANDS.values()])
    for name, seconds in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        record(f"command_{name}", statistics.median(seconds), None, "s", False)
