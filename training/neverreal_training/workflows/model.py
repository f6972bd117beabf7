"""`neverreal train`, and the model that `grid` ends with."""

from collections.abc import Sequence
from pathlib import Path

from neverreal.bundle import MANIFEST
from neverreal.manifest import Manifest
from neverreal_training.recipes import RECIPES
from neverreal_training.runs.folder import MODEL
from neverreal_training.runs.job import Job
from neverreal_training.runs.progress import say
from neverreal_training.study.inputs import Inputs, Settings
from neverreal_training.study.model_plan import SERVED_ARMS, plan_model
from neverreal_training.workflows.options import Options
from neverreal_training.workflows.session import Session


def run_training(options: Options) -> Path:
    settings = Settings(RECIPES[options.recipe], "shared", options.mirror)
    with Session.open("train", options, settings, MODEL, len(SERVED_ARMS)) as session:
        dataset = session.load()
        session.announce(dataset, {"Seed": options.seed}, dataset.warnings)
        inputs = Inputs(session.settings, dataset)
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
