#!/bin/bash
# One change to each part of the fuzzer's image, for each layout of labels.
set -euo pipefail

for part in {0..47}; do
	printf '%b' "\\x$(printf %x "$part")\\x00\\x00\\x08" >"$1/slice-$part"
	printf '%b' "\\x$(printf %x "$part")\\x08\\x00\\x02\\x00" >"$1/map-$part"
done
