"""Reading the records of a study's jobs, and writing what they add up to."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

from neverreal_training.metrics.leaks import Leaks
from neverreal_training.metrics.records import DataChecks, GeneratorRecord, GeneratorScores
from neverreal_training.report.files import Copy, path_of
from neverreal_training.report.served import Served
from neverreal_training.report.write import write_outputs
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Job
from neverreal_training.study.arms import ARMS
from neverreal_training.study.assemble import assemble
from neverreal_training.study.cells import Scorer
from neverreal_training.study.inputs import RECORD, Inputs
from neverreal_training.study.results import Answers, Results, Setup
from neverreal_training.study.trials import scored_first

Record = TypeVar("Record", bound=BaseModel)


class Findings(NamedTuple):
    results: Results
    copies: list[Copy]


def write_findings(
    folder: RunFolder,
    setup: Setup,
    inputs: Inputs,
    jobs: Sequence[Job],
    model: Served | None = None,
    provisional: bool = False,
) -> Findings:
    def records(shape: type[Record], *kinds: str) -> list[Record]:
        paths: list[Path] = [folder.jobs / job.name / RECORD for job in jobs if job.kind in kinds]
        # A probe leaves no record when its pretrained network cannot be had.
        return [shape.model_validate_json(path.read_bytes()) for path in paths if path.exists()]

    assert inputs.trials is not None
    answers = records(Answers, *{arm.learner for arm in ARMS.values()})
    scorer = Scorer.of(inputs.trials, answers, setup.margin)
    generators, (checks,) = records(GeneratorRecord, "scores"), records(DataChecks, "checks")
    copies = []
    for leaks in records(Leaks, "leaks"):
        copies = _named(leaks, inputs, folded=bool(setup.folds))
        _count(copies, generators[0].scores)
    scores = [record.scores for record in generators]
    results = assemble(setup, scorer, scores, checks, model.manifest if model else None)
    results.teaching = model.teaching if model else None
    write_outputs(folder.path, results, generators, scorer, copies, provisional, model)
    return Findings(results, copies)


def _named(leaks: Leaks, inputs: Inputs, folded: bool) -> list[Copy]:
    assert inputs.synthetic is not None
    splits = scored_first(inputs.dataset, inputs.settings.split)
    paths = [path_of(images, row) for images in splits for row in range(len(images))]
    scored = len(splits[0]) + (len(splits[1]) if folded else 0)
    return [
        Copy(path_of(inputs.synthetic, fake), paths[row], row < scored) for fake, row in leaks.pairs
    ]


def _count(copies: Sequence[Copy], scores: GeneratorScores) -> None:
    """The copy check reads a sample of the fakes; these counts are of them all."""
    scored = sum(copy.scored for copy in copies)
    scores.test_duplicates = max(scored, scores.test_duplicates or 0)
    scores.duplicates = max(len(copies) - scored, scores.duplicates)
