"""Writes format-1.tar.xz. Run it with commit e663ad7 installed, from that commit's root.

python PATH/TO/write_fixtures.py OUT.tar.xz
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import asdict
from pathlib import Path

from PIL import Image, ImageOps

import neverreal
from neverreal_training.recipes import RECIPES
from tests.conftest import draw_folder

OPTIONS = ["--recipe", "smoke", "--size", "32", "--sizes", "6,10", "--workers", "1"]
# In each worker: checkpoint at every step, and kill the run midway through a generator.
KILLER = """
import os, sys
if "executors.worker" in " ".join(sys.orig_argv):
    from neverreal_training import loop
    loop.CHECKPOINT_SECONDS, save = 0, loop.save_weights
    def save_then_kill(path, tensors, note):
        save(path, tensors, note)
        if (path.parent.name, note["step"]) == ("generator-n10-s0", 20):
            os.kill(os.getppid(), 9)
            os._exit(0)
    loop.save_weights = save_then_kill
"""


def grid(out, **environment):
    command = [sys.executable, "-m", "neverreal", "grid", "photos", "--out", out, *OPTIONS]
    return subprocess.run(command, env={**os.environ, **environment}).returncode


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(archive):
    photos = draw_folder(Path("photos"), {"apple": 10, "banana": 10, "orange": 10})
    for path in sorted(photos.glob("*/*.png"))[::2]:  # so that the rules of splitting matter
        ImageOps.mirror(Image.open(path)).save(path.with_stem(f"{path.stem}-mirrored"))
    assert grid("finished") == 0
    Path("sitecustomize.py").write_text(KILLER)
    assert grid("interrupted", PYTHONPATH=os.pathsep.join([str(Path.cwd()), *sys.path])) == -9

    model, files = neverreal.load("finished"), sorted(map(str, photos.glob("*/*.png")))[::5]
    answers = {
        "recipes": {name: asdict(recipe) for name, recipe in RECIPES.items()},
        "generate": {name: model.generate(name, 2, seed=3).tolist() for name in model.classes},
        "classify": {
            classifier: {file: vars(model.classify(file, classifier)) for file in files}
            for classifier in model.manifest.classifiers
        },
    }
    Path("answers.json").write_text(json.dumps(answers))
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("photos", "finished", "interrupted", "answers.json"):
            tar.add(name, filter=anonymous)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(target)
