#!/usr/bin/env bash
# Resolves the packages of each image layer into DIR/pylock.<layer>.toml, so that a layer is
# rebuilt only when its own packages change. Run it in the project's folder; reads GPU and TORCH.
# Usage: lock.sh DIR [UV_OPTION...]
set -euo pipefail

out=$1
shift
mkdir -p "$out"
compile=(uv pip compile --quiet --no-header --only-binary :all: -c constraints.txt "$@")

if [ "${GPU:-}" = 1 ]; then
    echo onnxruntime >"$out/unwanted.txt"
    echo onnxruntime-gpu >"$out/added.txt"
else
    echo triton >"$out/unwanted.txt" # 0.9 GB that only compiles GPU kernels
    echo onnxruntime >"$out/added.txt"
fi
with_torch=("$(dirname "$0")/with-torch.sh" "$TORCH" "${compile[@]}" --excludes "$out/unwanted.txt")

echo torch >"$out/torch.txt"
"${with_torch[@]}" "$out/torch.txt" -o "$out/pylock.torch.toml"
"${with_torch[@]}" pyproject.toml "$out/added.txt" --extra ray -o "$out/pylock.train.toml"
"${with_torch[@]}" pyproject.toml "$out/added.txt" --extra torchserve -o "$out/pylock.torchserve.toml"
"${compile[@]}" pyproject.toml -o "$out/pylock.serve.toml"
printf '%s\n' uv hatchling | "${compile[@]}" - -o "$out/pylock.tools.toml"
