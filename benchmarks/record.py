"""Collects every benchmark's figures in runs/bench.json."""

import json
from pathlib import Path
from typing import Any

from neverreal.files import write_atomically

RESULTS = Path(__file__).resolve().parents[1] / "runs" / "bench.json"


def record(
    name: str, ours: float, rival: float | None, unit: str, higher_is_faster: bool, **notes: Any
) -> None:
    """Adds or replaces one entry. `ratio` is above 1 when we are faster, null with no rival."""
    ratio = None
    line = f"{name}: {ours:,.4g} {unit}"
    if rival is not None:
        ratio = ours / rival if higher_is_faster else rival / ours
        line += f" against {rival:,.4g}, ratio {ratio:.2f}"
    entries = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    entries[name] = {"ours": ours, "rival": rival, "unit": unit, "ratio": ratio, **notes}
    RESULTS.parent.mkdir(exist_ok=True)
    write_atomically(RESULTS, json.dumps(entries, indent=2).encode() + b"\n")
    print(line, flush=True)
