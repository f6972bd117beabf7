"""Prints the files that DATA's tables name, for `make grid` to mount. Runs in the training image.

Usage: named_files.py DATA [OPTION...]   (those of `neverreal grid`)
"""

import os
import sys
from pathlib import Path

import click

from neverreal.errors import NeverrealError
from neverreal_training.cli.data import data_options
from neverreal_training.data.options import DataOptions
from neverreal_training.data.readers import named_files


@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("data", type=Path)
@data_options
def main(data: Path, data_options: DataOptions) -> None:
    try:
        paths = named_files(data, data_options)
    except NeverrealError:
        return  # the study says what is wrong, if it needs that table
    sys.stdout.buffer.writelines(os.fsencode(os.path.normpath(path)) + b"\0" for path in paths)


if __name__ == "__main__":
    main()
