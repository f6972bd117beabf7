#!/usr/bin/env bash
# `make up` and `make down`. Usage: service.sh up|down
source "$(dirname "$0")/common.sh"

project=${COMPOSE_PROJECT_NAME:-neverreal}
stack=(compose --project-name "$project" --file docker/compose.yaml)
need_docker "Without it, 'make serve' runs the same service."

if [ "$1" = down ]; then
    "${stack[@]}" down --remove-orphans
    exit
fi

model=$(expand_home "${MODEL:-}")
if [ -n "$model" ] && [ ! -f "$model/manifest.json" ]; then
    [ -f "$model/model/manifest.json" ] ||
        fail "MODEL=$model is not a model folder: it has no manifest.json. Name one that 'make grid' wrote."
    model=$model/model
fi

host=${HOST:-127.0.0.1}
case $host in
localhost) host=127.0.0.1 ;;
*:*) host="[$host]" ;;
esac
export SERVICE_ADDRESS=$host:${PORT:-8000} SERVICE_IMAGE=$(image_of torchserve) SERVE_ARGS=${ARGS:-}

docker/build.sh prometheus torchserve
if [ -n "$model" ]; then
    docker build --file docker/model.Dockerfile --build-arg "IMAGE=$SERVICE_IMAGE" \
        --tag "$SERVICE_IMAGE-$project" -- "$(realpath -- "$model")"
    SERVICE_IMAGE+=-$project SERVE_ARGS+=" --model /model"
fi
if [ $flavour = gpu ]; then
    stack+=(--file docker/gpu.compose.yaml)
    SERVE_ARGS+=" --device cuda"
fi

give_up() {
    "${stack[@]}" down --timeout 2 >/dev/null 2>&1
    fail "$@"
}

"${stack[@]}" up --detach --remove-orphans ||
    give_up "The containers did not start. If a port is taken, choose another with PORT= or PROMETHEUS_PORT=."

# A start that hangs turns unhealthy; one that exits is restarted, which is counted.
for name in service prometheus; do
    container=$("${stack[@]}" ps --quiet --all $name)
    until state=$(docker inspect --format '{{.State.Health.Status}} {{.RestartCount}}' "$container") &&
        [[ $state == healthy* ]]; do
        [ "$state" = "starting 0" ] ||
            give_up "The $name container did not become ready: $(docker logs --tail 1 "$container" 2>&1)"
        sleep 0.5
    done
done
echo "Serving at http://$SERVICE_ADDRESS, with Prometheus at http://127.0.0.1:${PROMETHEUS_PORT:-9090}. 'make down' stops both."
