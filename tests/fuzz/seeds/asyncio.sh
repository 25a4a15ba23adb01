#!/bin/bash
# Each version without damage.
set -euo pipefail

for version in 0 1 2 3 6 7; do
	printf '%b' "\\00$version" >"$1/valid-$version"
done
