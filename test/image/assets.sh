#!/bin/sh
# Prints the folders that hold bubblewrap, skopeo and Syft, in the form of PATH, fetching the programs on first use.
set -eu
bubblewrap=0.11.1
skopeo=1.22.0
syft=1.44.0
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/countersign/bubblewrap-$bubblewrap-skopeo-$skopeo-syft-$syft"

if [ -e "$prefix/complete" ]; then
  echo "$prefix/bin"
elif command -v micromamba >/dev/null; then
  echo "Fetching bubblewrap $bubblewrap, skopeo $skopeo and Syft $syft from conda-forge" >&2
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "bubblewrap=$bubblewrap" "skopeo=$skopeo" "syft=$syft" >&2
  touch "$prefix/complete"
  echo "$prefix/bin"
elif command -v bwrap >/dev/null && command -v skopeo >/dev/null && command -v syft >/dev/null; then
  echo "$(dirname "$(command -v bwrap)"):$(dirname "$(command -v skopeo)"):$(dirname "$(command -v syft)")"
else
  echo "Put bwrap, skopeo and syft on the PATH, or install micromamba." >&2
  exit 1
fi
