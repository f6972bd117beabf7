"""The results as advice: what to deploy, what the fakes are good for, and what to do next."""

from neverreal_training.data.wording import some
from neverreal_training.metrics import alarms
from neverreal_training.metrics.intervals import Verdict
from neverreal_training.study.arms import ARMS
from neverreal_training.study.cells import fails
from neverreal_training.study.results import Cell, Comparison, Results
from neverreal_training.study.wording import failure

# The same pretrained features gain this much at full size only where the detail matters.
COARSE_GAP = 0.1
GOOD_RECALL = 0.95

REPLACING: dict[Verdict, str] = {
    "better": "can replace the photographs",
    "matches": "can replace the photographs",
    "worse": "cannot replace the photographs",
    "inconclusive": "are not shown to replace the photographs",
}
ADDING: dict[Verdict, str] = {
    "better": "helps",
    "matches": "changes nothing",
    "worse": "hurts",
    "inconclusive": "has no clear effect",
}


def recommend(results: Results) -> str:
    """Three sentences, on the largest size."""
    size = results.sizes[-1]
    cells = {cell.arm: cell for cell in results.all_cells if cell.size == size}
    best = max(
        (cell for cell in cells.values() if not ARMS[cell.arm].fakes),
        key=lambda cell: cell.balanced_accuracy,
    )
    deploy, fakes = _deploy(results, best), _fakes(results, cells)
    advice = _next_step(results, best)
    if failed := failure(results, size):
        return f"{failed} {deploy} {fakes.removesuffix('.')}; {advice}."
    return f"{deploy} {fakes} Next, {advice}."


def _served(results: Results) -> tuple[float, float, float] | None:
    """The default classifier's balanced accuracy. Training images chose it, not this score."""
    card = results.classifiers.get(results.default_classifier or "")
    found = card.accuracies.get(results.split) if card else None
    if found is None or found.balanced_accuracy is None:
        return None
    return found.balanced_accuracy, found.balanced_low or 0.0, found.balanced_high or 1.0


def _deploy(results: Results, best: Cell) -> str:
    if served := _served(results):
        name, score = results.default_classifier, _score(*served)
        if results.folds and not best.failed:
            return (
                f"Deploy the {name} classifier, which has a {score} on the few held-out images; "
                f"over all the folds, the study reaches {best.balanced_accuracy:.1%}."
            )
        if fails(served[0], served[1], len(results.dataset.classes)):
            return f"Deploy nothing yet: the {name} classifier's {score} may be mere chance."
        return f"Deploy the {name} classifier, which has a {score}."
    if best.failed:
        return "Deploy nothing yet."
    learner = "a pretrained probe" if ARMS[best.arm].learner == "probe" else "the study's network"
    return (
        f"On the photographs, {learner} has a {_score(*best.balanced())}; the classifier to deploy "
        "comes with a model, from grid or train."
    )


def _fakes(results: Results, cells: dict[str, Cell]) -> str:
    size = results.sizes[-1]
    if any(map(alarms.copies_test, results.generators)):
        return "The fakes include copies of scored images, so none of their scores can be trusted."
    if any(alarms.memorises(g) for g in results.generators if g.size >= size):
        return (
            "Most fakes lie close enough to a photograph to be copies, so do not share or rely on "
            "them before you have seen the closest pairs in the report."
        )
    if results.withheld:
        return (
            f"The fakes of {some(results.withheld)} replay the photographs, so the generator "
            "withholds them, and the scores of arms with fakes are not evidence about new images."
        )
    if cells["real"].failed:
        return "With the real arm failing, the study says nothing about the fakes."
    found = {c.arm: c for c in results.comparisons if c.size == size}
    clauses = []
    if alone := found.get("synthetic"):
        verdict = "worse" if cells["synthetic"].failed else alone.verdict
        clauses.append(f"These fakes {REPLACING[verdict]} {_gap(alone)}")
    mixed = found["mixed"]
    adding = "adding them" if clauses else "Adding these fakes"
    clauses.append(f"{adding} {ADDING[mixed.verdict]} {_gap(mixed)}")
    if rare := [c for c in results.rare_classes if c.size == size]:
        first = min(
            rare, key=lambda c: results.dataset.train[results.dataset.classes.index(c.label)]
        )
        clauses.append(
            f"for the recall of {first.label}, topping up {ADDING[first.verdict]} {_gap(first)}"
        )
    sentence = ", and ".join(clauses)
    # Fakes that satisfy the small network can still lose most of what a stronger one would learn.
    probed = {c.arm: c for c in results.probe_comparisons if c.size == size}
    if (
        "probe_synthetic" in probed
        and cells["probe"].balanced_accuracy > cells["real"].balanced_accuracy
    ):
        alone = probed["probe_synthetic"]
        sentence += f"; for a pretrained probe, they {REPLACING[alone.verdict]} {_gap(alone)}"
    if results.folds and results.protocol == "audit":
        sentence += ", if their generator saw none of the photographs"
    if len(results.seeds) == 1:
        sentence += "; but one seed gives no verdict"
    shifts = [g.feature_shift for g in results.generators if g.size >= size]
    if 2 * sum(map(alarms.has_failed, shifts)) > len(shifts):
        sentence += "; they do not look like the photographs, so the generator has failed"
    return f"{sentence}."


def _next_step(results: Results, best: Cell) -> str:
    data, served = results.dataset, _served(results)
    if any(map(alarms.copies_test, results.generators)):
        return "take the copies out of the fakes, and audit them again"
    if served:
        card = results.classifiers[str(results.default_classifier)]
        # Only the detail may differ: not the photographs, nor the luck of a few test images.
        finer = (
            card.image_size or 0
        ) > data.image_size and card.photographs <= 1.1 * best.photographs
        gains = (
            served[0] - best.balanced_accuracy >= COARSE_GAP and served[1] > best.balanced_accuracy
        )
        if finer and gains:
            larger = "try --size 128" if data.image_size < 128 else "crop closer to what matters"
            return (
                f"{larger}: {data.image_size} pixels are too coarse for these pictures, where the "
                f"study reaches {best.balanced_accuracy:.0%} at best"
            )
    if best.failed:
        larger = ", try --size 128 in case the pictures are too coarse," * (data.image_size < 128)
        return f"check the labels with check --sheet{larger} and add photographs"
    weakest = min(best.per_class, key=lambda found: (found.recall, found.photographs))
    if weakest.recall < GOOD_RECALL:
        return (
            f"add photographs of {weakest.label}, whose recall is lowest in the study: "
            f"{weakest.recall:.0%}, from {weakest.photographs:,} photographs"
        )
    if results.data_checks.warnings:
        return "test on new specimens: these test images are too easy, or too like the training set"
    if len(results.seeds) == 1:
        return "run --seeds 3"
    if any(c.verdict == "inconclusive" for c in results.comparisons if c.size == best.size):
        return "add test images or --seeds, to narrow the intervals"
    return "check it on photographs from the place of use, with the evaluate command"


def _score(estimate: float, low: float, high: float) -> str:
    return f"balanced accuracy of {estimate:.1%} ({low:.1%} to {high:.1%})"


def _gap(found: Comparison) -> str:
    ends = (f"{100 * value:+z.1f}" for value in (found.difference, found.low, found.high))
    return "({} points, {} to {})".format(*ends).replace("-", "−")
