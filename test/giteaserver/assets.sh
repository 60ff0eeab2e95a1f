#!/bin/sh
# Prints the path of Gitea's server, fetching it on first use.
set -eu
cache="${XDG_CACHE_HOME:-$HOME/.cache}/countersign"
version=1.25.5

if command -v gitea; then
  exit
elif command -v micromamba >/dev/null; then
  prefix="$cache/gitea-$version"
  if [ ! -e "$prefix/complete" ]; then
    echo "Fetching Gitea $version from conda-forge" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "gitea=$version" >&2
    touch "$prefix/complete"
  fi
  echo "$prefix/bin/gitea"
else
  echo "The tests of pull requests need Gitea $version: put gitea on PATH, or micromamba, which fetches it." >&2
  exit 1
fi
