#!/usr/bin/env bats
# Those cases of e2e/stacks.bats that depend most on the architecture, in one recording.
# kernels: arm64
# more kernels in test-all: arm64-5.10
# vm: --steady

load ../lib/helpers
load ../lib/recording
load ../lib/stacks

setup_file() {
	require_guest
	compile_workload stacks
	compile_workload stacks_assembly
	compile_workload --as no_tables stacks -fno-asynchronous-unwind-tables -fno-unwind-tables
	compile_workload stacks_jumps -fexceptions -static-libgcc
	compile_workload --as undescribed_jumps stacks_jumps -fexceptions -static-libgcc -DUNDESCRIBED -fno-omit-frame-pointer
	cd "$BATS_FILE_TMPDIR" || return
	# Each run has a name of its own, so that the process frame tells them apart.
	# shellcheck disable=SC2016
	record -U -F 1999 -- sh -ec '
		as() { name=$1 && ln -s "$BIN/$2" "$name" && shift 2 && "./$name" "$@"; }
		as short_calls no_tables short_calls 200
		LD_BIND_NOT=1 as binder stacks through_plt 150
		as vdso stacks into_vdso 200
		as other_stack stacks other_stack 100
		for name in cfa_in_memory cfa_in_register undescribed generated; do as $name stacks_assembly $name 60; done
		as throw stacks_jumps throw 700
		as bare_throw undescribed_jumps throw 700'
}

# only NAME: puts the stacks of that run in out.folded.
only() {
	sed -n "s/^$1;//p" "$BATS_FILE_TMPDIR/out.folded" >out.folded
}

@test "prologues without tables, the lazy binder, the vDSO and a sigaltstack are crossed" {
	only short_calls
	assert_chain short_calls switching
	assert_callers switching shrink_wrapped frameless
	assert_stack out.folded ';shrink_wrapped;frameless$'
	assert_share out.folded '\[incomplete\]' 0 3

	only binder
	assert_chain through_plt
	assert_share out.folded ';through_plt;[^;]*(ld-linux|_dl_)' 50 100 through_plt
	assert_share out.folded '\[incomplete\]' 0 3

	only vdso
	assert_chain into_vdso
	assert_at_least "$(folded_total out.folded ';into_vdso;[^;]*clock_gettime[^;]*;[^;]')" 100 "the samples in the vDSO"
	assert_share out.folded '\[incomplete\]' 0 3

	only other_stack
	assert_exact burn "$ENTRY;other_stack;interrupted;[^;]+;handler;burn"
	assert_callers main other_stack interrupted
}

@test "assembly and generated code are crossed, and a throw has right callers or a marked stop" {
	for function in cfa_in_memory cfa_in_register undescribed; do
		only "$function"
		assert_chain enter "$function" burn
	done
	only generated
	assert_exact burn "$ENTRY;enter;[^;]+;burn"

	for name in throw bare_throw; do
		only "$name"
		assert_callers main repeat catcher cleaner between thrower _Unwind_ForcedUnwind
		assert_callers cleaner _Unwind_Resume
		assert_share out.folded '^(_start|\[incomplete\]);' 100 100 _Unwind_
		assert_stack out.folded '^\[incomplete\];_Unwind_(Resume|ForcedUnwind);uw_install_context_1'
		# That function overwrites its callers, and its share of a throw depends on the version of libgcc.
		sed -i '/;uw_install_context_1/d' out.folded
		assert_share out.folded '^_start;' 95 100 _Unwind_
	done
}

@test "a process is whole before its first instruction has run" {
	record -U -e page-faults:u -c 1 --group-by none -- "$BIN/stacks" plain 1
	# The fault on the loader's entry point, and none deeper, has a single frame.
	assert_stack out.folded '^[^;]+$'
	refute_stack out.folded '^\[incomplete\](;[^;]+)?$'
}
