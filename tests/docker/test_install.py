"""What `make serve` installs, with real Pythons and uv, from a folder of made-up wheels."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

UV = Path(sys.executable).with_name("uv")
THIS = f"3.{sys.version_info.minor}"
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "neverreal"
version = "1"
dependencies = ["onnxruntime", "click"]
"""
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("neverreal-1-py3-none-any.whl", folder).rpartition("/")[2]
"""


def wheel(folder, name, version, tag="py3-none-any", requires=(), script=None):
    folder.mkdir(exist_ok=True)
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as archive:
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        archive.writestr(f"{stem}.dist-info/METADATA", about + needs)
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
        if script:
            entry = zipfile.ZipInfo(f"{stem}.data/scripts/{name}")
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, f"#!/bin/sh\n{script}\n")


def only_for(version):
    return f"cp{version.replace('.', '')}-none-any"


@pytest.fixture
def checkout(make, root, tmp_path):
    """A checkout that pins onnxruntime 2 and click 1. Its index, `wheels`, lacks onnxruntime."""
    if not UV.exists():
        pytest.skip("needs the uv that `make setup` installs")
    make.folder = tmp_path
    shutil.copy(root / "Makefile", tmp_path)
    shutil.copytree(root / "scripts", tmp_path / "scripts")
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "constraints.txt").write_text("click==1\nonnxruntime==2\n")
    wheel(tmp_path, "neverreal", 1, requires=["onnxruntime", "click"], script="echo Serving")
    wheels = tmp_path / "wheels"
    wheel(wheels, "uv", 1, script=f'exec "{UV}" "$@"')
    wheel(wheels, "click", 1)
    wheel(wheels, "click", 2)
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{wheels}"]\n')
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    make.environment = {
        "PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin",
        "HOME": str(tmp_path),
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(wheels),
        "UV_OFFLINE": "1",
    }
    return tmp_path


@pytest.fixture
def other_python():
    """Another version of Python, from the path or from pyenv."""
    for version in {"3.11", "3.12", "3.13", "3.14"} - {THIS}:
        from_pyenv = Path.home().glob(f".pyenv/versions/{version}.*/bin/python{version}")
        for program in filter(None, (*from_pyenv, shutil.which(f"python{version}"))):
            if not subprocess.run([program, "-c", "import ensurepip"]).returncode:
                return version, Path(program)
    pytest.skip("needs a second version of Python")


def installed(checkout):
    return {path.stem for path in checkout.glob(".venv/lib/*/site-packages/*.dist-info")}


@pytest.mark.slow
def test_a_pin_gives_way_only_where_this_machine_has_no_wheel(checkout, make):
    wheel(checkout / "wheels", "onnxruntime", 2, "py3-none-win_amd64")
    refusal = make("serve", succeeds=False)
    (line,) = (line for line in refusal.splitlines() if "onnxruntime" in line)
    assert line.startswith(f"error: onnxruntime has no wheel for Python {THIS}")
    assert "'make up'" in line

    wheel(checkout / "wheels", "onnxruntime", 1)
    assert "Using: onnxruntime==1\n" in make("serve")
    assert {"onnxruntime-1", "click-1"} <= installed(checkout)

    for path in (checkout / "wheels").iterdir():  # from now on it needs no index
        path.unlink()
    assert "Serving" in make("serve")


@pytest.mark.slow
def test_a_python_without_wheels_is_replaced(checkout, make, other_python):
    version, program = other_python
    wheel(checkout / "wheels", "onnxruntime", 2, only_for(version))
    advice = f"Install Python {version}, and add PYTHON=python{version} to this command."
    assert advice in make("serve", succeeds=False, PYTHON="python3")

    (checkout / "bin" / program.name).symlink_to(program)
    assert "Serving" in make("serve")
    assert (checkout / f".venv/lib/python{version}").is_dir()

    wheel(checkout / "wheels", "onnxruntime", 2)
    make("serve", PYTHON="python3")
    assert [path.name for path in (checkout / ".venv/lib").iterdir()] == [f"python{THIS}"]


@pytest.mark.parametrize("cuda", ["12.6", "13.0", "14.0"])
def test_the_pins_allow_every_cuda_build_of_torch(root, tmp_path, cuda):
    if not UV.exists():
        pytest.skip("needs the uv that `make setup` installs")
    pins = root / "constraints.txt"
    (torch,) = (line for line in pins.read_text().split() if line.startswith("torch=="))
    build = f"{torch.removeprefix('torch==')}+cu{cuda.replace('.', '')}"
    its_own = ("cuda-toolkit", "cuda-bindings", "nvidia-cublas", "nvidia-nccl-cu13", "triton")
    wheel(tmp_path, "torch", build, requires=[f"{name}=={cuda}" for name in its_own])
    for name in its_own:
        wheel(tmp_path, name, cuda)
    resolve = [UV, "pip", "compile", "-", "--no-index", "--find-links", tmp_path, "-c", pins]
    done = subprocess.run([*resolve, "--no-cache"], input="torch", capture_output=True, text=True)
    assert f"torch=={build}" in done.stdout, done.stderr
