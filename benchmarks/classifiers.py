"""The served classifiers against ten lines of DINOv2 and logistic regression, field by field.

    python -m benchmarks.classifiers FIELDS [NAME ...]

FIELDS holds <field>/{train,val,test}/<class>/. This trains only the classifiers that need no
generator, and times that, so run it on a quiet machine. `benchmarks.fields --model` has them all.
"""

import json
import time
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import neverreal
from neverreal_training.classifiers.calibration import calibration_error
from neverreal_training.engine.backbones import frozen_backbone
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.hub import DINOV2
from neverreal_training.engine.inference import in_batches
from neverreal_training.study.results import read_results
from neverreal_training.workflows.model import run_training
from neverreal_training.workflows.options import Options

CPU = torch.device("cpu")
STRANGERS = 30  # test images of each other field, which should be unfamiliar


def pictures(folder):
    files = sorted(p for p in folder.glob("*/*") if p.suffix.lower() in (".jpg", ".png"))
    return files, np.array([file.parent.name for file in files])


def ten_lines(field, split):
    """What an engineer would write: the class token and the mean patch, at 224 pixels."""
    network = frozen_backbone(DINOV2, 224, CPU)

    def features(images):
        with mixed_precision(CPU):
            tokens = network.model.forward_features(network.prepared(images)).float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    def described(name):
        files, labels = pictures(field / name)
        pixels = np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files])
        return in_batches(features, pixels, CPU, 8).numpy(), labels

    (train, labels), (scored, truth) = described("train"), described(split)
    centre = train.mean(0)
    scale = (train - centre).std()
    probe = LogisticRegression(C=0.1, max_iter=1000, class_weight="balanced")
    answers = probe.fit((train - centre) / scale, labels).predict((scored - centre) / scale)
    return balanced_accuracy_score(truth, answers)


def judged(model, name, field, others, split):
    files, truth = pictures(field / split)
    answers = model.classify_many(files, name)
    probabilities = np.array([list(answer.probabilities.values()) for answer in answers])
    labels = np.array([model.class_index(label) for label in truth])
    strangers = []
    for other in others:
        theirs = pictures(other / split)[0]
        strangers += [theirs[i] for i in np.linspace(0, len(theirs) - 1, STRANGERS).astype(int)]
    rejected = [not answer.familiar for answer in model.classify_many(strangers, name)]
    return {
        "balanced accuracy": balanced_accuracy_score(labels, probabilities.argmax(1)),
        "calibration error": calibration_error(probabilities, labels),
        "own familiar": np.mean([answer.familiar for answer in answers]),
        "others unfamiliar": np.mean(rejected) if rejected else np.nan,
    }


def remembered(path, key, measure, *arguments):
    """Scoring a backbone takes minutes, so a second run does not repeat it."""
    known = json.loads(path.read_text()) if path.exists() else {}
    if key not in known:
        known[key] = measure(*arguments)
        path.write_text(json.dumps(known, indent=1))
    return known[key]


def column_of(model, field, others, split, memory):
    found = {}
    for name in model.classifiers:
        weights = model.manifest.files[f"classifier-{name}.onnx"]
        key = " ".join([name, weights, split, *(other.name for other in others)])
        found[name] = remembered(memory, key, judged, model, name, field, others, split)
    return {
        "ten lines": remembered(memory, f"ten lines {split}", ten_lines, field, split),
        "default": found[model.default_classifier]["balanced accuracy"],
        **{f"`{name}`: {key}": value for name in found for key, value in found[name].items()},
    }


def print_table(folder, runs, split, seconds=None):
    """A Markdown table, with a column for each run folder, named after its field in `folder`."""
    columns = {}
    for run in runs:
        field = folder / run.name
        others = sorted(path for path in folder.iterdir() if path.is_dir() and path != field)
        column = column_of(neverreal.load(run), field, others, split, Path(f"{run}.json"))
        if (run / "results.json").exists() and (
            teaching := read_results(run / "results.json").teaching
        ):
            column["taught without fakes"] = teaching.without_fakes
        columns[run.name] = {key: 100 * value for key, value in column.items()}
        if seconds:
            columns[run.name]["seconds to the first model"] = seconds[run]

    print("|", " | ".join(["", *columns, "Mean"]), "|")
    print("|---" * (len(columns) + 2) + "|")
    for key in dict.fromkeys(key for column in columns.values() for key in column):
        values = [column.get(key, np.nan) for column in columns.values()]
        print("|", " | ".join([key, *(f"{v:.1f}" for v in (*values, np.mean(values)))]), "|")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--out", default="runs/classifiers", type=Path, help="Gets a run folder for each.")
@click.option("--split", type=click.Choice(["test", "val"]), default="test")
def main(folder, names, out, split):
    seconds = {}
    for name in names or sorted(path.name for path in folder.iterdir() if path.is_dir()):
        fresh, started = not (out / name).exists(), time.monotonic()
        run_training(Options(folder / name, out / name, quiet=True), first_only=True)
        seconds[out / name] = time.monotonic() - started if fresh else np.nan
    print_table(folder, list(seconds), split, seconds)


if __name__ == "__main__":
    main()
