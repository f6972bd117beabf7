"""`make bench`: every benchmark that needs no GPU, each in a process of its own."""

import subprocess
import sys

if __name__ == "__main__":
    for name in ("training", "serving", "growth"):
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
