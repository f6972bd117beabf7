#!/usr/bin/env bash
# Writes a slim Debian root file system, as a tar archive, to standard output. Needs root.
# Usage: offline-base.sh SUITE [MIRROR]
set -euo pipefail

root=$(mktemp -d /var/tmp/neverreal-base.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

debootstrap --variant=minbase "$1" "$root" "${@:2}" >&2

# What Debian's own slim images leave out, now and from packages installed later.
cat >"$root/etc/dpkg/dpkg.cfg.d/slim" <<'RULES'
path-exclude /usr/share/doc/*
path-include /usr/share/doc/*/copyright
path-exclude /usr/share/info/*
path-exclude /usr/share/locale/*
path-exclude /usr/share/man/*
RULES
find "$root/usr/share/doc" ! -type d ! -name copyright -delete
rm -rf "$root"/usr/share/{info,locale,man}/* "$root"/var/cache/apt/* "$root"/var/lib/apt/lists/*
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # packages start no services
chmod +x "$root/usr/sbin/policy-rc.d"

# debootstrap copies this machine's name and name servers, and logs the mirror.
rm -rf "$root"/etc/{hostname,resolv.conf} "$root"/var/log/*

tar -C "$root" --one-file-system --numeric-owner -c .
