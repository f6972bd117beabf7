#!/usr/bin/env bash
# `make offline`: gathers what a build would download into one folder. Run again, it adds
# only what is missing.
source "$(dirname "$0")/common.sh"

suite=bookworm python=3.11 glibc=2_36 # those of the Dockerfile's base image
export PATH=$PWD/.venv/bin:$PATH:/usr/sbin

need_docker "'make offline' prepares Docker builds; 'make serve' and 'make setup' need none."
mkdir -p "$offline_dir"
offline_dir=$(cd "$offline_dir" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "Base image"
if [ ! -f "$offline_dir/base.tar" ]; then
    command -v debootstrap >/dev/null ||
        fail "debootstrap is not installed. Run: sudo apt-get install debootstrap"
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root docker/offline-base.sh $suite ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$offline_dir/base.part"
    docker import "$offline_dir/base.part" $offline_base
    mv "$offline_dir/base.part" "$offline_dir/base.tar"
fi

echo "Debian packages"
debs=$offline_dir/debs
mkdir -p "$debs/partial" "$scratch/lists/partial"
tar -xf "$offline_dir/base.tar" -C "$scratch" ./var/lib/dpkg/status ./etc/apt/sources.list
# This machine's apt, with its proxy settings, but resolving against the base image's packages.
apt=(apt-get -qq -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$scratch" -o "Dir::State::status=$scratch/var/lib/dpkg/status"
    -o "Dir::Cache=$scratch" -o "Dir::Cache::archives=$debs" -o Debug::NoLocking=1
    -o "Dir::Etc::sourcelist=$scratch/etc/apt/sources.list" -o Dir::Etc::sourceparts=-)
# A copy of the settings without the hooks, some of which clean this machine's own cache.
printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$scratch/apt.conf"
apt+=(-c "$scratch/apt.conf")
"${apt[@]}" update --error-on=any
sed -nE 's/^(RUN| &&) apt-install ([^&\\]+).*/\2/p' docker/Dockerfile | while read -ra packages; do
    "${apt[@]}" install --download-only --no-install-recommends "${packages[@]}" </dev/null
done
for deb in "$debs"/*.deb; do
    dpkg-deb --field "$deb"
    printf 'Filename: %s\nSize: %s\nSHA256: %.64s\n\n' \
        "${deb##*/}" "$(stat -c %s "$deb")" "$(sha256sum <"$deb")"
done >"$debs/Packages"

echo "Wheels"
TORCH=$torch docker/lock.sh "$scratch/locks" \
    --python-version $python --python-platform "$(uname -m)-manylinux_$glibc"
python docker/offline_index.py "$scratch/locks" "$offline_dir/wheels-$flavour" $python

echo "Pretrained weights"
uv tool run --quiet --constraints constraints.txt --from huggingface-hub \
    python docker/weights.py training/neverreal_training/engine/hub.py "$offline_dir/weights"

echo "Ready in $offline_dir. Add OFFLINE=1 to 'make grid', 'make up' and 'make images'."
