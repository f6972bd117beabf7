"""The results in sentences: the answer, the warnings, and what the numbers rest on."""

from collections.abc import Iterable, Sequence

from neverreal_training.data.units import MIN_GROUPS
from neverreal_training.metrics import alarms
from neverreal_training.metrics.intervals import Verdict
from neverreal_training.metrics.recipe import MetricsRecipe
from neverreal_training.metrics.records import COPY_QUANTILE, TWIN_QUANTILE, GeneratorScores
from neverreal_training.metrics.samples import SPLIT_NAMES
from neverreal_training.study.results import Results

SYNTHETIC_OUTCOMES: dict[Verdict, str] = {
    "better": "beat the photographs",
    "matches": "matched the photographs",
    "worse": "did worse than the photographs",
    "inconclusive": "could not be ranked against the photographs",
}
MIXED_OUTCOMES: dict[Verdict, str] = {
    "better": "helped",
    "matches": "changed nothing that matters",
    "worse": "hurt",
    "inconclusive": "had no clear effect",
}
PROTOCOLS = {
    "matched": "Protocol matched: at each size the generator saw only the photographs that the "
    "real arm saw, so the study asks whether fakes help someone who has that many photographs.",
    "shared": "Protocol shared: one generator per seed saw all the training photographs, and N "
    "fakes stand against N photographs. The fakes at a small size therefore draw on photographs "
    "that the real arm never saw: this does not show that fakes help someone who has only N.",
    "audit": "Audit: all the given fakes stand against the photographs of each size. neverreal "
    "cannot know which photographs their generator saw. It may have seen more than the real arm "
    "did, or the scored images themselves. The copy check covers only the photographs in "
    "this data set.",
}


def answer(results: Results) -> str:
    """Failure and copying come first, because they change what the comparisons mean."""
    sentences = [failed] if (failed := failure(results, results.sizes[-1])) else []
    if any(map(alarms.copies_test, results.generators)):
        sentences.append(
            f"The fakes include copies of {SPLIT_NAMES[results.split]} images, so the scores of "
            "classifiers trained on them cannot be trusted."
        )
    if memorising := [g for g in results.generators if alarms.memorises(g)]:
        sentences.append(
            f"The generator mostly memorises{_where(results, memorising)}: its fakes are largely "
            "copies of its photographs, so their scores are not evidence about new images."
        )
    if not any(cell.arm == "synthetic" for cell in results.cells):
        return " ".join([*sentences, "Some classes have no fakes, so no arm has fakes alone."])
    outcome = _outcomes(results, "synthetic", SYNTHETIC_OUTCOMES)
    sentences.append(f"A classifier trained only on fakes {outcome}.")
    return " ".join(sentences + _on_average(results, "synthetic", SYNTHETIC_OUTCOMES))


def failure(results: Results, size: int) -> str | None:
    cells = [cell for cell in results.all_cells if cell.size == size]
    if not (failed := [cell.arm for cell in cells if cell.failed]):
        return None
    data = results.dataset
    arms = f"The {listed(failed)} arm{'s' * (len(failed) > 1)}"
    return (
        f"{'Every arm' if len(failed) == len(cells) else arms} failed at {size:,} per class, doing "
        "no better than always answering the majority class, which scores "
        f"{data.majority_accuracy:.0%}, or {1 / len(data.classes):.0%} balanced."
    )


def mixed_answer(results: Results) -> str:
    outcome = f"Adding fakes to the photographs {_outcomes(results, 'mixed', MIXED_OUTCOMES)}."
    sentences = [outcome, *_on_average(results, "mixed", MIXED_OUTCOMES)]
    if results.rare_classes:
        outcome = _outcomes(results, "topped_up", MIXED_OUTCOMES)
        sentences.append(f"Topping up only the rare classes {outcome}.")
    return " ".join(sentences)


def _on_average(results: Results, arm: str, phrases: dict[Verdict, str]) -> list[str]:
    """The sizes together can settle what none of them does alone."""
    unsettled = any(c.arm == arm and c.verdict == "inconclusive" for c in results.comparisons)
    return [
        f"Averaged over the sizes, it {phrases[mean.verdict]}."
        for mean in results.mean_over_sizes
        if unsettled and mean.arm == arm and mean.verdict != "inconclusive"
    ]


def warnings(results: Results, from_data: Sequence[str], few_groups: Sequence[int]) -> list[str]:
    split = SPLIT_NAMES[results.split]
    found = []
    for generator in filter(alarms.copies_test, results.generators):
        rates = _rates(generator.test_copy_rate or 0, generator.test_twin_rate or 0)
        rates += _duplicates(generator.test_duplicates)
        found.append(f"The fakes include copies of {split} images: {rates}.")
    if copying := [g for g in results.generators if alarms.copies_training(g)]:
        worst = max(copying, key=lambda generator: generator.copy_rate)
        rates = _rates(worst.copy_rate, worst.twin_rate) + _duplicates(worst.duplicates)
        found.append(
            f"The generator copies training photographs{_where(results, copying)}: "
            f"{'at worst, ' if len(copying) > 1 else ''}{rates}."
        )
    for generator in results.generators:
        name = f"Generator at size {generator.size:,}, seed {generator.seed}"
        found += [f"{name}: {sentence}" for sentence in generator.warnings]
    found += filter(None, (failure(results, size) for size in results.sizes[:-1]))
    if results.folds and results.protocol == "audit":
        found.append(
            "The folds score every photograph, so the arms with fakes are flattered unless their "
            "generator saw none of them."
        )
    majority = results.dataset.majority_accuracy
    largest = (cell for cell in results.all_cells if cell.size == results.sizes[-1])
    if fewer := [cell.arm for cell in largest if cell.accuracy <= majority and not cell.failed]:
        found.append(
            f"Always answering the majority class gets more images right ({majority:.0%}) than "
            f"{listed(fewer)}, which weigh the classes equally and so find more of the small ones."
        )
    said = {sentence for generator in results.generators for sentence in generator.warnings}
    found += [*results.data_checks.warnings, *(each for each in from_data if each not in said)]
    if few_groups:
        names = _classes(results, few_groups)
        found.append(
            f"The {split} split has fewer than {MIN_GROUPS} groups of {names}, so the intervals "
            "resample images there and leave out how specimens differ: the result holds for these "
            "specimens only."
        )
    if len(results.seeds) == 1:
        found.append(
            f"With one seed there is no verdict: the intervals cover the {split} sample only, and "
            "leave out the luck of training and of which photographs were drawn. Use --seeds 3."
        )
    if results.pretrained:
        found.append(
            f"Every arm started from pretrained {results.network} weights, which had seen "
            "photographs: the synthetic arm did not learn from fakes alone."
        )
    if results.missing_metrics:
        found.append(
            f"These results lack {listed(results.missing_metrics)}, which need at least four "
            f"fakes and {split} images, and the pretrained network timm/{MetricsRecipe.network}, "
            "downloaded from Hugging Face or found in its cache."
        )
    return list(dict.fromkeys(found))


def notes(results: Results) -> list[str]:
    data = results.dataset
    found = [PROTOCOLS[results.protocol]]
    if results.probe_with_fakes:
        most = max(cell.fakes for cell in results.probe_with_fakes)
        found.append(f"The probe's arms learn from at most {most:,} of the fakes.")
    if results.split == "val":
        found.append(
            "Scored on the validation split, for choosing settings. The test split was not used."
        )
    if results.network:
        found.append(f"Every arm's classifier is the timm network {results.network}.")
    seeds = f"{len(results.seeds)} seeds and the " if len(results.seeds) > 1 else ""
    if results.folds:
        seeds = "luck of training and the "
        found.append(
            f"Cross-validated in {results.folds} folds, by group: every photograph was scored by "
            "classifiers that had not trained on it."
        )
    found.append(
        "Verdicts use balanced accuracy, the mean of the classes' recalls. "
        f"Intervals are 95% and cover the {seeds}sample of {sum(data.scored):,} scored images. "
        f"An arm matches when its whole interval lies within ±{results.margin * 100:g} of its "
        "baseline, in percentage points. "
        "Each verdict stands alone: among many, one in twenty may mislead."
    )
    if short := [label for label, count in enumerate(data.train) if count < results.sizes[-1]]:
        found.append(
            "A class with fewer photographs than the size gives all it has. At "
            f"{results.sizes[-1]:,} that applies to {_classes(results, short)}."
        )
    if max(data.scored) > 2 * min(data.scored):
        found.append(
            "Plain accuracy counts every image alike and the classes are uneven: always naming the "
            f"largest would score {data.majority_accuracy:.1%}."
        )
    if any(g.feature_side not in (None, MetricsRecipe.feature_size) for g in results.generators):
        found.append(
            "The image metrics and the probe were computed coarsely, for speed: do not quote them."
        )
    return found


def _outcomes(results: Results, arm: str, phrases: dict[Verdict, str]) -> str:
    sizes: dict[Verdict, list[int]] = {}
    for comparison in results.comparisons:
        if comparison.arm == arm:
            sizes.setdefault(comparison.verdict, []).append(comparison.size)
    every = sorted(size for found in sizes.values() for size in found)
    if len(sizes) == 1 and len(every) > 2:
        (verdict,) = sizes
        which = "any one" if verdict == "inconclusive" else "every"
        return f"{phrases[verdict]} at {which} size, from {every[0]:,} to {every[-1]:,} per class"
    clauses = [
        f"{phrase} at {listed(f'{size:,}' for size in sizes[verdict])}"
        for verdict, phrase in phrases.items()
        if verdict in sizes
    ]
    later = [clause.replace("the photographs", "them") for clause in clauses[1:]]
    return ", and ".join(
        filter(None, [", ".join([f"{clauses[0]} per class", *later[:-1]]), *later[-1:]])
    )


def _where(results: Results, generators: Sequence[GeneratorScores]) -> str:
    if results.protocol != "matched":
        return ""
    sizes = sorted({generator.size for generator in generators})
    return f" at {listed(f'{size:,}' for size in sizes)} per class"


def _rates(copy_rate: float, twin_rate: float) -> str:
    return (
        f"copy rate {copy_rate:.2f} and twin rate {twin_rate:.2f}, where new photographs score "
        f"{COPY_QUANTILE} and {TWIN_QUANTILE}"
    )


def _duplicates(count: int | None) -> str:
    return f"; fakes that are the very same picture: {count}" if count else ""


def _classes(results: Results, labels: Sequence[int]) -> str:
    names = [results.dataset.classes[label] for label in labels]
    return listed(names if len(names) <= 6 else [*names[:5], f"{len(names) - 5} other classes"])


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
