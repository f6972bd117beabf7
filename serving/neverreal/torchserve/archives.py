"""Building `.mar` archives, each with the model folder and the code that runs it."""

import json
import shutil
import tempfile
from pathlib import Path

from model_archiver.model_archiver_config import ModelArchiverConfig
from model_archiver.model_packaging_utils import ModelExportUtils

from neverreal.bundle import MANIFEST, Bundle
from neverreal.files import write_atomically
from neverreal.runtime import Device, Runtime

REQUIREMENTS = ("isal", "numpy", "onnxruntime", "pillow-heif", "pillow", "pydantic")

_SUFFIXES = {"onnx": ".onnx", "torchscript": ".pt"}
# maxBatchDelay is in milliseconds, and 0 would mean 100.
_BATCHED = {"batchSize": 8, "maxBatchDelay": 1}


def write_archive(bundle: Bundle, name: str, out: Path, runtime: Runtime, device: Device) -> Path:
    """Writes `out/name.mar` around the handler of that name, with the networks that it runs."""
    with tempfile.TemporaryDirectory() as scratch:
        content = Path(scratch) / "content"
        leave_out = shutil.ignore_patterns("__pycache__", "cli", "model_store", "web")
        shutil.copytree(Path(__file__).parents[1], content / "neverreal", ignore=leave_out)
        (content / "model").mkdir()
        networks = {"generate": bundle.generator_names, "classify": bundle.classifier_names}
        files = [each + _SUFFIXES[runtime] for each in networks.get(name, bundle.network_names)]
        for file in files:
            (content / "model" / file).write_bytes(bundle.read(file))
        hashes = {file: bundle.manifest.files[file] for file in files}
        manifest = bundle.manifest.model_copy(update={"files": hashes})
        (content / "model" / MANIFEST).write_bytes(manifest.as_file())
        batching = {} if name == "networks" else _BATCHED
        settings = {**batching, "handler": {"runtime": runtime, "device": device}}
        archive = pack_folder(content, name, f"neverreal.torchserve.handlers:{name}", settings)
        out.mkdir(parents=True, exist_ok=True)
        write_atomically(out / archive.name, archive.read_bytes())
    return out / archive.name


def pack_folder(content: Path, name: str, handler: str, settings: dict[str, object]) -> Path:
    """Archives a folder beside itself, with `settings` as its model configuration."""
    (content / "model-config.yaml").write_text(json.dumps(settings))  # JSON is YAML
    for path in content.rglob("*"):
        path.touch()  # a zip cannot hold the 1970 dates that some installers give files
    config = ModelArchiverConfig(name, handler, "1.0", config_file="model-config.yaml")
    # The archiver's own entry point would first delete <temporary directory>/<name>.
    manifest = ModelExportUtils.generate_manifest_json(config)
    ModelExportUtils.archive(str(content.parent), name, str(content), manifest, "zip-store")
    return content.parent / f"{name}.mar"
