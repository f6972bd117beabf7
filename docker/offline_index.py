"""Downloads the wheels that lock files name, and lays them out as a static package index.

Usage: offline_index.py LOCK_FOLDER INDEX_FOLDER PYTHON_VERSION
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


def locked_wheels(locks: Path) -> dict[str, str]:
    """Each package's wheel, as an address with the hash that pip checks."""
    wheels = {}
    for lock in locks.glob("pylock.*.toml"):
        for package in tomllib.loads(lock.read_text())["packages"]:
            wheel = package["wheels"][0]
            digest = wheel.get("hashes", {}).get("sha256")
            wheels[package["name"]] = wheel["url"] + (f"#sha256={digest}" if digest else "")
    return wheels


def add_wheel(url: str, wheel: Path, python_version: str) -> None:
    """Replaces the package's folder, so that the index offers the locked version alone."""
    with tempfile.TemporaryDirectory(dir=wheel.parents[1]) as scratch:
        staged = Path(scratch) / "package"
        options = ["--quiet", "--no-deps", "--no-cache-dir", "--python-version", python_version]
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "download", *options, "--dest", staged, url], check=True)
        # With the hash and the metadata at hand, resolving does not read gigabytes of wheels.
        with (staged / wheel.name).open("rb") as file:
            href = f"{quote(wheel.name)}#sha256={hashlib.file_digest(file, 'sha256').hexdigest()}"
        with zipfile.ZipFile(staged / wheel.name) as archive:
            (info,) = (p for p in zipfile.Path(archive).iterdir() if p.name.endswith(".dist-info"))
            (staged / f"{wheel.name}.metadata").write_bytes((info / "METADATA").read_bytes())
        link = f'<a href="{href}" data-core-metadata="true">{wheel.name}</a>'
        (staged / "index.html").write_text(f"<!DOCTYPE html>\n{link}\n")
        shutil.rmtree(wheel.parent, ignore_errors=True)
        staged.rename(wheel.parent)
    print(f"  {wheel.name}", flush=True)


def main(locks: Path, index: Path, python_version: str) -> None:
    index.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        downloads = []
        for name, url in sorted(locked_wheels(locks).items()):
            wheel = index / name / unquote(Path(urlsplit(url).path).name)
            if not wheel.exists():
                downloads.append(pool.submit(add_wheel, url, wheel, python_version))
        for download in downloads:
            download.result()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
