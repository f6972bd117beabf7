"""The results in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from neverreal.terminal import printable
from neverreal_training.report.tables import largest, percent, points, sections
from neverreal_training.study.arms import ARMS
from neverreal_training.study.results import Results

VERDICT_STYLES = {"matches": "green", "better": "cyan", "worse": "red", "inconclusive": "yellow"}
MOST_CLASSES = 12


def print_results(results: Results, console: Console) -> None:
    console.print()
    console.print(Text(printable(results.recommendation), "bold"), soft_wrap=True)
    for table in (_verdicts(results), _recalls(results)):
        console.print()
        console.print(table)
    console.print()
    console.print(Text(printable(f"{results.answer} {results.mixed_answer}")), soft_wrap=True)
    for warning in results.warnings:
        console.print(Text.assemble(("Warning: ", "yellow"), printable(warning)), soft_wrap=True)


def _verdicts(results: Results) -> Table:
    table = _table(
        Column("Size", justify="right"),
        Column("Arm"),
        Column("Balanced accuracy", justify="right"),
        Column("Against no fakes", justify="right"),
        Column("Verdict"),
    )
    for section in sections(results):
        for row in section:
            score, gap, verdict = "", "", Text()
            if row.cell:
                score = "{} ({}–{})".format(*(percent(value, 1) for value in row.cell.balanced()))
            if found := row.difference:
                ends = (points(value, 1) for value in (found.difference, found.low, found.high))
                gap, verdict = (
                    "{} ({}, {})".format(*ends),
                    Text(found.verdict, VERDICT_STYLES[found.verdict]),
                )
            if row.cell and row.cell.failed:
                verdict = Text("failed", "bold red")
            table.add_row(row.size if row is section[0] else "", row.arm, score, gap, verdict)
        table.add_section()
    return table


def _recalls(results: Results) -> Table:
    cells = [cell for cell in largest(results) if ARMS[cell.arm].learner == "classifier"]
    table = _table(
        Column(f"Recall at {results.sizes[-1]:,}", overflow="fold"),
        Column("Photographs", justify="right"),
        *(Column(cell.arm, justify="right") for cell in cells),
    )
    rows = sorted(zip(*(cell.per_class for cell in cells), strict=True), key=lambda r: r[0].recall)
    for row in rows[:MOST_CLASSES]:
        recalls = (f"{100 * s.recall:.0f} ({100 * s.low:.0f}–{100 * s.high:.0f})" for s in row)
        table.add_row(Text(printable(row[0].label)), f"{row[0].photographs:,}", *recalls)
    if len(rows) > MOST_CLASSES:
        table.add_row(f"{len(rows) - MOST_CLASSES} better ones")
    return table


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=0)
