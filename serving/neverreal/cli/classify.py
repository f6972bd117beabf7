"""`neverreal classify`."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neverreal.cli import options
from neverreal.errors import NeverrealError
from neverreal.terminal import printable

if TYPE_CHECKING:
    from neverreal.model import Model, Prediction
    from neverreal.runtime import Device, Runtime

_MAX_FILE_BYTES = 512 * 2**20


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.classifier
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@options.model
@options.runtime
@options.device
def classify(
    paths: tuple[Path, ...],
    classifier: str | None,
    as_json: bool,
    folder: Path | None,
    runtime: "Runtime",
    device: "Device",
) -> None:
    """Classify image files, and the images in folders.

    A file that cannot be read is named on standard error and makes the exit status 1.
    """
    options.one_thread_a_call()
    from neverreal.bundle import open_bundle
    from neverreal.cores import available_cores
    from neverreal.model import Model
    from neverreal.parallel import ordered_map
    from neverreal.runtime import open_networks

    bundle = open_bundle(folder)
    chosen = bundle.manifest.choose_classifier(classifier)
    model = Model(bundle, open_networks(bundle, runtime, device, names=[f"classifier-{chosen}"]))
    named = set(paths)

    def attempt(path: Path) -> "tuple[Path, Prediction | str | None]":
        return path, _outcome(model, path, chosen, path in named)

    found = failed = False
    for path, outcome in ordered_map(attempt, _files(paths), available_cores()):
        if outcome is None:
            continue
        found = True
        if isinstance(outcome, str):
            failed = True
            click.echo(printable(f"Error: {path}: {outcome}"), err=True)
        elif as_json:
            click.echo(json.dumps({"path": str(path), **asdict(outcome)}))
        else:
            fields = (path, outcome.label, f"{outcome.probabilities[outcome.label]:.1%}")
            doubt = ("unfamiliar",) if outcome.familiar is False else ()
            click.echo("\t".join(map(printable, (*fields, *doubt))))
    if not found:
        raise NeverrealError(f"There are no images in {', '.join(map(str, paths))}.")
    if failed:
        raise SystemExit(1)


def _files(paths: tuple[Path, ...]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for path in paths:
        if not path.is_dir():
            yield path
            continue
        seen = set()
        for parent, folders, names in os.walk(path, onerror=refuse, followlinks=True):
            seen.add(Path(parent).resolve())
            folders[:] = sorted(
                name
                for name in folders
                if not name.startswith(".") and Path(parent, name).resolve() not in seen
            )
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _outcome(model: "Model", path: Path, classifier: str, named: bool) -> "Prediction | str | None":
    """A prediction, what is wrong with the file, or None for a folder's notes and the like."""
    from neverreal.images import SUFFIXES, ImageError

    should_be_image = named or path.suffix.lower() in SUFFIXES
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ImageError(f"The file is larger than {_MAX_FILE_BYTES >> 20} MiB; shrink it.")
        if not (named or path.is_file()):
            return None
        return model.classify(path.read_bytes(), classifier)
    except ImageError as error:
        return str(error) if should_be_image else None
    except OSError as error:
        return str(error.strerror) if should_be_image else None
