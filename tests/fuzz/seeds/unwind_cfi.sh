#!/bin/bash
# unwind_cfi.sh DIR: the .eh_frame of two workloads, with expressions in both.
set -euo pipefail

for workload in stacks stacks_assembly; do
	tools/compile-workload "$1" "$workload"
	objcopy -O binary -j .eh_frame "$1/$workload"
done
