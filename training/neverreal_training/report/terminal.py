"""The results in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from neverreal.terminal import printable
from neverreal_training.report.tables import percent, points, sections
from neverreal_training.study.results import Results

VERDICT_STYLES = {"matches": "green", "better": "cyan", "worse": "red", "inconclusive": "yellow"}


def print_results(results: Results, console: Console | None = None) -> None:
    console = console or Console()
    table = Table(
        Column("Size", justify="right"),
        "Arm",
        Column("Accuracy, %", justify="right"),
        Column("Against real, points", justify="right"),
        "Verdict",
        box=box.HORIZONTALS,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for section in sections(results):
        for row in section:
            texts: list[str | Text] = [row.size if row is section[0] else "", row.arm, ""]
            if cell := row.cell:
                texts[2] = f"{percent(cell.accuracy)} ({percent(cell.low)}–{percent(cell.high)})"
            if gap := row.difference:
                texts.append(f"{points(gap.difference)} ({points(gap.low)}, {points(gap.high)})")
                texts.append(Text(gap.verdict, VERDICT_STYLES[gap.verdict]))
            table.add_row(*texts)
        table.add_section()
    console.print(table)
    console.print()
    console.print(Text(f"{results.answer} {results.mixed_answer}", "bold"), soft_wrap=True)
    for warning in results.warnings:
        console.print(Text.assemble(("Warning: ", "yellow"), printable(warning)), soft_wrap=True)
