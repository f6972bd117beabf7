"""The report's charts, as SVG. They are drawn small, so that their text reads on a phone."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neverreal_training.study.arms import ARMS
from neverreal_training.study.results import Results

Point = tuple[str, int, float, float, float]  # arm, size, estimate, low, high

PHASE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "neverreal",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#b9b6ae",
    "axes.labelcolor": "#565b62",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e6e0",
    "xtick.color": "#565b62",
    "ytick.color": "#565b62",
    "ytick.left": False,
}


@matplotlib.rc_context(STYLE)
def accuracy_chart(results: Results) -> bytes:
    figure, axes = _by_size(results, "Balanced accuracy, %")
    cells = results.cells + results.probe
    _series(axes, results, [(cell.arm, cell.size, *cell.balanced()) for cell in cells])
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, min(top, 100 + (100 - bottom) * 0.03))
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def difference_chart(results: Results) -> bytes:
    figure, axes = _by_size(results, "Against photographs, points")
    axes.axhspan(-100 * results.margin, 100 * results.margin, color="#009e73", alpha=0.13, lw=0)
    axes.axhline(0, color=ARMS["real"].colour, lw=1)
    found = results.comparisons
    _series(axes, results, [(c.arm, c.size, c.difference, c.low, c.high) for c in found])
    return _svg(figure)


def phase_colours(log: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(line["phase"] for line in log), cycle(PHASE_COLOURS)))


@matplotlib.rc_context(STYLE)
def training_charts(log: Sequence[Mapping[str, Any]]) -> dict[str, bytes]:
    """One chart per logged quantity. A loss that the recipe does not use is logged as zero."""
    logged = (name for line in log for name, value in line.items() if value)
    names = dict.fromkeys(name for name in logged if name not in ("step", "phase"))
    charts = {}
    for name in names:
        figure = Figure(figsize=(3, 1.9))
        axes = figure.add_axes((0.19, 0.23, 0.76, 0.72), xlabel="Step")
        for phase, colour in phase_colours(log).items():
            lines = [line for line in log if line["phase"] == phase and name in line]
            steps, values = ([line[key] for line in lines] for key in ("step", name))
            axes.plot(steps, values, color=colour, lw=1.2, marker="." if len(lines) < 20 else "")
        axes.locator_params(nbins=4)
        charts[name] = _svg(figure)
    return charts


def _by_size(results: Results, label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.9, 3.5))
    axes = figure.add_axes((0.14, 0.17, 0.85, 0.81), xlabel="Size (images per class)", ylabel=label)
    sizes = results.sizes
    crowded = len(sizes) > 8
    axes.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes], rotation=40 * crowded)
    axes.set_xlim(-0.5, len(sizes) - 0.5)
    return figure, axes


def _series(axes: Axes, results: Results, points: Sequence[Point]) -> None:
    arms = [arm for arm in ARMS.values() if any(point[0] == arm.name for point in points)]
    for place, arm in enumerate(arms):
        own = [point for point in points if point[0] == arm.name]
        places = np.array([results.sizes.index(point[1]) for point in own])
        shifted = places + (place - (len(arms) - 1) / 2) / 7
        values, low, high = 100 * np.array([point[2:] for point in own]).T
        axes.vlines(shifted, low, high, color=arm.colour, lw=1.3, alpha=0.55)
        line = ":" if arm.learner == "probe" else "-"
        axes.plot(shifted, values, arm.marker + line, color=arm.colour, lw=1.4, ms=4.5)


def _svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    empty = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(content, format="svg", transparent=True, metadata=empty)
    return content.getvalue()
