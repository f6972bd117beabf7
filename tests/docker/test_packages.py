"""Where the installs and the images get their packages."""

import re
import subprocess
import sys
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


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
