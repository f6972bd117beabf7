"""A model folder: packing one, and opening one unless it is damaged or from a newer release."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from neverreal.binding import bind, is_bound
from neverreal.errors import NeverrealError
from neverreal.manifest import FORMAT, Manifest

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    def read(self, name: str) -> bytes:
        """A file's content, checked against the manifest."""
        if name not in self.manifest.files:
            raise damaged(self.folder, f"{MANIFEST} does not list {name}")
        if Path(name).name != name or not (self.folder / name).is_file():
            raise damaged(self.folder, f"{name} is missing")
        content = (self.folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest.files[name]:
            raise damaged(self.folder, f"{name} does not match its hash in {MANIFEST}")
        if self.manifest.format > 1 and not is_bound(content, self.manifest.classes):
            cause = f"`classes` in {MANIFEST} differs, in names or order, from what {name} learned"
            raise damaged(self.folder, cause)
        return content

    @property
    def generator_names(self) -> list[str]:
        return ["generator"] if self.manifest.generated_classes else []

    @property
    def classifier_names(self) -> list[str]:
        return [f"classifier-{name}" for name in self.manifest.classifiers]

    @property
    def network_names(self) -> list[str]:
        return self.generator_names + self.classifier_names


def pack_model(
    manifest: Manifest, networks: Mapping[str, bytes]
) -> tuple[Manifest, dict[str, bytes]]:
    """The finished manifest, and every file of the folder, from the `.onnx` and `.pt` files."""
    files = {name: bind(name, content, manifest.classes) for name, content in networks.items()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    fields = manifest.model_dump() | {"format": FORMAT, "files": hashes}
    finished = Manifest.model_validate(fields)
    return finished, files | {MANIFEST: finished.as_file()}


def shipped_model() -> Path:
    package = Path(__file__).resolve().parent
    in_wheel = package / "model_store" / "fruits"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "model_store" / "fruits"


def open_bundle(folder: str | os.PathLike[str] | None = None) -> Bundle:
    """Opens a model folder, a run folder that holds one as `model`, or the shipped model."""
    path = shipped_model() if folder is None else Path(folder)
    if not (path / MANIFEST).is_file() and (path / "model" / MANIFEST).is_file():
        path /= "model"
    if not (path / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
        raise NeverrealError(
            f"{path} is not a model folder: {cause}. Name one that `neverreal train` wrote."
        )
    bundle = Bundle(path, _read_manifest(path))
    for name in bundle.manifest.files:
        bundle.read(name)
    return bundle


def damaged(folder: Path, cause: str) -> NeverrealError:
    return NeverrealError(f"The model in {folder} is damaged: {cause}. Copy or export it again.")


def _read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
    except ValueError as error:
        raise damaged(folder, f"{MANIFEST} is not JSON ({error})") from None
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise NeverrealError(
            f"The model in {folder} has format {version}, newer than this neverreal reads "
            f"({FORMAT}). Upgrade neverreal."
        )
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        fault = f"has no valid `{field}`" if field else "is not valid"
        cause = first["msg"].removeprefix("Value error, ")
        raise damaged(folder, f"{MANIFEST} {fault} ({cause})") from None
