#!/bin/sh
# Prints the folder that holds kube-apiserver, etcd and kubectl, fetching them on first use.
# Only conda-forge's also holds kube-controller-manager and kube-scheduler.
set -eu
cache="${XDG_CACHE_HOME:-$HOME/.cache}/countersign"
version=1.34.3

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
  echo "$KUBEBUILDER_ASSETS"
elif command -v micromamba >/dev/null; then
  prefix="$cache/kubernetes-$version"
  if [ ! -e "$prefix/complete" ]; then
    echo "Fetching Kubernetes $version and etcd from conda-forge" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "kubernetes-server=$version" "kubernetes-client=$version" etcd >&2
    touch "$prefix/complete"
  fi
  echo "$prefix/bin"
else
  go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use "${version%.*}" --bin-dir "$cache/envtest" --print path
fi
