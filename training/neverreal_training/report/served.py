"""The served classifiers of a model, side by side."""

from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

import neverreal
from neverreal.manifest import Manifest
from neverreal_training.report.tables import percent, points
from neverreal_training.study.results import Teaching


@dataclass(frozen=True)
class ServedRow:
    """As text. The baseline's row has no size or speed."""

    name: str
    balanced: str
    accuracy: str
    cross_validated: str = ""
    megabytes: str = ""
    milliseconds: str = ""
    default: bool = False
    method: str = ""


@dataclass(frozen=True)
class Served:
    """A published model, as the terminal and the report show it."""

    manifest: Manifest
    rows: list[ServedRow]
    teaching: Teaching | None = None

    @property
    def taught(self) -> str:
        return teaching_sentence(self.teaching) if self.teaching else ""


HEADINGS = ("Classifier", "Balanced, %", "Plain, %", "Folds, %", "MB", "ms/image")


def served_rows(folder: Path) -> list[ServedRow]:
    """Times each classifier on one core of this machine. The last row is the majority baseline."""
    model = neverreal.load(folder, device="cpu")
    manifest, rows = model.manifest, []
    for name, card in manifest.classifiers.items():
        (score,) = card.accuracies.values()
        balanced, low, high = (
            percent(value or 0.0, 1)
            for value in (score.balanced_accuracy, score.balanced_low, score.balanced_high)
        )
        megabytes = (model.bundle.folder / f"classifier-{name}.onnx").stat().st_size / 1e6
        milliseconds = 1000 * model.networks.seconds[f"classifier-{name}"]
        rows.append(
            ServedRow(
                name,
                f"{balanced} ({low}–{high})",
                percent(score.accuracy, 1),
                "" if card.cross_validated is None else percent(card.cross_validated, 1),
                f"{megabytes:.2f}",
                f"{milliseconds:.2f}" if milliseconds < 10 else f"{milliseconds:.0f}",
                name == manifest.default_classifier,
                card.method,
            )
        )
    chance = percent(1 / len(manifest.classes), 1)
    return [*rows, ServedRow("majority class", chance, percent(score.majority or 0.0, 1))]


def teaching_sentence(teaching: Teaching) -> str:
    gap = (teaching.with_fakes - teaching.without_fakes, teaching.low, teaching.high)
    gain, low, high = (points(value, 1) for value in gap)
    return (
        f"Taught with fakes, the distilled classifier scores {percent(teaching.with_fakes, 1)}%; "
        f"with the same teacher and only photographs, {percent(teaching.without_fakes, 1)}%. "
        f"That is {gain} points ({low}, {high}), from one seed, which gives no verdict."
    )


def print_served(rows: list[ServedRow], console: Console) -> None:
    table = Table(
        Column(HEADINGS[0], no_wrap=True),
        *(Column(heading, justify="right", no_wrap=True) for heading in HEADINGS[1:]),
        box=box.HORIZONTALS,
        show_edge=False,
        pad_edge=False,
        padding=0,
        caption="Accuracy on the scored images, and balanced accuracy on folds of the training "
        "images, which picks the default. Speed is on one core.",
        caption_justify="left",
    )
    for row in rows:
        table.add_row(
            f"{row.name} (default)" if row.default else row.name,
            *(row.balanced, row.accuracy, row.cross_validated, row.megabytes, row.milliseconds),
            style="bold" if row.default else None,
        )
    console.print(table)
