"""`neverreal train`, and the model that `grid` ends with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neverreal.bundle import MANIFEST
from neverreal.manifest import Manifest
from neverreal_training.runs.folder import MODEL
from neverreal_training.runs.job import Job
from neverreal_training.runs.progress import say
from neverreal_training.study.inputs import Inputs
from neverreal_training.study.model_plan import SERVED_ARMS, plan_model
from neverreal_training.workflows.options import Options
from neverreal_training.workflows.session import Session


def detail_for(options: Options) -> int | None:
    """The larger side at which a model's jobs want the photographs too."""
    return None


def run_training(options: Options) -> Path:
    with Session.open("train", options, MODEL, len(SERVED_ARMS)) as session:
        dataset = session.load(detail_for(options))
        settings = replace(
            session.settings(dataset, "shared"),
            served_network=options.network,
            served_pretrained=options.pretrained,
        )
        inputs = Inputs(settings, dataset)
        session.announce(inputs, {"Seed": options.seed}, dataset.warnings)
        jobs = plan_model(inputs, None, options.seed)
        session.run(inputs, [jobs])
        model = publish(session, jobs)
        for warning in Manifest.model_validate_json((model / MANIFEST).read_bytes()).warnings:
            session.warn(warning)
        return model


def publish(session: Session, jobs: Sequence[Job]) -> Path:
    model = session.folder.publish_model(jobs[-1].name)
    say(session.console, f"Model: {model}")
    return model
