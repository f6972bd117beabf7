"""Gathers the pretrained weights that training uses into a folder, as NEVERREAL_WEIGHTS reads it.

Usage: weights.py HUB_PY FOLDER [--from URL...]
HUB_PY is the training package's list of them. With --from, the hub is not asked.
"""

import argparse
import runpy
import shutil
import sys
from pathlib import Path
from urllib.request import urlretrieve


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("hub")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--from", dest="urls", nargs="*")
    arguments = parser.parse_args()
    hub = runpy.run_path(arguments.hub)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in hub["BACKBONES"]:
        target = arguments.folder / f"{name}.safetensors"
        if target.exists():
            continue
        if arguments.urls is None:
            source = hub["weights_file"](name)
        else:
            urls = (url for url in arguments.urls if url.endswith(f"/{target.name}"))
            source = next((urlretrieve(url)[0] for url in urls), None)
        if source is None:
            print(f"{name} cannot be had. A study will say what it left out.", file=sys.stderr)
            continue
        shutil.copyfile(source, target.with_suffix(".part")).rename(target)
        print(f"  {target.name}")


if __name__ == "__main__":
    main()
