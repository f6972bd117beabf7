"""report.html: one file that needs no network and runs no script."""

import io
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from PIL import Image

from neverreal_training.metrics import alarms
from neverreal_training.metrics.records import COPY_QUANTILE, TWIN_QUANTILE, GeneratorRecord
from neverreal_training.metrics.samples import SPLIT_NAMES
from neverreal_training.report import charts, html, tables
from neverreal_training.report.files import Copy, Missed
from neverreal_training.report.served import Served
from neverreal_training.study.arms import ARMS
from neverreal_training.study.results import Results

YARDSTICKS = {
    "test": "test images",
    "val": "validation images",
    "unseen": "training photographs that it did not see",
    "leave-one-out": "of its own photographs, each against the others",
}


def render_page(
    results: Results,
    generators: Sequence[GeneratorRecord],
    missed: Sequence[Missed] = (),
    copies: Sequence[Copy] = (),
    provisional: bool = False,
    served: Served | None = None,
) -> str:
    side = results.dataset.image_size
    environment = html.environment()
    environment.filters |= {
        "rows": lambda picture: _strips(picture, side, across=True),
        "columns": lambda picture: _strips(picture, side, across=False),
    }
    environment.tests |= {"copying": alarms.copies_training}
    records = sorted(generators, key=lambda record: (record.scores.size, -record.scores.seed))
    return environment.get_template("report.html").render(
        results=results,
        data=results.dataset,
        split=SPLIT_NAMES[results.split],
        alarming=any(alarms.memorises(g) or alarms.copies_test(g) for g in results.generators),
        sections=tables.sections(results),
        largest=tables.largest(results),
        missed=missed,
        copies=copies,
        provisional=provisional,
        served=served,
        accuracy_chart=charts.accuracy_chart(results),
        difference_chart=charts.difference_chart(results),
        shown=records[-1],
        compared=_worth_comparing(records),
        training_charts=charts.training_charts(records[-1].log),
        duration=timedelta(seconds=round(results.seconds)),
        arms=ARMS,
        phases=charts.phase_colours(records[-1].log),
        yardsticks=YARDSTICKS,
        feature_network=records[-1].scores.feature_network,
        copy_quantile=COPY_QUANTILE,
        twin_quantile=TWIN_QUANTILE,
    )


def _worth_comparing(records: list[GeneratorRecord]) -> list[GeneratorRecord]:
    """The generator that copies most: of all, at the smallest size and at the largest."""
    ranked = sorted(records, key=lambda record: record.scores.copy_rate)
    worst = {record.scores.size: record for record in ranked}
    return [worst[size] for size in sorted({min(worst), ranked[-1].scores.size, max(worst)})]


def _strips(picture: bytes, side: int, across: bool) -> list[str]:
    """A sheet cut into its rows or columns, so that the page can label and wrap them."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)))
    axis = 0 if across else 1
    strips = np.split(pixels, pixels.shape[axis] // side, axis)
    return [
        html.picture(Image.fromarray(strip), quality=95 if side <= 64 else 80) for strip in strips
    ]
