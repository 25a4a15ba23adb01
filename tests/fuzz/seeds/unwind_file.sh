#!/bin/bash
# unwind_file.sh DIR: tiny programs with Go's table in each of its formats, an FDE, and undescribed code.
set -euo pipefail

for version in 116 118 120; do
	gcc -nostdlib -static -s -Wl,-n,--build-id=none,--no-warn-rwx-segments -DVERSION="$version" \
		tests/workloads/go_table.S -o "$1/go$version"
done
