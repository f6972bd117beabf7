"""A sparse, shallow clone: only the wanted folders of one commit are downloaded."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from neverreal.errors import NeverrealError

_WAY_OUT = "download it another way and pass that copy with --from"
# A stalled download ends; no password is asked for; files stay as they were committed.
_SETTINGS = ("http.lowSpeedLimit=1000", "http.lowSpeedTime=60", "core.autocrlf=false")


@contextmanager
def sparse_clone(repository: str, commit: str, patterns: Sequence[str]) -> Iterator[Path]:
    """A mirror that lacks `commit` gives its newest; the fingerprint shows any difference."""
    if not shutil.which("git"):
        raise NeverrealError(f"git is needed to clone {repository}: install it, or {_WAY_OUT}.")
    with tempfile.TemporaryDirectory(prefix="neverreal-") as folder:
        try:
            _git(
                folder, "clone", "--depth=1", "--filter=blob:none", "--no-checkout", repository, "."
            )
            _git(folder, "sparse-checkout", "set", "--no-cone", *patterns)
            revision = "HEAD"
            with suppress(subprocess.CalledProcessError):
                _git(folder, "fetch", "--depth=1", "origin", commit)
                revision = commit
            _git(folder, "checkout", revision)
        except subprocess.CalledProcessError as error:
            lines = error.stderr.strip().splitlines() or ["git failed"]
            cause = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise NeverrealError(
                f"Cannot clone {repository} ({cause.removeprefix('fatal: ')}): {_WAY_OUT}."
            ) from error
        yield Path(folder)


def _git(folder: str, *arguments: str) -> None:
    # Inside a git hook, these would aim the commands at the user's own repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    subprocess.run(
        ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments],
        cwd=folder,
        env={**environment, "GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=True,
    )
