"""Putting the jobs' records together into the study's results."""

from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from neverreal.manifest import Manifest
from neverreal_training.data.units import classes_with_few_groups
from neverreal_training.data.wording import shareable
from neverreal_training.metrics.records import DataChecks, GeneratorScores
from neverreal_training.study import wording
from neverreal_training.study.arms import ARMS
from neverreal_training.study.cells import Scorer
from neverreal_training.study.recommendation import recommend
from neverreal_training.study.results import (
    Cell,
    Comparison,
    DatasetSummary,
    RecallComparison,
    Results,
    Setup,
    Worth,
)
from neverreal_training.study.trials import Trials

FEATURE_METRICS = ("kid", "precision", "recall")


def assemble(
    setup: Setup,
    scorer: Scorer,
    generators: Sequence[GeneratorScores],
    checks: DataChecks,
    model: Manifest | None = None,
) -> Results:
    trials = scorer.trials
    cells = [scorer.cell(size, arm) for size, arm in scorer.runs]
    comparisons = [
        Comparison(size=size, **scorer.difference(arm, [size]).model_dump())
        for size, arm in scorer.runs
        if (size, ARMS[arm].baseline) in scorer.runs
    ]
    trained = [cell for cell in cells if ARMS[cell.arm].learner == "classifier"]
    probed = [cell for cell in cells if ARMS[cell.arm].learner == "probe"]
    against_real = [found for found in comparisons if found.baseline == "real"]
    sizes_of = {c.arm: [d.size for d in against_real if d.arm == c.arm] for c in against_real}
    scores = sorted(
        (_with_judgement(generator, scorer) for generator in generators),
        key=lambda generator: (generator.size, generator.seed),
    )
    missing = [m for m in FEATURE_METRICS if any(getattr(g, m) is None for g in scores)]
    if any((cell.size, "probe") not in scorer.runs for cell in trained):
        missing.append("probe")
    results = Results(
        **setup.model_dump(),
        version=version("neverreal"),
        metric="balanced_accuracy",
        answer="",
        dataset=_summary(trials),
        cells=trained,
        comparisons=against_real,
        mean_over_sizes=[scorer.difference(arm, sizes) for arm, sizes in sizes_of.items()],
        rare_classes=_rare_classes(scorer),
        probe=[cell for cell in probed if not ARMS[cell.arm].fakes],
        probe_with_fakes=[cell for cell in probed if ARMS[cell.arm].fakes],
        probe_comparisons=[found for found in comparisons if found.baseline != "real"],
        classifiers=model.classifiers if model else {},
        default_classifier=model.default_classifier if model else None,
        withheld=list(model.generator.withheld) if model and model.generator else [],
        worth=worth_in_photographs(trained, against_real),
        generators=scores,
        data_checks=checks,
        missing_metrics=missing,
        warnings=[],
        notes=[],
    )
    few_groups = classes_with_few_groups(trials.scored.labels, trials.scored.groups)
    more = [*map(shareable, trials.dataset.warnings), *(model.warnings if model else ())]
    results.answer = wording.answer(results)
    results.mixed_answer = wording.mixed_answer(results)
    results.warnings = wording.warnings(results, more, few_groups)
    results.notes = wording.notes(results)
    results.recommendation = recommend(results)
    return results


def worth_in_photographs(cells: Sequence[Cell], comparisons: Sequence[Comparison]) -> list[Worth]:
    """Where the real arm's best score so far first reaches each other cell's, on a log scale."""
    real = [cell for cell in cells if cell.arm == "real"]
    best = np.maximum.accumulate([cell.balanced_accuracy for cell in real])
    matching = {(c.size, c.arm) for c in comparisons if c.verdict == "matches"}
    worth = []
    for cell in cells:
        if cell.arm == "real" or ARMS[cell.arm].rare_only:
            continue
        reached = int(np.searchsorted(best, cell.balanced_accuracy))
        found = Worth(size=cell.size, arm=cell.arm, photographs=real[0].size, bound="about")
        if (cell.size, cell.arm) in matching:  # on a flat curve, noise would name any size
            found.photographs = cell.size
        elif reached == len(real):
            found.photographs, found.bound = real[-1].size, "at least"
        elif reached:
            span = slice(reached - 1, reached + 1)
            log_sizes = np.log([other.size for other in real[span]])
            found.photographs = round(
                np.exp(np.interp(cell.balanced_accuracy, best[span], log_sizes))
            )
        elif cell.balanced_accuracy < best[0]:
            found.bound = "fewer than"
        worth.append(found)
    return worth


def _rare_classes(scorer: Scorer) -> list[RecallComparison]:
    dataset = scorer.trials.dataset
    return [
        RecallComparison(
            size=size,
            label=dataset.classes[label],
            **scorer.difference(arm, [size], label).model_dump(),
        )
        for (size, arm), runs in scorer.runs.items()
        if ARMS[arm].rare_only
        for label in runs[0].fake_classes
    ]


def _with_judgement(scores: GeneratorScores, scorer: Scorer) -> GeneratorScores:
    """Adds what the real arm, at the size nearest the generator's, made of its fakes."""
    judgements = {
        run.size: run.accuracy_on_fakes
        for runs in scorer.runs.values()
        for run in runs
        if (run.arm, run.seed) == ("real", scores.seed) and run.accuracy_on_fakes is not None
    }
    if not judgements:
        return scores
    nearest = min(sorted(judgements), key=lambda size: abs(size - scores.size))
    return scores.model_copy(update={"real_classifier_accuracy": judgements[nearest]})


def _summary(trials: Trials) -> DatasetSummary:
    dataset, scored = trials.dataset, trials.scored
    classes = len(dataset.classes)
    return DatasetSummary(
        name=dataset.name,
        fingerprint=dataset.fingerprint,
        credit=dataset.credit,
        classes=list(dataset.classes),
        image_size=scored.pixels.shape[1],
        train=trials.training_counts().tolist(),
        scored=np.bincount(scored.labels, minlength=classes).tolist(),
        scored_groups=[len(np.unique(scored.groups[scored.labels == c])) for c in range(classes)],
    )
