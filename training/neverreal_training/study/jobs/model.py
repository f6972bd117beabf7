"""The jobs of a model to serve."""

from neverreal_training.classifiers.served import train_served_classifier
from neverreal_training.runs.folder import MODEL
from neverreal_training.study.arms import ARMS
from neverreal_training.study.inputs import StudyJob
from neverreal_training.study.jobs.context import JobContext


def served(context: JobContext) -> None:
    arm = ARMS[str(context.job.arm)]
    train_served_classifier(
        context.photographs() if arm.photographs else None,
        context.all_fakes() if arm.fakes else None,
        context.settings.recipe.served,
        context.training,
    )


def export(context: JobContext) -> None:
    from neverreal_training.export.model import export_model

    folder = context.training.folder
    needs = [need for need in context.job.needs if isinstance(need, StudyJob)]
    export_model(
        folder / MODEL,
        context.dataset,
        context.settings.recipe,
        context.training.seed,
        context.folder_of("generator"),
        {need.arm: folder.with_name(need.name) for need in needs if need.arm},
        context.settings.split,
    )


KINDS = {"served": served, "export": export}
