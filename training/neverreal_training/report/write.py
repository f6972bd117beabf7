"""Writing results.json, results.csv and report.html."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from neverreal.files import write_atomically
from neverreal_training.metrics.records import GeneratorRecord
from neverreal_training.report.page import render_page
from neverreal_training.study.results import Results


def write_outputs(out: Path, results: Results, generators: Sequence[GeneratorRecord]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "results.json", f"{results.model_dump_json(indent=1)}\n".encode())
    write_atomically(out / "results.csv", _every_run(results).encode())
    write_atomically(out / "report.html", render_page(results, generators).encode())


def _every_run(results: Results) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["size", "arm", "seed", "accuracy", "photographs", "fakes"])
    writer.writerows(
        [cell.size, cell.arm, seed, accuracy, cell.photographs, cell.fakes]
        for cell in results.cells + results.probe
        for seed, accuracy in zip(results.seeds, cell.runs, strict=True)
    )
    return text.getvalue()
