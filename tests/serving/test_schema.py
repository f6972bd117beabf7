"""Schemathesis against /openapi.json."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.serving.running import serving

HOOKS = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py"))}


@pytest.mark.parametrize(
    ("backend", "examples"),
    [
        ("embedded", 5),
        pytest.param("embedded", 100, marks=pytest.mark.slow),
        pytest.param("torchserve", 100, marks=pytest.mark.slow),
    ],
)
def test_the_service_keeps_to_its_schema(tmp_path, backend, examples):
    with serving("--backend", backend, "--workers", 1, api_key="key") as server:
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
            *("--checks", "all", "--seed", "0", "--max-examples", str(examples)),
            *("--header", "Authorization: Bearer key"),
        ]
        result = subprocess.run(
            command, cwd=tmp_path, env=os.environ | HOOKS, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stdout
