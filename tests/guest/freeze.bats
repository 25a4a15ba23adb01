#!/usr/bin/env bats
# Kernels whose version does not say whether they can freeze. Of the real ones, 5.10 lacks the fault and the
# others have the fix.
# kernels: 5.10 6.1 arm64
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload split
	compile_workload kernel_release -shared -fPIC
}

# record_as RELEASE [ARG...]
record_as() {
	RELEASE=$1
	KERNEL_RELEASE=$1 LD_PRELOAD=$BIN/kernel_release record --backend auto "${@:2}" -U -F 199 -- "$BIN/split" 300
}

assert_walked() {
	refute_matches "$(<record.log)" freeze
	assert_stack out.folded "^split;$ENTRY;work;sixty;burn"
}

assert_guarded() {
	assert_matches "$(<record.log)" 'backend perf .BPF can freeze'
	assert_stack out.folded "^split;$ENTRY;work;sixty;burn"
	record_as "$RELEASE" --backend bpf
	assert_matches "$(<record.log)" 'can freeze'
	assert_at_least "$(account .incomplete.frame_pointers_only)" 1
}

@test "a version that had the fault is trusted if its code has the fix" {
	record_as 6.2.0
	if [[ $(uname -r) == 5.10* ]]; then assert_guarded; else assert_walked; fi
}

@test "an old version is trusted only if it lacks the fault, or has the fix too" {
	record_as 5.14.0
	assert_walked
	# Now the check seems to be another function, which does not have the fix.
	{
		printf '%s\n' '0 T copy_from_user_nofault' '0 T find_vmap_area'
		grep -m 1 -A 1 ' run_init_process$' /proc/kallsyms | sed '1s/[^ ]*$/__check_object_size/'
	} >kallsyms
	mount --bind kallsyms /proc/kallsyms
	record_as 5.14.0
	assert_guarded
	umount /proc/kallsyms
}

@test "with addresses hidden, a kernel that may have the fault is not trusted" {
	echo 2 >/proc/sys/kernel/kptr_restrict
	record_as 5.14.0
	if [[ $(uname -r) == 5.10* ]]; then assert_walked; else assert_guarded; fi
}
