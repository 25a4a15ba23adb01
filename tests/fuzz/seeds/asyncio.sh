#!/bin/bash
# Each version without damage.
set -euo pipefail

for version in 0 1 2 3 6 7; do
	printf '%b' "\\00$version" >"$1/valid-$version"
done

# This damage leaves a task without frames.
printf '\x27\x06\x00\x85\x85\x85\x85\x24\x20\xff' >"$1/no-frames"
