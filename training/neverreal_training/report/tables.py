"""The numbers as people read them, the same in the terminal and on the page."""

from dataclasses import dataclass

from neverreal_training.study.results import Cell, Difference, Results


@dataclass(frozen=True)
class Row:
    size: str
    arm: str
    cell: Cell | None
    difference: Difference | None


def sections(results: Results) -> list[list[Row]]:
    """One section of rows per size, then one for the mean over sizes."""
    compared: dict[tuple[int, str], Difference] = {
        (found.size, found.arm): found for found in results.comparisons + results.probe_comparisons
    }
    found = [
        [
            Row(f"{size:,}", cell.arm, cell, compared.get((size, cell.arm)))
            for cell in results.all_cells
            if cell.size == size
        ]
        for size in results.sizes
    ]
    if len(found) > 1:
        found.append([Row("Mean", mean.arm, None, mean) for mean in results.mean_over_sizes])
    return found


def largest(results: Results) -> list[Cell]:
    return [cell for cell in results.all_cells if cell.size == results.sizes[-1]]


def percent(fraction: float, digits: int = 2) -> str:
    return f"{fraction * 100:.{digits}f}"


def points(fraction: float, digits: int = 2) -> str:
    return f"{fraction * 100:+z.{digits}f}".replace("-", "−")
