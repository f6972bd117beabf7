#!/usr/bin/env bash
# `make grid`: runs the study in the training image. Folders appear in the container under
# their own paths, so every path that the study prints or records is right on this machine too.
source "$(dirname "$0")/common.sh"
source docker/mounts.sh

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

shown=$data
if is_table "$data"; then
    # Its cells are relative to its real folder, in which `..` leads where it does here.
    shown=$(realpath -- "$(dirname -- "$data")")
    data=$shown/${data##*/}
    grid[1]=$data
elif [ -n "${DATA:-}$copy" ]; then
    refuse_outside_links "${copy:-$data}"
fi

docker/build.sh train
export TRAIN_IMAGE=$(image_of train) HUB_CACHE=$hub_cache RUN_AS=$(id -u):$(id -g)
# Rootless Docker maps the container's root to the user, and other ids to strangers.
[[ $(docker info --format '{{.SecurityOptions}}') != *rootless* ]] || RUN_AS=0:0
[ "${OFFLINE:-}" != 1 ] || export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}
mkdir -p -- "$out" "$hub_cache"

# SELinux would deny the bind mounts, and relabelling would change the user's own files.
confined=(docker run --rm --init --user "$RUN_AS" --workdir "$PWD" --read-only
    --cap-drop ALL --cap-add DAC_OVERRIDE --security-opt no-new-privileges
    --security-opt label=disable --shm-size 2g --env HF_HUB_OFFLINE --env HF_ENDPOINT
    --env NEVERREAL_BF16 --env NO_COLOR ${CPUS:+--cpus "$CPUS"})
terminal=
[ ! -t 0 ] || [ ! -t 1 ] || terminal="--interactive --tty --env TERM"
scratch=(--volume /tmp) # not memory, because archives are unpacked there

if [ -z "${DATA:-}" ]; then
    mkdir -p "$data"
    "${confined[@]}" $terminal "${scratch[@]}" "$(mount_of "$data")" \
        ${copy:+"$(mount_of "$copy" ,readonly)"} "$TRAIN_IMAGE" "${fetch[@]}"
fi

mounts=("$(mount_of "$out")" "$(mount_of "$hub_cache")")
show() {
    ! is_reserved "$1" || fail "A container cannot be shown $1: move the images and their table into a folder of their own."
    if [ "$1" = /tmp ]; then
        [ -z "${RAY:-}" ] || fail "Ray needs /tmp: move the images and their table into a folder of their own."
        scratch=(--volume /var/tmp --env TMPDIR=/var/tmp --env HOME=/var/tmp)
    fi
    [ "$1" -ef "$out" ] || mounts+=("$(mount_of "$1" ,readonly)")
}
show "$shown"

if is_table "$data" || holds_table "$data"; then
    named=$(mktemp)
    trap 'rm -f "$named"' EXIT
    # The table may be a link itself, as in the Hugging Face cache.
    [ ! -L "$data" ] || [ -d "$data" ] || show "$(realpath -- "$data")"
    "${confined[@]}" "${scratch[@]}" "${mounts[@]}" --entrypoint python "$TRAIN_IMAGE" \
        -c "$(cat docker/named_files.py)" "$data" "$@" >"$named"
    while IFS= read -rd '' folder; do
        show "$folder"
    done < <(folders_of "$named" "$(cd -- "$shown" && pwd)")
    rm "$named"
fi

run=("${confined[@]}" $terminal "${scratch[@]}" "${mounts[@]}" --env "HF_HUB_CACHE=$hub_cache")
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
