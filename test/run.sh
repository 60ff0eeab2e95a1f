#!/bin/sh
# Usage: go list ... | sh test/run.sh FOLDER FLAGS...
#
# Runs go test on the packages that it reads, in their order, and keeps the test programs below FOLDER. Go then links only
# those that are out of date. Otherwise it links them all at each run, which takes far longer than most tests do.
set -u
folder=$1
shift
packages=$(cat)

# A program is named for the end of its package's path, so the second package of a name waits for a second round.
status=0
round=1
while batch=$(echo "$packages" | awk -F/ -v round=$round 'NF && ++named[$NF] == round') && [ -n "$batch" ]; do
  # shellcheck disable=SC2086 # The batch is a list of packages.
  go test -o "$folder/$round/" -ldflags='-s -w' -vet=off -count=1 "$@" $batch || status=1
  round=$((round + 1))
done
if [ $round = 1 ]; then
  echo "No package was named." >&2
  status=1
fi
exit $status
