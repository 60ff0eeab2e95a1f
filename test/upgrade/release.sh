#!/bin/sh
# Prints the folder that holds the released source, unpacking it from this clone's history on first use.
set -eu
release=f1178501179c9d2c239acfb0171294530999cff8
source="${XDG_CACHE_HOME:-$HOME/.cache}/countersign/release-$release"
root="$(dirname "$0")/../.."

if [ ! -d "$source" ]; then
  if ! git -C "$root" cat-file -e "$release^{commit}" 2>/dev/null; then
    echo "The released commit $release is not in this clone. If the clone is shallow, run: git fetch --unshallow" >&2
    exit 1
  fi
  mkdir -p "$(dirname "$source")"
  # It is renamed into place, so that a run that is cut short leaves no half of it.
  partial="$(mktemp -d "$source.XXXXXX")"
  trap 'rm -rf "$partial"' EXIT
  name="$(basename "$source")"
  git -C "$root" archive --prefix="$name/" --output="$partial/source.tar" "$release"
  tar -C "$partial" -xf "$partial/source.tar"
  mv "$partial/$name" "$(dirname "$source")" || [ -d "$source" ]
fi
echo "$source"
