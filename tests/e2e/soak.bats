#!/usr/bin/env bats
# A long continuous recording must not grow. tools/soak holds the method and the limit.
# bats file_tags=test-all

load ../lib/helpers

@test "memory and descriptors stay flat through a storm of new programs" {
	require_root
	require_mount_namespace
	run -0 "$ROOT/tools/soak" "${SOAK_SECONDS:-600}"
	show "$output"
}
