#!/usr/bin/env bash
# Builds images. Usage: build.sh TARGET...   (prometheus, serve, train, torchserve)
source "$(dirname "$0")/common.sh"

need_docker "'make serve' and 'make setup' need none."
build=(docker build)

if [ "${OFFLINE:-}" = 1 ]; then
    [ -d "$offline_dir/wheels-$flavour" ] ||
        fail "OFFLINE=1 found no wheels in $offline_dir. Run 'make offline${GPU:+ GPU=$GPU}' first."
    have_image $offline_base || docker import "$offline_dir/base.tar" $offline_base >/dev/null
    BASE_IMAGE=$offline_base
    PACKAGE_INDEX=http://offline.invalid/wheels-$flavour
    APT_SOURCE="deb [trusted=yes] http://offline.invalid/debs ./"
    torch=pypi # the folder holds one build, chosen by 'make offline'
    # Each file is named, so that the layer is made again when one is added.
    weights=$(find "$offline_dir/weights" -name '*.safetensors' -printf 'http://offline.invalid/weights/%f\n' | sort | xargs) ||
        fail "OFFLINE=1 found no weights in $offline_dir. Run 'make offline${GPU:+ GPU=$GPU}' again."
    build=(python3 docker/offline_proxy.py "$offline_dir" "${build[@]}" --build-arg "WEIGHTS=--from $weights")
else
    : "${BASE_IMAGE:=$(sed -n 's/^ARG BASE_IMAGE=//p' docker/Dockerfile)}"
    case "${PACKAGE_INDEX:-} ${APT_SOURCE:-} ${HF_ENDPOINT:-}" in *://*@*)
        fail "A password in PACKAGE_INDEX, APT_SOURCE or HF_ENDPOINT would stay in the images. Run 'make offline', which downloads on this machine, then add OFFLINE=1."
    esac
    build+=(${HF_ENDPOINT:+--build-arg "HF_ENDPOINT=$HF_ENDPOINT"})
    have_image "$BASE_IMAGE" || docker pull "$BASE_IMAGE" ||
        fail "The base image $BASE_IMAGE cannot be pulled. With no registry, run 'make offline' once and add OFFLINE=1; or name a mirror's copy with BASE_IMAGE=."
fi

for target in "$@"; do
    image=$(image_of "$target")
    echo "Building $image"
    "${build[@]}" --file docker/Dockerfile --target "$target" --tag "$image" --force-rm \
        --build-arg "BASE_IMAGE=$BASE_IMAGE" --build-arg "APT_SOURCE=${APT_SOURCE:-}" \
        --build-arg "PACKAGE_INDEX=${PACKAGE_INDEX:-}" --build-arg "TORCH=$torch" \
        --build-arg "GPU=$([ $flavour = cpu ] || echo 1)" . ||
        fail "$image was not built.$([ "${OFFLINE:-}" != 1 ] || echo " If a package is missing, run 'make offline' again.")"
done
