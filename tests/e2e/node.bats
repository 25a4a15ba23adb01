#!/usr/bin/env bats
# Node with default flags: whole, named stacks in each tier, and no call that the program does not make.

load ../lib/helpers
load ../lib/recording

SCRIPT=$WORKLOADS/calls.js
NODE=(node)

setup_file() {
	require_root
	require_command node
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
	rm -f ready
	start_background "${NODE[@]}" "${@:2}" "$SCRIPT" "$1" 2>node.log
	wait_until test -e ready -o ! -e "/proc/$PID/exe"
	[[ -e ready ]] || fail "Node has ended: $(<node.log)"
}

# Writes out.folded from saved.json, with the workload's functions under their bare names.
simplify() {
	"$EBPROF" report -f folded "$@" saved.json | sed -E 's/ calls\.js:[0-9]+//g; s/_\[[ij]\]//g' >out.folded
}

# attach MODE [FLAG...]: records a running Node for 0.8 s of its CPU time.
attach() {
	local node
	start_node "$@"
	node=$PID
	start_background "$EBPROF" -U -p "$PID" -F "$FINE_HZ" -o saved.json --stats stats.json 2>record.log
	RECORDER=$PID
	PID=$node
	wait_until has_perf_events "$RECORDER"
	await_cpu "$PID" "${MILLISECONDS:-800}"
	finish_recording INT
	kill "$PID"
	simplify
}

# check_split TIER
check_split() {
	# shellcheck disable=SC2046 # several flags
	MILLISECONDS=1500 attach split $(tier_flags "$1")
	local above=';node::Start;.*;Module\._compile [^;]*;\(anonymous\);main;repeat;split;work'
	assert_count_at_least "$(folded_total out.folded ';burn')" 2000 "the samples in burn"
	assert_share out.folded "$above;sixty;burn(;|\$)" 57 63 ';repeat'
	assert_share out.folded "$above;thirty;burn(;|\$)" 27 33 ';repeat'
	assert_share out.folded "$above;ten;burn(;|\$)" 7 13 ';repeat'
	assert_whole
	simplify --lines
	assert_share out.folded ';work \(calls.js:14\);sixty \(calls.js:10\);burn' 99 100 ';sixty[^;]*;burn'
	assert_share out.folded ';work \(calls.js:15\);thirty \(calls.js:11\);burn' 99 100 ';thirty[^;]*;burn'
	assert_share out.folded ';work \(calls.js:16\);ten \(calls.js:12\);burn' 99 100 ';ten[^;]*;burn'
}

# check_short_calls TIER: three functions call each other in turn, so a skipped or repeated caller shows.
check_short_calls() {
	# shellcheck disable=SC2046
	attach calls $(tier_flags "$1")
	assert_share out.folded ';calls;first;second;third;first;' 80 100 ';repeat'
	refute_stack out.folded ';(first;(first|third)|second;(first|second)|third;(second|third)|calls;(second|third))(;|$)'
	assert_whole
}

check_tiers() {
	local tier
	for tier in "$@"; do
		check_split "$tier"
		check_short_calls "$tier"
	done
}

# check_own_trace FLAG...: the frames of a sleeping thread, with their lines, are those of `new Error().stack`.
check_own_trace() {
	local theirs ours
	rm -f stop trace
	start_node traced "$@"
	await_cpu "$PID" 300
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

check_churn() {
	MILLISECONDS=2000 attach churn --expose-gc --compact-on-every-full-gc
	assert_count_at_least "$(folded_total out.folded ';churn;outer[0-9]+ ')" 20 "the samples in new scripts"
	assert_stack out.folded ';main;repeat;churn;.*v8::internal::Heap::'
	assert_no_wrong_name
}

check_kinds() {
	local name
	attach kinds "$@"
	for name in Shape 'get area' größe table.inferred 'Builtins_GeneratorPrototypeNext;generate' \
		'Builtins_ArrayPrototypeSort;.*;compare' '.*v8::internal::.*;toJSON'; do
		assert_stack out.folded ";main;repeat;kinds;$name;burn"
	done
	assert_whole
	attach foreign "$@"
	assert_stack out.folded ';repeat;foreign;match;(Builtins_RegExp[^;]*;)+\[regexp\]$'
	assert_stack out.folded ';repeat;foreign;compute;(.*;)?\[wasm\]$'
	assert_share out.folded '\[incomplete\]|\[jit\]' 0 2
}

# check_version MAJOR [maglev]: with a stripped copy of its library, as Debian has it.
check_version() {
	local folder library flags
	folder=$(conda_package "nodejs=$1")
	library=$(compgen -G "$folder/lib/libnode.so.*")
	strip -o "${library##*/}" "$library"
	NODE=(env "LD_LIBRARY_PATH=$folder/lib" "LD_PRELOAD=$PWD/${library##*/}" "$folder/bin/node")
	check_tiers interpreted baseline optimised "${@:2}"
	read -ra flags <<<"$(tier_flags optimised)"
	check_own_trace "${flags[@]}"
	check_own_trace "${flags[@]}" --allow-natives-syntax
	[[ -z ${2:-} ]] || check_own_trace --maglev --no-opt --allow-natives-syntax
	attach kinds "${flags[@]}"
	assert_stack out.folded ';kinds;Builtins_ArrayPrototypeSort;.*;compare;burn'
	NODE=("$folder/bin/node")
	check_kinds "${flags[@]}"
	check_churn
}

@test "optimised functions have their names, lines and inlined calls, and are walked in the kernel" {
	check_split optimised
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 10 "the share that was walked in the kernel"
	refute_matches "$(<record.log)" 'perf-basic-prof'
	check_short_calls optimised
}

@test "the same for baseline code" {
	check_tiers baseline
}

@test "the same in the interpreter" {
	check_tiers interpreted
}

@test "a sleeping thread has the frames and lines of its own stack trace, also in deoptimised code" {
	# shellcheck disable=SC2046
	check_own_trace $(tier_flags optimised)
	# shellcheck disable=SC2046
	check_own_trace $(tier_flags optimised) --allow-natives-syntax
}

@test "waits have JavaScript frames" {
	start_node nap
	"$EBPROF" --wall -U -t "$PID" -d 0.5 -o saved.json 2>record.log
	simplify
	assert_share out.folded ';main;repeat;nap;.*\[sleeping\]' 95 100 '\[sleeping\]'
}

@test "a stack of 1,000 calls is whole" {
	# shellcheck disable=SC2046
	FINE_HZ=199 attach deep $(tier_flags baseline)
	assert_equal "$(awk '/;_start;.*;deep;.*;burn/ && !/;\[/ { print gsub(/;descend/, "") }' out.folded | sort -u)" 1000
}

@test "constructors, accessors, generators, callbacks from builtins and from C++, regexps and WebAssembly" {
	# shellcheck disable=SC2046
	check_kinds $(tier_flags optimised)
}

@test "a worker thread has its own stacks" {
	attach worker
	assert_share out.folded ';node::worker::Worker::Run;.*;main;repeat;.*burn' 90 100 ';repeat'
}

@test "no name is wrong while scripts are made, deoptimised and collected" {
	check_churn
}

@test "nor in processes that live for 200 ms" {
	# shellcheck disable=SC2016
	"$EBPROF" -U -F 999 -o saved.json -- sh -c 'for _ in 1 2 3 4 5 6; do node "$1" churn 200; done' sh "$SCRIPT" 2>record.log
	simplify
	assert_stack out.folded ';main;repeat;churn;outer[0-9]+ '
	assert_no_wrong_name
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
	NODE=(env "LD_LIBRARY_PATH=$folder/lib" "LD_PRELOAD=$PWD/${library##*/}" "$folder/bin/node")
	attach split
	assert_matches "$(<record.log)" 'V8 \(12\.4\) that ebprof cannot read.*--perf-basic-prof'
	assert_share out.folded ';node::Start;.*\[jit\]' 80 100
	assert_whole
}

# bats test_tags=test-all
@test "Node 18" {
	check_version 18
}

# bats test_tags=test-all
@test "Node 20" {
	check_version 20
}

# bats test_tags=test-all
@test "Node 22" {
	check_version 22 maglev
}

# bats test_tags=test-all
@test "Node 24" {
	check_version 24 maglev
}
