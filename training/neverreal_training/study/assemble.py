"""Putting the jobs' records together into the study's results."""

from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.data.units import classes_with_few_groups
from neverreal_training.metrics import intervals
from neverreal_training.metrics.records import DataChecks, GeneratorRecord, GeneratorScores
from neverreal_training.metrics.samples import scored_images
from neverreal_training.study import wording
from neverreal_training.study.arms import ARMS
from neverreal_training.study.results import (
    Answers,
    Cell,
    Comparison,
    DatasetSummary,
    Difference,
    Results,
    Setup,
    Worth,
)

COMPARED = [arm.name for arm in ARMS.values() if arm.baseline]
FEATURE_METRICS = ("kid", "precision", "recall")


def assemble(
    setup: Setup,
    dataset: Dataset,
    runs: Sequence[Answers],
    generators: Sequence[GeneratorRecord],
    checks: DataChecks,
) -> Results:
    """Needs every arm at every size and seed, in any order. The probe may be absent."""
    scored = scored_images(dataset, setup.split)
    by_key = {(run.size, run.arm, run.seed): run for run in runs}
    sizes = sorted({run.size for run in runs})

    def seeds_of(size: int, arm: str) -> list[Answers]:
        return [by_key[size, arm, seed] for seed in setup.seeds]

    def correct(arm: str, at: list[int]) -> NDArray[np.bool_]:
        answers = [[run.predictions for run in seeds_of(size, arm)] for size in at]
        return np.array(answers) == scored.labels

    def difference(arm: str, at: list[int]) -> Difference:
        found = intervals.difference_interval(
            correct(arm, at), correct(str(ARMS[arm].baseline), at), scored.labels, scored.groups
        )
        return Difference(
            arm=arm,
            difference=found.estimate,
            low=found.low,
            high=found.high,
            verdict=intervals.verdict(found, setup.margin, len(setup.seeds)),
        )

    classes = len(dataset.classes)
    arms = [arm.name for arm in ARMS.values() if arm.learner == "classifier"]
    cells = [_cell(seeds_of(size, arm), scored, classes) for size in sizes for arm in arms]
    comparisons = [
        Comparison(size=size, **difference(arm, [size]).model_dump())
        for size in sizes
        for arm in COMPARED
    ]
    probed = [size for size in sizes if all((size, "probe", s) in by_key for s in setup.seeds)]
    scores = sorted(
        (_with_judgement(record.scores, runs) for record in generators),
        key=lambda generator: (generator.size, generator.seed),
    )
    missing = [m for m in FEATURE_METRICS if any(getattr(g, m) is None for g in scores)]
    results = Results(
        **setup.model_dump(),
        version=version("neverreal"),
        answer="",
        dataset=_summary(dataset, scored),
        cells=cells,
        comparisons=comparisons,
        mean_over_sizes=[difference(arm, sizes) for arm in COMPARED],
        probe=[_cell(seeds_of(size, "probe"), scored, classes) for size in probed],
        worth=worth_in_photographs(cells, comparisons),
        generators=scores,
        data_checks=checks,
        missing_metrics=missing + ([] if probed == sizes else ["probe"]),
        warnings=[],
        notes=[],
    )
    few_groups = classes_with_few_groups(scored.labels, scored.groups)
    results.answer = wording.answer(results)
    results.mixed_answer = wording.mixed_answer(results)
    results.warnings = wording.warnings(results, dataset.warnings, few_groups)
    results.notes = wording.notes(results)
    return results


def worth_in_photographs(cells: Sequence[Cell], comparisons: Sequence[Comparison]) -> list[Worth]:
    """Where the real arm's best score so far first reaches each other cell's, on a log scale."""
    real = [cell for cell in cells if cell.arm == "real"]
    best = np.maximum.accumulate([cell.accuracy for cell in real])
    matching = {(c.size, c.arm) for c in comparisons if c.verdict == "matches"}
    worth = []
    for cell in cells:
        if ARMS[cell.arm].baseline != "real":
            continue
        reached = int(np.searchsorted(best, cell.accuracy))
        found = Worth(size=cell.size, arm=cell.arm, photographs=real[0].size, bound="about")
        if (cell.size, cell.arm) in matching:  # on a flat curve, noise would name any size
            found.photographs = cell.size
        elif reached == len(real):
            found.photographs, found.bound = real[-1].size, "at least"
        elif reached:
            span = slice(reached - 1, reached + 1)
            log_sizes = np.log([other.size for other in real[span]])
            found.photographs = round(np.exp(np.interp(cell.accuracy, best[span], log_sizes)))
        elif cell.accuracy < best[0]:
            found.bound = "fewer than"
        worth.append(found)
    return worth


def _cell(runs: list[Answers], scored: Images, classes: int) -> Cell:
    answers = np.array([run.predictions for run in runs])
    correct = answers == scored.labels
    found = intervals.accuracy_interval(correct, scored.labels, scored.groups)
    confusion = np.bincount((scored.labels * classes + answers).ravel(), minlength=classes**2)
    return Cell(
        size=runs[0].size,
        arm=runs[0].arm,
        accuracy=found.estimate,
        low=found.low,
        high=found.high,
        runs=correct.mean(1).tolist(),
        photographs=runs[0].photographs,
        fakes=runs[0].fakes,
        confusion=confusion.reshape(classes, classes).tolist(),
    )


def _with_judgement(scores: GeneratorScores, runs: Sequence[Answers]) -> GeneratorScores:
    """Adds what the real arm, at the size nearest the generator's, made of its fakes."""
    judgements = {
        run.size: run.accuracy_on_fakes
        for run in runs
        if (run.arm, run.seed) == ("real", scores.seed) and run.accuracy_on_fakes is not None
    }
    if not judgements:
        return scores
    nearest = min(sorted(judgements), key=lambda size: abs(size - scores.size))
    return scores.model_copy(update={"real_classifier_accuracy": judgements[nearest]})


def _summary(dataset: Dataset, scored: Images) -> DatasetSummary:
    classes = len(dataset.classes)
    return DatasetSummary(
        name=dataset.name,
        fingerprint=dataset.fingerprint,
        credit=dataset.credit,
        classes=list(dataset.classes),
        image_size=scored.pixels.shape[1],
        train=np.bincount(dataset.train.labels, minlength=classes).tolist(),
        scored=np.bincount(scored.labels, minlength=classes).tolist(),
        scored_groups=[len(np.unique(scored.groups[scored.labels == c])) for c in range(classes)],
    )
