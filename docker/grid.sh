#!/usr/bin/env bash
# `make grid`: runs the study in the training image. Folders appear in the container under
# their own paths, so every path that the study prints or records is right on this machine too.
source "$(dirname "$0")/common.sh"

data=$(expand_home "${DATA:-data/fruits360}")
copy=$(expand_home "${FROM:-}")
out=$(expand_home "${OUT:-runs/grid}")
eval "set -- ${ARGS:-}"
[ $flavour = cpu ] || set -- --device cuda "$@"
fetch=(fetch fruits360 --out "$data" ${copy:+--from "$copy"})
grid=(grid "$data" --out "$out" "$@")

native() { printf '.venv/bin/neverreal' && printf ' %q' "$@"; }
need_docker "Without it, run: make setup && $([ -n "${DATA:-}" ] || echo "$(native "${fetch[@]}") && ")$(native "${grid[@]}")"

[ -z "${DATA:-}" ] || [ -z "$copy" ] ||
    fail "Give DATA= (your images) or FROM= (a copy of Fruits-360), not both."
[ -z "${DATA:-}" ] || [ -e "$data" ] || fail "DATA=$data does not exist."
[ -z "$copy" ] || [ -e "$copy" ] || fail "FROM=$copy does not exist."
case ${RAY:-1} in *[!0-9]* | 0) fail "RAY= takes a number of workers, as in RAY=2." ;; esac
for argument in "$@"; do
    case $argument in --out | --out=*) fail "Give the output folder as OUT=, not in ARGS." ;; esac
done

# refuse_outside_links FOLDER: in the container they would lead nowhere, and images would go missing.
refuse_outside_links() {
    local root target
    root=$(realpath -- "$1")
    while IFS= read -r target; do
        [[ $target == "$root"/* || $target == "$root" ]] ||
            fail "$1 links to $target, which a container cannot see. Copy the folder with 'cp -rL', or run 'make setup' and 'neverreal grid'."
    done < <(find "$root" -name '.*' ! -path "$root" -prune -o -type l -exec realpath -- {} + 2>/dev/null)
}
[ -z "${DATA:-}$copy" ] || refuse_outside_links "${copy:-$data}"

# mount_of PATH [,readonly]: Docker reads the value as CSV, so quotes in it are doubled.
mount_of() {
    local source target=$1 quote='"'
    source=$(realpath -- "$1")
    [[ $target == /* ]] || target=$PWD/$target
    echo "--mount=type=bind,\"source=${source//$quote/$quote$quote}\",\"target=${target//$quote/$quote$quote}\"${2:-}"
}

docker/build.sh train
export TRAIN_IMAGE=$(image_of train) HUB_CACHE=$hub_cache RUN_AS=$(id -u):$(id -g)
# Rootless Docker maps the container's root to the user, and other ids to strangers.
[[ $(docker info --format '{{.SecurityOptions}}') != *rootless* ]] || RUN_AS=0:0
[ "${OFFLINE:-}" != 1 ] || export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}
mkdir -p -- "$out" "$hub_cache"

# /tmp is a volume, not memory, because archives are unpacked there.
run=(docker run --rm --init --user "$RUN_AS" --workdir "$PWD" --read-only --volume /tmp
    --cap-drop ALL --cap-add DAC_OVERRIDE --security-opt no-new-privileges --shm-size 2g
    --env HF_HUB_OFFLINE --env HF_ENDPOINT --env NEVERREAL_BF16 --env NO_COLOR
    ${CPUS:+--cpus "$CPUS"})
[ ! -t 0 ] || [ ! -t 1 ] || run+=(--interactive --tty --env TERM)

if [ -z "${DATA:-}" ]; then
    mkdir -p "$data"
    "${run[@]}" "$(mount_of "$data")" ${copy:+"$(mount_of "$copy" ,readonly)"} "$TRAIN_IMAGE" "${fetch[@]}"
fi

run+=("$(mount_of "$data" ,readonly)" "$(mount_of "$out")" "$(mount_of "$hub_cache")"
    --env "HF_HUB_CACHE=$hub_cache")
if [ -z "${RAY:-}" ]; then
    [ $flavour = cpu ] || run+=(--gpus all)
    exec "${run[@]}" "$TRAIN_IMAGE" "${grid[@]}"
fi

[ $flavour = cpu ] || fail "RAY= starts workers without a GPU. On one machine, use GPU=1 alone."
project=${COMPOSE_PROJECT_NAME:-neverreal}-ray-$$
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
cluster=(compose --project-name "$project" --file docker/ray.compose.yaml)
trap '"${cluster[@]}" down --volumes --timeout 2' EXIT
"${cluster[@]}" up --detach --scale "worker=$RAY"
# Ray wants the study to run on a node of the cluster; this one takes no jobs. Like the
# others, it gets another try after a slow start.
join='ray start --address head:6379 --num-cpus 0 --object-store-memory 1500000000 >/dev/null'
"${run[@]}" --network "${project}_cluster" --env RAY_AUTH_MODE --env RAY_AUTH_TOKEN \
    --entrypoint sh "$TRAIN_IMAGE" -c "$join || $join"' && exec neverreal "$@"' - \
    "${grid[@]}" --ray head:6379
