#!/bin/sh
# Prints the path of weed, SeaweedFS's server, fetching it on first use.
set -eu
cache="${XDG_CACHE_HOME:-$HOME/.cache}/countersign"
version=4.18

if command -v weed; then
  exit
elif command -v micromamba >/dev/null; then
  prefix="$cache/seaweedfs-$version"
  if [ ! -e "$prefix/complete" ]; then
    echo "Fetching SeaweedFS $version from conda-forge" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "seaweedfs=$version" >&2
    touch "$prefix/complete"
  fi
  echo "$prefix/bin/weed"
else
  echo "The test of the audit export needs SeaweedFS $version: put weed on PATH, or micromamba, which fetches it." >&2
  exit 1
fi
