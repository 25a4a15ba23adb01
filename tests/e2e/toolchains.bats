#!/usr/bin/env bats
# Stacks of programs from other compilers, linkers, C libraries and runtimes.
# perf backend in test-all: root nobody old-syscalls

load ../lib/helpers
load ../lib/recording
load ../lib/stacks

GO_MAIN='runtime.goexit;runtime.main;main.main;main.repeat'

setup_file() {
	require_root
}

# build_go FLAG...: tests/workloads/stacks_go as $BIN/go_program.
build_go() {
	require_command go
	(cd "$WORKLOADS/stacks_go" && GOFLAGS=-buildvcs=false go build -o "$BIN/go_program" "$@")
}

assert_go_leaf() {
	sample go_program leaf
	assert_exact main.leaf "$GO_MAIN;main.callLeaf;main.leaf"
	assert_callers main.repeat main.callLeaf main.leaf
	assert_share out.folded '\[incomplete\]' 0 3
}

@test "clang with frame pointers and no tables" {
	CC=clang compile_workload --as clang stacks -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
	assert_short_calls clang
}

@test "a stripped program with frame pointers and no tables" {
	compile_workload --as bare stacks -s -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
	sample bare short_calls
	assert_share out.folded '\[incomplete\]' 0 3
	# main and the four functions below it, each one frame wherever in it the sample fell
	local own=';\[bare\+0x[0-9a-f]+\]'
	assert_stack out.folded "^[^;]+;__libc_start_main[^;]*;[^;]+$own$own$own$own$own\$"
	refute_stack out.folded "$own$own$own$own$own$own"
}

@test ".debug_frame in a separate debug file crosses what the code alone cannot" {
	compile_workload --as split stacks -g -fno-asynchronous-unwind-tables -fno-unwind-tables
	(cd "$BIN" && objcopy --only-keep-debug split split.debug && objcopy -S --add-gnu-debuglink=split.debug split)
	sample split realigned
	assert_chain realigned realigned_frame burn
}

@test "the PLTs of lld and mold, which have no FDEs" {
	require_command ld.lld mold
	for linker in lld mold; do
		compile_workload --as "$linker" stacks "-fuse-ld=$linker"
		compile_workload plt_faults "-fuse-ld=$linker"
		assert_plt_stub plt_faults
		sample "$linker" through_plt
		assert_chain through_plt
		assert_share out.folded '\[incomplete\]' 0 2
	done
}

@test "musl, which has no tables: callbacks, signals and threads" {
	require_command musl-gcc
	for linking in -pie -static; do
		CC=musl-gcc compile_workload --as musl stacks "$linking"
		sample musl callback
		assert_exact burn "_start$LIBC;main;callback$LIBC;compare;burn"
		sample musl same_stack
		assert_exact burn "_start$LIBC;main;same_stack;interrupted;[^;]+;handler;burn"
		sample musl short_threads
		assert_exact burn '[^;]+;[^;]+;short_thread;burn'
		assert_share out.folded '\[incomplete\]' 0 2
	done
}

@test "a 32-bit program has right frames or a marked stop" {
	require_arch x86_64
	gcc -m32 -O1 -static -nostdlib -ffreestanding "$WORKLOADS/stacks_32_bit.c" -o "$BIN/narrow"
	"$BIN/narrow" || skip "this kernel does not run 32-bit programs"
	sample narrow
	assert_share out.folded '^(\[incomplete\]|_start);spin$' 90 100
	assert_callers _start spin
}

@test "Go: a leaf keeps its caller, and inlined calls are frames" {
	CGO_ENABLED=0 build_go -ldflags '-s -w'
	assert_go_leaf
	"$EBPROF" -U --group-by none -o out.folded -- "$BIN/go_program" leaf 2>record.log
	assert_exact main.leaf "$GO_MAIN;main.callLeaf;main.inlined_\[i\];main.leaf"
}

@test "Go: calls into the vDSO and on the system's stack lead back to the goroutine" {
	CGO_ENABLED=0 build_go -ldflags '-s -w'
	sample go_program vdso
	assert_exact time.now "$GO_MAIN;main.readClock;time.Now;(time.runtimeNow;)?time.now"
	sample go_program systemstack
	assert_callers main.collect runtime.Stack
	assert_share out.folded "^$GO_MAIN;main.collect;runtime.Stack;runtime.systemstack;" 97 100 ';runtime.Stack.func1'
}

@test "Go: stripped, position-independent and externally linked, with calls into C and back" {
	CGO_ENABLED=1 build_go -buildmode pie -ldflags '-s -w -linkmode external -extldflags -rdynamic'
	assert_go_leaf
	sample go_program cgo
	assert_exact_or_cut spin_in_c "$GO_MAIN;main.callC;[^;]*spin_in_c;runtime.cgocall;runtime.asmcgocall;spin_in_c" \
		'runtime.asmcgocall;spin_in_c'
	sample go_program callback
	local in_c='runtime.cgocall;runtime.asmcgocall(;[^;]+)+;runtime.cgocallback;runtime.cgocallbackg'
	assert_exact_or_cut main.leaf "$GO_MAIN;main.callThroughC;[^;]*call_back;$in_c(;[^;]+)+;main.callLeaf;main.leaf" \
		'([^;]+;)*runtime.cgocallback;runtime.cgocallbackg(;[^;]+)+;main.callLeaf;main.leaf'
}

# The Go on the PATH, and in test-all also Debian's, if that is another.
go_folders() {
	local folders=("$(go env GOROOT)/bin")
	[[ ${EBPROF_TEST_TIER:-all} != all ]] || folders+=(/usr/lib/go/bin)
	realpath -qe "${folders[@]}" | uniq
}

@test "Go: a callback that moves its goroutine's stack keeps its callers" {
	require_command go
	for folder in $(go_folders); do
		PATH=$folder:$PATH CGO_ENABLED=1 build_go
		sample go_program moved
		assert_exact_or_cut main.leaf 'runtime.goexit;main.callFromNewGoroutine.func1;main.callThroughC;[^;]*call_back;runtime.cgocall;runtime.asmcgocall(;[^;]+)+;main.outgrowStack;main.callLeaf;main.leaf' \
			'([^;]+;)*runtime.cgocallback(;[^;]+)+;main.outgrowStack;main.callLeaf;main.leaf'
	done
}

@test "Go: a panic is below the function that faulted at its first instruction" {
	require_command go
	for folder in $(go_folders); do
		PATH=$folder:$PATH CGO_ENABLED=0 build_go
		sample go_program fault
		assert_exact main.leaf "$GO_MAIN;main.survive;main.load;runtime.sigpanic(;[^;]+)+;main.callLeaf;main.leaf"
	done
}
