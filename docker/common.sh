# Settings and helpers of the scripts behind the Makefile's Docker targets.
set -euo pipefail
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}
offline_dir=${OFFLINE_DIR:-$cache/neverreal/offline}
offline_base=neverreal-base:offline
hub_cache=${HF_HUB_CACHE:-${HF_HOME:-$cache/huggingface}/hub}

if [ "${GPU:-}" = 1 ]; then
    flavour=gpu torch=${TORCH:-pypi} # PyPI's build has the CUDA version that onnxruntime-gpu needs
else
    flavour=cpu torch=${TORCH:-cpu}
fi

fail() {
    echo "error: $*" >&2
    exit 1
}

# need_docker WAY_OUT
need_docker() {
    command -v docker >/dev/null || fail "Docker is not installed. $1"
    docker version >/dev/null 2>&1 ||
        fail "Docker does not answer: start it, or ask for access to its socket. $1"
}

have_image() {
    docker image inspect "$1" >/dev/null 2>&1
}

# image_of TARGET
image_of() {
    case $1 in
    train | torchserve) echo "neverreal-$1:$flavour" ;;
    *) echo "neverreal-$1:cpu" ;;
    esac
}

compose() {
    if docker compose version >/dev/null 2>&1; then
        docker compose "$@"
    elif command -v docker-compose >/dev/null; then
        docker-compose "$@"
    else
        fail "Docker Compose is not installed. Install Docker's compose plugin."
    fi
}

# expand_home PATH: not every shell expands the tilde in `make grid DATA=~/photos`.
expand_home() {
    case $1 in
    "~/"*) echo "$HOME/${1#"~/"}" ;;
    *) echo "$1" ;;
    esac
}
