#!/bin/bash
# unwind_code.sh DIR: the code of a small workload, for each machine that has a compiler here.
set -euo pipefail

for machine in x86_64 aarch64; do
	command -v "$machine-linux-gnu-gcc" >/dev/null || continue
	CC=$machine-linux-gnu-gcc tools/compile-workload "$1" --as "$machine" stacks_assembly
	"$machine-linux-gnu-objcopy" -O binary -j .text "$1/$machine"
done
