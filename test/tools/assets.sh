#!/bin/sh
# Prints the folders that hold helm and kustomize, in the form of PATH, fetching the programs on first use.
set -eu
helm=4.2.0
kustomize=5.8.1
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/countersign/helm-$helm-kustomize-$kustomize"

if [ -e "$prefix/complete" ]; then
  echo "$prefix/bin"
elif command -v helm >/dev/null && command -v kustomize >/dev/null; then
  echo "$(dirname "$(command -v helm)"):$(dirname "$(command -v kustomize)")"
elif command -v micromamba >/dev/null; then
  echo "Fetching helm $helm and kustomize $kustomize from conda-forge" >&2
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "kubernetes-helm=$helm" "kustomize=$kustomize" >&2
  touch "$prefix/complete"
  echo "$prefix/bin"
else
  echo "Put helm and kustomize on the PATH, or install micromamba." >&2
  exit 1
fi
