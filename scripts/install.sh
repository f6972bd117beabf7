#!/usr/bin/env bash
# Installs the project in .venv: at the pinned versions where this machine has wheels for them,
# else at others, else under another Python that is installed. Reads PYTHON, GPU and TORCH;
# CHOSEN lists those that were given to `make` itself, which may replace what .venv holds.
# Usage: install.sh [REQUIREMENT]   (such as .[train]; with none, only uv)
set -euo pipefail
cd "$(dirname "$0")/.."

wanted=${1:-}
python=${PYTHON:-python3}
versions="3.15 3.14 3.13 3.12 3.11"
uv=.venv/bin/uv
own_pins=.venv/constraints.txt # where constraints.txt cannot be met

fail() {
    echo "error: $*" >&2
    exit 1
}

chosen() { [[ " ${CHOSEN:-} " == *" $1 "* ]]; }

installed() { compgen -G ".venv/lib/*/site-packages/$1.dist-info" >/dev/null; }

# version_of PYTHON: fails for one that is too old, or does not run.
version_of() {
    "$1" -c 'import sys; assert sys.version_info >= (3, 11); print("%d.%d" % sys.version_info[:2])' 2>/dev/null
}

create() {
    "$1" -c 'import ensurepip' 2>/dev/null ||
        fail "$1 cannot make a virtual environment. On Debian or Ubuntu: sudo apt-get install python$(version_of "$1")-venv"
    echo "Making .venv with Python $(version_of "$1")"
    rm -rf .venv
    "$1" -m venv .venv
}

need_uv() {
    [ -x $uv ] || .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv
}

need_venv() {
    local present candidate
    present=$(version_of .venv/bin/python) || present=
    if chosen PYTHON; then
        version_of "$python" >/dev/null ||
            fail "$python is not Python 3.11 or later. Name one: make PYTHON=python3.13 ..."
        [ "$(version_of "$python")" = "$present" ] || create "$python"
    elif [ -z "$present" ]; then
        for candidate in "$python" $(printf 'python%s ' $versions) ""; do
            ! version_of "$candidate" >/dev/null || break
        done
        [ -n "$candidate" ] || fail "Python 3.11 or later is needed. Install it, or name one: make PYTHON=python3.13 ..."
        create "$candidate"
    fi
    need_uv
}

# solvable UV_PIP_ARGUMENT...: leaves uv's reason in $why. Any other failure, such as the network's, is final.
solvable() {
    why=$($uv pip "$@" --quiet --color never --only-binary :all: --excludes .venv/excluded.txt \
        <<<"$requirements" 2>&1 >/dev/null) && return
    [[ $why == *"No solution found"* ]] || { echo "$why" >&2 && exit 1; }
    return 1
}

# uv keeps the versions that it finds in its output file wherever they can be had.
find_pins() {
    cp constraints.txt $own_pins.part
    solvable compile - --python .venv --no-header --no-annotate -o $own_pins.part || return
    grep == $own_pins.part | sed -E -f scripts/unpin-cuda.sed >$own_pins
    echo "Some pinned versions have no wheel for this machine. Using: $(grep -vxFf constraints.txt $own_pins | xargs)"
}

change_python() {
    local lacking version other advice=
    lacking="$(grep -oE 'Because (only )?[A-Za-z0-9_.-]+' <<<"$why" | awk 'NR == 1 {print $NF}' || true)"
    lacking="${lacking:-A dependency} has no wheel for Python $(version_of .venv/bin/python) on $(uname -sm)."
    for version in $versions; do
        solvable compile - --python .venv --python-version "$version" || continue
        advice=${advice:-$version}
        if ! chosen PYTHON && other=$($uv python find --system --no-project "$version" 2>/dev/null); then
            echo "$lacking"
            create "$other"
            CHOSEN="${CHOSEN:-} PYTHON" PYTHON=$other exec scripts/install.sh "$wanted"
        fi
    done
    [ -n "$advice" ] || [ $unwanted != onnxruntime ] || fail "$lacking Add GPU=0 to this command."
    [ -n "$advice" ] || fail "$lacking No other Python has all the wheels: use Docker, with 'make up' or 'make grid'."
    fail "$lacking Install Python $advice, and add PYTHON=python$advice to this command."
}

need_venv
[ -n "$wanted" ] || exit 0

# Without GPU=, whichever ONNX Runtime is installed stays.
if [ "${GPU:-}" = 1 ] || { [ -z "${GPU:-}" ] && installed 'onnxruntime_gpu-*'; }; then
    requirements="-e $wanted"$'\n'onnxruntime-gpu unwanted=onnxruntime
else
    requirements="-e $wanted" unwanted=onnxruntime-gpu
fi
echo $unwanted >.venv/excluded.txt

pins=constraints.txt
if [ $own_pins -nt constraints.txt ] && [ $own_pins -nt pyproject.toml ] && grep -qxF "# $wanted" $own_pins; then
    pins=$own_pins
elif ! solvable install -r - --python .venv --dry-run -c $pins; then
    find_pins || change_python
    echo "# $wanted" >>$own_pins
    pins=$own_pins
fi
install=($uv pip install --python .venv --compile-bytecode -c $pins)

if [[ $wanted == *train* ]]; then
    build=${TORCH:-auto}
    [ "${GPU:-}" != 1 ] || build=${TORCH:-pypi} # it has the CUDA version that onnxruntime-gpu needs
    # `auto` is asked again each time it is chosen, because the driver may have changed.
    if ! installed 'torch-[0-9]*' || { chosen TORCH && [ "$build" = auto ]; } ||
        { { chosen TORCH || [ "${GPU:-}" = 1 ]; } && ! grep -qsxF "$build" .venv/torch-build.txt; }; then
        again=
        ! installed 'torch-[0-9]*' || again="--reinstall-package torch --reinstall-package torchvision"
        docker/with-torch.sh "$build" "${install[@]}" torch torchvision $again
        echo "$build" >.venv/torch-build.txt
    fi
fi

# The two ONNX Runtime packages write the same files, so one must go before the other comes.
! installed "${unwanted/-/_}-*" || $uv pip uninstall --python .venv $unwanted
# Named in a requirements list, an unchanged project is not rebuilt and needs no network.
"${install[@]}" --excludes .venv/excluded.txt -r - <<<"$requirements"
