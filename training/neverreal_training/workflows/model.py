"""`neverreal train`, and the model that `grid` ends with."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neverreal.bundle import MANIFEST
from neverreal.errors import NeverrealError
from neverreal.manifest import Manifest
from neverreal_training.classifiers.served_recipe import DETAIL
from neverreal_training.recipes import RECIPES
from neverreal_training.report.served import Served, print_served, served_rows, teaching_sentence
from neverreal_training.runs.folder import MODEL
from neverreal_training.runs.job import Job
from neverreal_training.runs.progress import say
from neverreal_training.study.inputs import RECORD, Inputs
from neverreal_training.study.model_plan import SERVED_ARMS, plan_first_model, plan_model
from neverreal_training.study.results import Teaching
from neverreal_training.workflows.options import Options
from neverreal_training.workflows.session import Session


def detail_for(options: Options) -> int | None:
    """The larger side at which a model's jobs want the photographs too."""
    side = DETAIL if options.network else RECIPES[options.recipe].model.pretrained.side
    return side if side > options.size else None


def run_training(options: Options, first_only: bool = False) -> Path:
    """With `first_only`, for benchmarks, it ends with the first model."""
    if options.network and not options.pretrained:
        raise NeverrealError(
            "`train --network` picks the backbone of the `pretrained` classifier: add --pretrained."
        )
    with Session.open("train", options, MODEL, len(SERVED_ARMS)) as session:
        dataset = session.load(detail_for(options))
        settings = replace(session.settings(dataset, "shared"), served_network=options.network)
        inputs = Inputs(settings, dataset)
        session.announce(inputs, {"Seed": options.seed}, dataset.warnings)
        jobs = plan_model(inputs, None, options.seed, control=False)
        first = plan_first_model(jobs)

        if first_only:
            session.run(inputs, [first])
            return session.folder.publish_model(first[-1].name)

        def on_stage(stage: int) -> None:
            # A whole model that is there already stays until the new one is whole too.
            if stage == 0 and not _is_whole(session.folder.path / MODEL):
                _publish_first(session, first)

        session.run(inputs, [first, jobs], on_stage)
        publish(session, jobs)
        return session.folder.path / MODEL


def publish(session: Session, jobs: Sequence[Job]) -> Served:
    """`jobs` end with the export."""
    model = session.folder.publish_model(jobs[-1].name)
    manifest = Manifest.model_validate_json((model / MANIFEST).read_bytes())
    rows, teaching = served_rows(model), None
    print_served(rows, session.console)
    if (record := session.folder.jobs / jobs[-1].name / RECORD).exists():
        teaching = Teaching.model_validate_json(record.read_bytes())
        say(session.console, teaching_sentence(teaching))
    if manifest.generator and (auc := manifest.generator.membership_auc) is not None:
        say(
            session.console,
            f"Membership AUC of the generator: {auc:.2f} (0.5 is chance; this is no formal "
            "guarantee of privacy).",
        )
    for warning in manifest.warnings:
        session.warn(warning)
    say(session.console, f"Model: {model}")
    return Served(manifest, rows, teaching)


def _publish_first(session: Session, jobs: Sequence[Job]) -> None:
    model = session.folder.publish_model(jobs[-1].name)
    rows = served_rows(model)
    print_served(rows, session.console)
    best = next(row.name for row in rows if row.default)
    say(
        session.console,
        f"The best classifier, `{best}`, can be served now: "
        f"neverreal serve --model {shlex.quote(str(model))}. The generator and the classifiers "
        "that learn from its fakes follow.",
    )


def _is_whole(model: Path) -> bool:
    path = model / MANIFEST
    return path.exists() and Manifest.model_validate_json(path.read_bytes()).generator is not None
