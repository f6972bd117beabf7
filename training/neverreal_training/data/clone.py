"""A sparse clone: only the wanted folders of one commit are downloaded."""

import hashlib
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal_training.data.scratch import scratch_folder
from neverreal_training.data.walk import is_clutter

_WAY_OUT = "download it another way and pass that copy with --from"
# A stalled download ends; no password is asked for; files stay as they were committed.
_SETTINGS = ("http.lowSpeedLimit=1000", "http.lowSpeedTime=60", "core.autocrlf=false")


@contextmanager
def sparse_clone(
    repository: str, folders: Sequence[str], files: str, commit: str, trees: Mapping[str, str]
) -> Iterator[Path]:
    """`folders` and `files`, both patterns, from `commit` or from the commit that has `trees`.

    A mirror that lacks that version gives its nearest; the fingerprint shows any difference.
    """
    if not shutil.which("git"):
        raise NeverrealError(f"git is needed to clone {repository}: install it, or {_WAY_OUT}.")
    with scratch_folder() as clone:
        try:
            depth = () if trees else ("--depth=1",)
            _git(clone, "clone", *depth, "--filter=blob:none", "--no-checkout", repository, ".")
            revision = "HEAD"
            if trees:
                revision, found = _nearest_commit(clone, trees)
                if found == len(trees):
                    folders = list(trees)  # a later commit's patterns would match more varieties
            else:
                with suppress(subprocess.CalledProcessError):
                    _git(clone, "fetch", "--depth=1", "origin", commit)
                    revision = commit
            patterns = (f"/{files}", *(f"/{folder}/" for folder in folders))
            _git(clone, "sparse-checkout", "set", "--no-cone", *patterns)
            _git(clone, "checkout", revision)
        except subprocess.CalledProcessError as error:
            lines = error.stderr.strip().splitlines() or ["git failed"]
            cause = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise NeverrealError(
                f"Cannot clone {repository} ({cause.removeprefix('fatal: ')}): {_WAY_OUT}."
            ) from error
        yield clone


def _nearest_commit(clone: Path, trees: Mapping[str, str]) -> tuple[str, int]:
    """The newest commit with the most of `trees`, and how many it has. No file is downloaded."""
    commits = _git(clone, "rev-list", "--all").split()
    places = [(commit, folder) for commit in commits for folder in trees]
    asked = "".join(f"{commit}:{folder}\n" for commit, folder in places)
    answers = _git(clone, "cat-file", "--batch-check=%(objectname) %(objecttype)", given=asked)
    plain: dict[str, str] = {}
    found: Counter[str] = Counter()
    for (commit, folder), answer in zip(places, answers.splitlines(), strict=True):
        tree, _, kind = answer.rpartition(" ")
        if kind == "tree":
            if tree not in plain:
                plain[tree] = _plain_id(clone, tree)
            found[commit] += plain[tree] == trees[folder]
    best = max(["HEAD", *commits], key=found.__getitem__)
    return best, found[best]


def _plain_id(clone: Path, tree: str) -> str:
    """The tree's id without clutter and executable bits, which a downloaded copy does not keep."""
    body = b""
    for entry in _git(clone, "ls-tree", "-z", tree).split("\0")[:-1]:
        about, _, name = entry.partition("\t")
        if not is_clutter(name):
            body += f"100644 {name}\0".encode() + bytes.fromhex(about.split()[2])
    return hashlib.sha1(b"tree %d\0" % len(body) + body, usedforsecurity=False).hexdigest()


def _git(folder: Path, *arguments: str, given: str = "") -> str:
    # Inside a git hook, these would aim the commands at the user's own repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    return subprocess.run(
        ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments],
        cwd=folder,
        env={**environment, "GIT_TERMINAL_PROMPT": "0"},
        input=given,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=True,
    ).stdout
