"""Where the installs and the images get their packages."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from neverreal_training.engine.hub import BACKBONES


def test_every_dependency_is_pinned_to_a_plain_version_that_it_allows(root):
    lines = (root / "constraints.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[a-z0-9-]+==[a-z0-9.]+", line) for line in lines)
    pins = dict(line.split("==") for line in lines)
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            name = canonicalize_name(requirement.name)
            if name != "neverreal":
                assert name in pins, "run `make constraints`"
                assert pins[name] in requirement.specifier, name


def test_torch_comes_from_the_default_index_only_when_the_wanted_build_cannot_be_had(root):
    def attempts(build, installer):
        command = [root / "docker/with-torch.sh", build, "sh", "-c", installer, "-", "torch"]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    assert attempts("cpu", 'echo "$*"').stdout == "torch --torch-backend cpu\n"
    assert attempts("pypi", 'echo "$*"').stdout == "torch\n"
    refused = attempts("cpu", 'echo "$*"; [ $# = 1 ]')
    assert refused.stdout == "torch --torch-backend cpu\ntorch\n"
    assert "cannot be had" in refused.stderr


def test_an_offline_build_is_answered_from_the_folder_and_keeps_its_exit_status(root, tmp_path):
    (tmp_path / "debs").mkdir()
    (tmp_path / "debs" / "git_1%3a2.deb").write_text("content")
    build = """
import sys
from http.client import HTTPConnection
proxy = HTTPConnection(sys.argv[-1].partition("http://")[2])
proxy.request("GET", "http://offline.invalid/debs/git_1%253a2.deb")
print(proxy.host, proxy.getresponse().read().decode())
sys.exit(3)
"""
    proxied = [sys.executable, root / "docker/offline_proxy.py", tmp_path]
    done = subprocess.run([*proxied, sys.executable, "-c", build], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "127.0.0.1 content\n")


def test_the_weights_are_gathered_from_the_cache_and_then_from_the_offline_folder(root, tmp_path):
    cached, *absent = BACKBONES
    repository = tmp_path / "hub" / f"models--timm--{cached}"
    for name, content in {"refs/main": "abc", "snapshots/abc/model.safetensors": "weights"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(content)
    # As in the image, the list of networks is run without the rest of the package.
    hub = root / "training/neverreal_training/engine/hub.py"
    assert not re.search(r"^(from|import) neverreal", hub.read_text(), re.MULTILINE)

    def gather(folder, *more):
        command = [sys.executable, root / "docker/weights.py", hub, folder, *more]
        offline = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
        environment = os.environ | offline | {"NEVERREAL_WEIGHTS": ""}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        assert all(f"{name} cannot be had" in done.stderr for name in absent)
        (file,) = folder.iterdir()
        assert (file.name, file.read_text()) == (f"{cached}.safetensors", "weights")
        return file

    gather(tmp_path / "image", "--from", gather(tmp_path / "offline").as_uri())


@pytest.mark.slow
def test_only_the_certificates_come_from_an_https_mirror_unchecked(make_in_docker, root, tmp_path):
    (tmp_path / "apt-get").write_text('#!/bin/sh\necho "$*" >&2\n')
    (tmp_path / "apt-get").chmod(0o755)
    base = (
        "neverreal-base:offline"
        if make_in_docker.environment.get("OFFLINE")
        else "debian:bookworm-slim"
    )

    def install(source):
        mounts = {tmp_path / "apt-get": "apt-get", root / "docker/apt-install": "apt-install"}
        command = ["docker", "run", "--rm", "--network", "none", "--security-opt", "label=disable"]
        command += [f"--volume={ours}:/usr/local/bin/{name}:ro" for ours, name in mounts.items()]
        script = f"echo '{source}' >/etc/apt/build-source && apt-install git"
        return subprocess.run([*command, base, "sh", "-c", script], capture_output=True, text=True)

    calls = install("deb https://mirror.invalid bookworm main").stderr.splitlines()
    assert [(call.split()[-1], "Verify-Peer=false" in call) for call in calls] == [
        ("update", True),
        ("ca-certificates", True),
        ("update", False),
        ("git", False),
    ]
    refused = install("deb [trusted=yes] https://mirror.invalid ./")
    assert refused.returncode
    assert refused.stderr.startswith("error: An unsigned https APT_SOURCE")
