#!/usr/bin/env bats
# Node with default flags: whole, named stacks in each tier, and no call that the program does not make.

load ../lib/helpers
load ../lib/recording
load ../lib/generated_code
load ../lib/node
load ../lib/roots

SCRIPT=$WORKLOADS/calls.js
NODE=(node)
TIER_MODES=split,split,calls,split,split

setup_file() {
	require_root
	require_command node
}

# use_node FOLDER [LIBRARY]: one from conda-forge, perhaps with a changed copy of its library in this folder.
use_node() {
	NODE=("$1/bin/node")
	(($# == 1)) || NODE=(env "LD_LIBRARY_PATH=$1/lib" "LD_PRELOAD=$PWD/$2" "${NODE[@]}")
}

node_major() {
	"${NODE[@]}" -p 'parseInt(process.versions.node)'
}

# tier_flags TIER: the flags that keep all code in that tier, or below it.
tier_flags() {
	case $1 in
	interpreted) echo --jitless ;;
	baseline) echo --always-sparkplug --no-opt "$(tier_flags optimised)" ;;
	maglev) echo --maglev --no-opt --no-maglev-inlining ;;
	optimised) (($(node_major) < 20)) || echo --no-maglev ;;
	esac
}

# start_node MODE [FLAG...]: and waits until it is warm.
start_node() {
	start_background "${NODE[@]}" "${@:2}" "$SCRIPT" "$1" 2>node.log
	await_warm_node
}

# attach MODE [FLAG...]
attach() {
	start_node "$@"
	record_node "${HZ:-$FINE_HZ}" "${MILLISECONDS:-500}"
}

# Records PID, which runs TIER_MODES. Until Node's tables are loaded every stack is a copy, and at SPLIT_HZ those
# fill the ring on a busy host. So the same number of samples is taken more slowly.
check_split_and_calls() {
	record_node "$FINE_HZ" $((SPLIT_MS * SPLIT_HZ * 5 / (4 * FINE_HZ)))
	assert_sixty_thirty_ten "$ABOVE_MODE;split;work;" ';burn(;|$)' ';repeat;split'
	assert_whole
	assert_short_calls
	assert_split_lines
}

check_tiers() {
	local tier
	for tier in "$@"; do
		# shellcheck disable=SC2046 # several flags
		start_node "$TIER_MODES" $(tier_flags "$tier")
		check_split_and_calls
	done
}

# check_own_trace FLAG...: the frames of a sleeping thread, with their lines, are those of `new Error().stack`.
check_own_trace() {
	local theirs ours
	rm -f stop trace
	start_node traced "$@"
	await_cpu "$PID" 100
	touch stop
	wait_until test -s trace
	wait_until grep -q futex "/proc/$PID/wchan"
	"$EBPROF" --wall -U -t "$PID" -d 0.3 -o saved.json 2>record.log
	kill "$PID"
	theirs=$(sed -nE 's|^ +at (.*[ (/])?([^ (/]*(node:[^ ]*)?):([0-9]+):[0-9]+\)?$|\2:\4|p' trace | tac)
	ours=$("$EBPROF" report --lines -f folded saved.json | grep maybeStop | tr ';' '\n' |
		sed -nE 's|.* \((.*/)?([^/]*:[0-9]+)\)_\[[ij]\]$|\2|p' | grep -vE '\.(c|h|S|cc):')
	assert_at_least "$(wc -l <<<"$theirs")" 12 "the frames of its own trace"
	assert_equal "$ours" "$theirs"
}

# The number in a script's name is in those of its functions, and gives their lines.
assert_no_wrong_name() {
	assert_equal "$(perl -ne 'my $outer;
		for (split /;/, s/ \d+$//r) {
			next unless /^(inner|outer)\d| s\d+\.js/;
			print "$_\n" unless /^(inner|outer)(\d+) s\2\.js:(\d+)$/ ? $3 == $2 % 7 + ($1 eq "inner" ? 2 : 3)
				&& ($1 eq "outer" ? ($outer = $2, 1) : ($outer // $2) == $2) : /^\(anonymous\) s\d+\.js:1$/;
		}' out.folded | sort -u)" ""
}

record_churn() {
	MILLISECONDS=1200 attach churn --expose-gc --compact-on-every-full-gc
	assert_no_wrong_name
}

check_churn() {
	repeat_until_seen record_churn ';churn;outer[0-9]+ [^;]*;inner' ';main;repeat;churn;.*v8::internal::Heap::'
}

check_kinds() {
	local name
	MILLISECONDS=700 attach kinds,foreign "$@"
	for name in Shape '(Builtins_LoadIC[^;]*;)?get area' größe table.inferred 'Builtins_GeneratorPrototypeNext;generate' \
		'Builtins_ArrayPrototypeSort;.*;compare' '.*v8::internal::.*;toJSON'; do
		assert_stack out.folded ";main;repeat;kinds;$name;burn"
	done
	assert_stack out.folded ';repeat;foreign;match;(Builtins_RegExp[^;]*;)+\[regexp\]$'
	assert_stack out.folded ';repeat;foreign;compute;(.*;)?\[wasm\]$'
	assert_whole
	assert_share out.folded '\[incomplete\]|\[jit\]' 0 2
}

# check_version MAJOR [maglev]: with a stripped copy of its library, as Debian has it.
check_version() {
	local folder library flags
	folder=$(conda_package "nodejs=$1")
	library=$(compgen -G "$folder/lib/libnode.so.*")
	strip -o "${library##*/}" "$library"
	use_node "$folder" "${library##*/}"
	check_tiers interpreted baseline optimised "${@:2}"
	read -ra flags <<<"$(tier_flags optimised)"
	check_own_trace "${flags[@]}"
	check_own_trace "${flags[@]}" --allow-natives-syntax
	[[ -z ${2:-} ]] || check_own_trace --maglev --no-opt --allow-natives-syntax
	attach kinds "${flags[@]}"
	assert_stack out.folded ';kinds;Builtins_ArrayPrototypeSort;.*;compare;burn'
	use_node "$folder"
	check_kinds "${flags[@]}"
	check_churn
}

@test "optimised functions have their names, lines and inlined calls, and are walked in the kernel" {
	check_tiers optimised
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 10 "the share that was walked in the kernel"
	refute_matches "$(<record.log)" 'perf-basic-prof'
}

@test "the same for baseline code" {
	check_tiers baseline
}

@test "the same in the interpreter" {
	check_tiers interpreted
	# These three do next to nothing themselves, so any more time of their own is that of a missing `burn`.
	assert_share out.folded ';burn' 99.7 100 ';(sixty|thirty|ten) '
}

@test "with --backend perf, functions have the same names and callers" {
	# shellcheck disable=SC2046
	start_node split,calls $(tier_flags optimised)
	record_node "$FINE_HZ" 500 --backend perf
	assert_equal "$(account .backend)" perf
	assert_share out.folded "$ABOVE_MODE;split;work;(sixty|thirty|ten);burn" 97 100 ';burn'
	assert_short_calls
}

# bats test_tags=test-all
@test "top names a JavaScript function" {
	start_node split
	assert_top_shows '[0-9]%  burn calls\.js:9 '
}

@test "a sleeping thread has the frames and lines of its own stack trace, in deoptimised code" {
	# shellcheck disable=SC2046
	check_own_trace $(tier_flags optimised) --allow-natives-syntax
}

@test "waits have JavaScript frames" {
	start_node nap,split
	"$EBPROF" --wall -U -t "$PID" -o saved.json -- "$WORKLOADS/await-cpu.sh" "$PID" 200 2>record.log
	simplify
	assert_share out.folded ';main;repeat;nap;.*\[sleeping\]' 95 100 '\[sleeping\]'
}

@test "a stack of 1,000 calls is whole" {
	# shellcheck disable=SC2046
	HZ=199 attach deep $(tier_flags baseline)
	assert_equal "$(awk '/;_start;.*;deep;.*;burn/ && !/;\[(incomplete|jit)\]/ { print gsub(/;descend/, "") }' out.folded | sort -u)" 1000
}

@test "constructors, accessors, generators, callbacks from builtins and from C++, regexps and WebAssembly" {
	# shellcheck disable=SC2046
	check_kinds $(tier_flags optimised)
}

@test "a worker thread has its own stacks" {
	MILLISECONDS=300 attach worker
	assert_share out.folded ';node::worker::Worker::Run;.*;main;repeat;.*burn' 90 100 ';repeat'
}

@test "a worker never gets the names of the one that had its addresses" {
	start_background node "$WORKLOADS/workers.js"
	record_node 999 1500
	assert_count_at_least "$(folded_total out.folded 'Outer[^;]*;[a-z]+Inner')" 20 "the samples in workers"
	refute_stack out.folded 'redOuter[^;]*;(tan|sky)|tanOuter[^;]*;(red|sky)|skyOuter[^;]*;(red|tan)'
}

record_recompiled() {
	start_background node --allow-natives-syntax --expose-gc --no-turbo-inlining "$WORKLOADS/recompiled.js"
	record_node 999 1000
	refute_stack out.folded 'redOuter[^;]*;(tan|sky)|tanOuter[^;]*;(red|sky)|skyOuter[^;]*;(red|tan)'
}

@test "optimised code that takes the place of other code has its own name as a caller" {
	repeat_until_seen record_recompiled 'redOuter[^;]*;redInner' 'tanOuter[^;]*;tanInner' 'skyOuter[^;]*;skyInner'
}

@test "no name is wrong while scripts are made, deoptimised and collected" {
	check_churn
}

record_moments() {
	# shellcheck disable=SC2016
	"$EBPROF" -U -F 999 -o saved.json -- sh -c 'for _ in 1 2 3; do node "$1" churn 200; done' sh "$SCRIPT" 2>record.log
	simplify
	assert_no_wrong_name
}

@test "nor in processes that live for 200 ms" {
	repeat_until_seen record_moments ';main;repeat;churn;outer[0-9]+ '
}

@test "a perf map names what ebprof only labels, and doubles no frame" {
	attach foreign --perf-basic-prof --interpreted-frames-native-stack --no-opt
	rm -f "/tmp/perf-$PID.map"
	assert_stack out.folded ';\(anonymous\);main;repeat;.*RegExp[:.][^;]*\(a\|b\)\*c$'
	refute_stack out.folded ';(main;main|repeat;repeat|match;match)|\[regexp\]'
}

# bats test_tags=test-all
@test "a build that claims to compress pointers is refused by its version, and keeps whole stacks" {
	local folder library
	folder=$(conda_package nodejs=22)
	library=$(compgen -G "$folder/lib/libnode.so.*")
	cp "$library" .
	printf '\x04' | dd of="${library##*/}" bs=1 conv=notrunc status=none \
		seek=$((0x$(objdump -F -D -j .data --disassemble=v8dbg_TaggedSize "$library" |
			sed -n 's/.*File Offset: 0x\(.*\)):$/\1/p')))
	use_node "$folder" "${library##*/}"
	attach split
	assert_matches "$(<record.log)" 'V8 \(12\.4\) that ebprof cannot read.*--perf-basic-prof'
	assert_share out.folded ';node::Start;.*\[jit\]' 80 100
	assert_whole
}

# bats test_tags=test-all
@test "Debian's own builds, in a container with another root" {
	local release
	require_mount_namespace
	cp "$SCRIPT" .
	for release in bookworm trixie; do
		start_in_root "$(debian_root "$release/nodejs")" /usr/bin/node calls.js "$TIER_MODES" 2>node.log
		await_warm_node
		check_split_and_calls
	done
}

# measure NAME: the main thread of the Node at PID, until it ends or has used ten seconds of CPU time.
measure() {
	await_cpu "$PID" 1000
	start_recording -U -t "$PID" -F 999
	await_cpu "$PID" 10000 || true
	# If Node has ended, ebprof may have too.
	kill -INT "$RECORDER" 2>/dev/null || true
	finish_recording
	assert_real_program "$1" out.folded
}

check_real_programs() {
	local server modules=$ROOT/tests/node_modules
	start_background "${NODE[@]}" "$modules/typescript/bin/tsc" --allowJs --checkJs --noEmit --strict \
		"$modules"/eslint/lib/{*,*/*}.js >/dev/null
	measure tsc
	stop_background

	start_background "${NODE[@]}" "$WORKLOADS/server.js" >port
	server=$PID
	wait_until test -s port
	start_background "${NODE[@]}" "$WORKLOADS/server.js" "$(<port)"
	PID=$server
	measure "an HTTP server"
}

# bats test_tags=test-all
@test "tsc, and an HTTP server under load, are 99% whole" {
	check_real_programs
}

# bats test_tags=test-all
@test "Node 24: the same of tsc and the server" {
	local folder
	folder=$(conda_package nodejs=24)
	use_node "$folder"
	check_real_programs
}

# bats test_tags=test-all
@test "Node 18" { check_version 18; }

# bats test_tags=test-all
@test "Node 20" { check_version 20; }

# bats test_tags=test-all
@test "Node 22" { check_version 22 maglev; }

# bats test_tags=test-all
@test "Node 24" { check_version 24 maglev; }
