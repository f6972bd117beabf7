#!/bin/sh
# Runs a `uv pip` command with the wanted build of torch, or with PyPI's where that cannot be had.
# Usage: with-torch.sh cpu|auto|cu130|...|pypi UV_COMMAND...
build=$1
shift
if [ "$build" != pypi ]; then
    "$@" --torch-backend "$build" && exit
    echo "The '$build' build of torch cannot be had. Using PyPI's, which on Linux brings about" \
        "4 GB of CUDA libraries and also runs on a CPU. TORCH=pypi skips this attempt." >&2
fi
exec "$@"
