"""Writing a study's results and its report."""

from collections.abc import Sequence
from pathlib import Path

from neverreal.files import write_atomically
from neverreal_training.data.listing import csv_bytes
from neverreal_training.data.wording import shareable
from neverreal_training.metrics.records import GeneratorRecord
from neverreal_training.report.files import Copy, copies_csv, most_missed, predictions_csv
from neverreal_training.report.page import render_page
from neverreal_training.report.served import Served
from neverreal_training.study.cells import Scorer
from neverreal_training.study.results import Results


def write_outputs(
    out: Path,
    results: Results,
    generators: Sequence[GeneratorRecord],
    scorer: Scorer,
    copies: Sequence[Copy] = (),
    provisional: bool = False,
    served: Served | None = None,
) -> None:
    """A provisional report comes alone, so that a program never takes it for the results."""
    # The page may name files; results.json may not.
    named = {shareable(warning): warning for warning in scorer.trials.dataset.warnings}
    shown = results.model_copy(update={"warnings": [named.get(w, w) for w in results.warnings]})
    page = render_page(shown, generators, most_missed(scorer), copies, provisional, served)
    write_atomically(out / "report.html", page.encode())
    if provisional:
        return
    write_atomically(out / "results.csv", _every_run(results))
    write_atomically(out / "predictions.csv", predictions_csv(scorer))
    if results.protocol == "audit":
        write_atomically(out / "copies.csv", copies_csv(copies))
    write_atomically(out / "results.json", f"{results.model_dump_json(indent=1)}\n".encode())


def _every_run(results: Results) -> bytes:
    rows = (
        (cell.size, cell.arm, seed, accuracy, cell.photographs, cell.fakes, balanced)
        for cell in results.all_cells
        for seed, accuracy, balanced in zip(
            results.seeds, cell.runs, cell.balanced_runs, strict=True
        )
    )
    header = ("size", "arm", "seed", "accuracy", "photographs", "fakes", "balanced_accuracy")
    return csv_bytes([header, *rows]).replace(b"\r\n", b"\n")
