"""The shipped model, and copies of it to alter."""

import json
import shutil

import pytest

import neverreal
from neverreal.bundle import shipped_model


@pytest.fixture(scope="session")
def model():
    return neverreal.load(device="cpu")


@pytest.fixture
def copy_model(tmp_path):
    """Copies the shipped model, with changes to its manifest."""

    def copy(**changes):
        folder = shutil.copytree(shipped_model(), tmp_path / "model")
        manifest = json.loads((folder / "manifest.json").read_bytes())
        (folder / "manifest.json").write_text(json.dumps(manifest | changes))
        return folder

    return copy
