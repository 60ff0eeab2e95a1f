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
# On standard error it lists each internal package that it passes over.
"$apidiff" -m -incompatible "$work/released" "$work/current" >"$work/changes" 2>"$work/log" || { cat "$work/log" >&2; exit 1; }

# The packages under test/ serve this repository's own tests, and promise nothing.
if grep -v -e '^- \./test/' -e "^- package $module/test/" "$work/changes" >&2; then
  echo "These changes break the released Go API. Keep each old name as it was, and add a new one beside it." >&2
  exit 1
fi
echo "The Go API is compatible with the release."
