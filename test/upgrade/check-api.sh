#!/bin/sh
# Fails if Go code that imports the released module would no longer compile. Its argument is the path of apidiff.
set -eu
apidiff="$1"
cd "$(dirname "$0")/../.."
source="$(sh test/upgrade/release.sh)"
module="$(go list -m)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

(cd "$source" && "$apidiff" -m -w "$work/released" "$module")
"$apidiff" -m -w "$work/current" "$module"
"$apidiff" -m -incompatible -allow-internal "$work/released" "$work/current" >"$work/changes"
go build -o "$work/breaking" ./test/upgrade/breaking
cd "$source"
"$work/breaking" <"$work/changes"
