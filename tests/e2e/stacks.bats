#!/usr/bin/env bats
# Stacks that are hard to walk, each with a workload whose calls are known. It also runs in the guests.
# perf backend in test-all: root nobody old-syscalls
# more kernels in test-all: 5.10
# vm: --steady

load ../lib/helpers
load ../lib/recording
load ../lib/stacks

setup_file() {
	require_root
	compile_workload stacks
	compile_workload stacks_assembly
	compile_workload stacks_plugins -ldl
	compile_workload --as first.so stacks_plugins -shared -fPIC -DPLUGIN=in_first -DFRAME_SIZE=200
	compile_workload --as second.so stacks_plugins -shared -fPIC -DPLUGIN=in_second -DFRAME_SIZE=3000
	compile_workload --as frame_pointers stacks -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
	compile_workload --as no_tables stacks -fno-asynchronous-unwind-tables -fno-unwind-tables
	compile_workload --as debug_frame stacks -g -fno-asynchronous-unwind-tables -fno-unwind-tables
	compile_workload --as no_header stacks -Wl,--no-eh-frame-hdr
	compile_workload --as static stacks -static
	compile_workload stacks_jumps -fexceptions -static-libgcc
	compile_workload --as undescribed_jumps stacks_jumps -fexceptions -static-libgcc -DUNDESCRIBED -fno-omit-frame-pointer
	compile_workload plt_faults
	compile_workload --as static_plt_faults plt_faults -static
}

@test "prologues, epilogues and frameless leaves keep their callers" {
	assert_short_calls stacks
}

@test "so they do with frame pointers and no tables" {
	assert_short_calls frame_pointers
}

@test "so they do with neither frame pointers nor tables" {
	assert_short_calls no_tables
}

@test "so they do with .debug_frame alone" {
	assert_short_calls debug_frame
}

@test "so they do without .eh_frame_hdr" {
	assert_short_calls no_header
}

@test "a sample in a PLT stub is whole and named" {
	sample stacks through_plt
	assert_chain through_plt
	assert_callers through_plt strlen@plt
	assert_share out.folded '\[incomplete\]' 0 3
	assert_plt_stub plt_faults
}

@test "the dynamic loader's lazy binder is crossed" {
	record -U -F 999 --group-by none -- env LD_BIND_NOT=1 "$BIN/stacks" through_plt
	assert_chain through_plt
	assert_share out.folded ';through_plt;[^;]*(ld-linux|_dl_)' 50 100 through_plt
	assert_share out.folded '\[incomplete\]' 0 3
}

@test "a static program's stubs, which have no FDE, are crossed" {
	assert_plt_stub static_plt_faults
	sample static through_plt
	assert_chain through_plt
	assert_share out.folded '\[incomplete\]' 0 3
}

@test "a sample in the vDSO is whole" {
	# Under emulation few interrupts land there, so a guest needs longer for as many.
	sample stacks into_vdso ${EBPROF_GUEST:+1500}
	assert_chain into_vdso
	assert_count_at_least "$(folded_total out.folded ';into_vdso;[^;]*clock_gettime[^;]*;[^;]')" 100 "the samples in the vDSO"
	assert_share out.folded '\[incomplete\]' 0 3
}

@test "a sample in the kernel has its user stack" {
	record -F 999 --group-by none -- "$BIN/stacks" into_kernel
	if [[ ${EBPROF_TEST_PERF:-} == nobody ]] && (($(</proc/sys/kernel/perf_event_paranoid) > 1)); then
		assert_stack out.folded '^\[kernel, not sampled\]$'
		return
	fi
	assert_exact 'getppid;[^;]*_\[k\]' "$ENTRY;into_kernel;getppid"
}

@test "a signal handler's stack goes on in the interrupted code" {
	sample stacks same_stack
	assert_exact burn "$ENTRY;same_stack;interrupted;[^;]+;handler;burn"
	assert_callers main same_stack interrupted
}

@test "so it does from a sigaltstack" {
	sample stacks other_stack
	assert_exact_or_cut burn "$ENTRY;other_stack;interrupted;[^;]+;handler;burn" 'interrupted;[^;]+;handler;burn'
	assert_callers main other_stack interrupted
}

@test "a call that is its function's last instruction has the right caller" {
	for program in stacks no_tables; do
		sample "$program" ends_in_call
		assert_chain ends_in_call never_returns burn
	done
}

@test "a realigned frame is crossed" {
	for program in stacks debug_frame; do
		sample "$program" realigned
		assert_chain realigned realigned_frame burn
	done
}

@test "assembly is crossed with its CFA in memory, in another register, or not described" {
	for function in cfa_in_memory cfa_in_register undescribed; do
		sample stacks_assembly "$function"
		assert_chain enter "$function" burn
	done
}

@test "a builtin that nothing announces is crossed, though it breaks the calling convention" {
	sample stacks_assembly builtin
	assert_exact burn "$ENTRY;enter;[^;]+;burn"
}

@test "assembly that hides its caller ends the stack, marked" {
	sample stacks_assembly unknowable
	assert_share out.folded '^\[incomplete\];unknowable;burn(;|$)' 100 100 ';burn(;|$)'
}

@test "generated code with a frame pointer leads back into native code" {
	sample stacks_assembly generated
	assert_exact burn "$ENTRY;enter;[^;]+;burn"
}

@test "1,000 frames are whole" {
	sample stacks deep
	assert_exact burn "$ENTRY;deep(;recurse)+;burn"
	assert_equal "$(grep -m 1 '^_start.*;burn' out.folded | tr ';' '\n' | grep -c '^recurse$')" 1000
}

@test "5,000 frames are cut, and marked" {
	sample stacks too_deep
	assert_share out.folded '^\[incomplete\](;recurse)+;burn(;|$)' 100 100 ';burn(;|$)'
	assert_at_least "$(grep -m 1 ';burn ' out.folded | tr ';' '\n' | grep -c '^recurse$')" 1023
}

@test "a frame of 600 KB with untouched pages is crossed" {
	sample stacks huge_frame 600
	assert_exact_or_cut burn "$ENTRY;huge_frame;burn" '(main;)?huge_frame;burn'
	assert_callers main huge_frame burn
}

@test "a filled frame of 600 KB is crossed with no table" {
	# So slowly that the ring has room for every copy.
	record -U -F 29 --group-by none -- "$BIN/stacks" filled_frame 400
	on_perf_backend && callers='\[incomplete\]' || callers=$ENTRY
	assert_share out.folded "^$callers;filled_frame" 100 100 'filled_frame'
}

@test "a huge file gets its table at once when a copy falls short" {
	cp "$BIN/stacks" "$BIN/padded"
	truncate -s 16G "$BIN/padded"
	sample padded filled_twice 600
	rm "$BIN/padded"
	on_perf_backend && callers='\[incomplete\]' || callers="$ENTRY;filled_twice"
	assert_share out.folded "^$callers;filled_frame;burn" 50 100 ';burn(;|$)'
	assert_callers main filled_twice filled_frame burn
}

@test "a fiber of makecontext is whole, also amid switches" {
	sample stacks start_fiber
	assert_share out.folded '^(__start_?context|\[libc[^;]*);fiber;burn(;|$)' 100 100 ';burn(;|$)'
	sample stacks_jumps swapcontext
	assert_exact in_context '[^;]+;in_context'
	refute_stack out.folded '^[^;]+;([^;]+;)+in_context|in_context.*switch_contexts'
	assert_share out.folded "^(($ENTRY;switch_contexts|[^;]+;in_context|\\[incomplete\\]);)swapcontext\$" 100 100 'swapcontext$'
}

@test "a fiber that starts from a zero, a trampoline or a planted exit is whole" {
	sample stacks_jumps zero
	assert_exact work 'first_function;work'
	sample stacks_jumps exit
	assert_exact work 'start_with_exit;first_function;work'
	for program in stacks_jumps undescribed_jumps; do
		sample "$program" trampoline
		assert_exact work 'trampoline;first_function;work'
	done
}

@test "a zero return address outside a fiber is no root" {
	sample stacks_jumps hidden
	assert_share out.folded '^\[incomplete\];hides_its_caller;work' 100 100 ';work'
}

@test "the child of a clone is a root, though the rules describe only the parent" {
	sample stacks_jumps clone
	assert_exact work 'start_thread;first_function;work'
}

@test "a throw has right callers or a marked stop, to its last instruction" {
	for program in stacks_jumps undescribed_jumps; do
		record -U -F 4999 --group-by none -- "$BIN/$program" throw ${EBPROF_GUEST:+3000}
		assert_callers main repeat catcher cleaner between thrower _Unwind_ForcedUnwind
		assert_callers cleaner _Unwind_Resume
		assert_share out.folded '^(_start|\[incomplete\]);' 100 100 _Unwind_
		assert_share out.folded '^_start;' 85 100 _Unwind_
		assert_stack out.folded '^\[incomplete\];_Unwind_(Resume|ForcedUnwind);uw_install_context_1'
	done
}

@test "longjmp is not called by the function that it jumps to" {
	sample stacks_jumps longjmp
	assert_callers main repeat catcher jumper jump
	assert_share out.folded "^($ENTRY;repeat;catcher;jumper;jump|\\[incomplete\\]);" 100 100 'longjmp'
	assert_count_at_least "$(folded_total out.folded 'longjmp')" 20 "the samples in longjmp"
}

@test "threads of 3 ms are whole" {
	sample stacks short_threads
	assert_exact burn '[^;]+;[^;]+;short_thread;burn'
	assert_share out.folded '\[incomplete\]' 0 2
}

@test "forks of 3 ms are whole" {
	sample stacks short_forks
	assert_chain short_forks burn
}

@test "a process is whole before its first instruction has run" {
	record -U -e page-faults:u -c 1 --group-by none -- "$BIN/stacks" plain 1
	# The fault on the loader's entry point, and none deeper, has a single frame.
	assert_stack out.folded '^[^;]+$'
	if on_perf_backend; then
		# A fault on a new page of the stack leaves perf nothing to copy. No other cause is allowed.
		assert_equal "$(account '.incomplete | add - .copy_too_short')" 0
	else
		refute_stack out.folded '^\[incomplete\](;[^;]+)?$'
	fi
}

@test "300 processes of 5 ms are whole, and none is dropped" {
	# shellcheck disable=SC2016 # for the inner shell
	record -U -F 999 --group-by pid -- sh -c 'i=0; while [ $((i += 1)) -le 300 ]; do "$0" plain 5; done' "$BIN/stacks"
	assert_share out.folded ";$ENTRY;plain;burn(;|\$)" 99 100 ';burn(;|$)'
	assert_share out.folded '\[incomplete\]' 0 1
	assert_equal "$(account .lost)" 0
	[[ -n ${EBPROF_GUEST:-} ]] || assert_count_at_least "$(grep ';burn' out.folded | cut -d ';' -f 1 | sort -u | wc -l)" 297
}

@test "a library that takes another's address has its own frames and names" {
	sample stacks_plugins "$BIN/first.so" "$BIN/second.so"
	assert_exact in_first "$ENTRY;use_first;use;run;in_first"
	assert_exact in_second "$ENTRY;use_second;use;run;in_second"
	refute_stack out.folded 'use_first.*in_second|use_second.*in_first'
	assert_callers use run in_first
	assert_callers run in_second
}
