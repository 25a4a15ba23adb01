#!/usr/bin/env bats
# A HotSpot JVM with default flags: whole, named stacks, and no call that the program does not make.

load ../lib/helpers
load ../lib/recording

J='_\[j\]'
MAIN="JavaCalls::call_helper[^;]*;call_stub$J;Calls.main$J"
# ebprof does not show inlined methods, so the workload's own are kept apart.
NO_INLINING=(-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Calls*::*')

setup_file() {
	require_root
	require_arch x86_64
	require_command java javac
	javac -nowarn --release 8 -d "$BIN" "$WORKLOADS/Calls.java" "$WORKLOADS"/{Hot,Reloads}.java
}

# record_running CASE [JVM_FLAG...]: starts the JVM, lets it warm up, and records a second of its CPU time by pid.
record_running() {
	start_background "${JAVA:-java}" -cp "$BIN" "${NO_INLINING[@]}" "${@:2}" Calls "$1" 1000000
	await_cpu "$PID" 700
	start_recording -U -p "$PID" -F "$FINE_HZ" -o saved.json
	await_cpu "$PID" 1000
	finish_recording INT
	kill "$PID"
	assert_only_real_calls
}

# attach CASE [JVM_FLAG...]: the same, for a case whose stacks are nearly all whole.
attach() {
	record_running "$@"
	assert_count_at_least "$(folded_total out.folded ';Calls\.work')" 1000 "the samples in Java"
	assert_share out.folded "^java;[^[].*;$MAIN;Calls.work$J" 97 100 ';Calls\.'
}

# Each of the workload's methods has exactly the caller that its source gives it. A caller whose name could not be
# read is no false one; `attach` limits how often that happens.
assert_only_real_calls() {
	local calls wrong
	# shellcheck disable=SC2016 # Java's names
	calls='call_stub>main main>work work>(sixty|thirty|ten|descend|shortCalls) (sixty|thirty|ten|descend)>spin
		work>barriers barriers>(litter|chase|ring) litter>litter ring>\$Node.<init> descend>descend
		shortCalls>\$(One|Two|Three).apply \$(One|Two).apply>leaf \[(incomplete|jit)\]>.*'
	wrong=$(sed -E 's/ [0-9]+$//; s/_\[j\]//g' out.folded |
		awk -F ';' '{ for (i = 2; i <= NF; i++) if ($i ~ /^Calls/) print $(i - 1) ">" $i }' |
		sed -E 's/(^|>)Calls\.?/\1/g' | sort -u | grep -vxEf <(tr -s ' \t' '\n' <<<"$calls") || true)
	assert_equal "$wrong" ""
}

check_split() {
	attach split
	assert_share out.folded ";Calls.sixty$J;Calls.spin$J" 57 63 ';Calls\.spin'
	assert_share out.folded ";Calls.thirty$J;Calls.spin$J" 27 33 ';Calls\.spin'
	assert_share out.folded ";Calls.ten$J;Calls.spin$J" 7 13 ';Calls\.spin'
	assert_share out.folded '\[incomplete\]' 0 1
}

check_short_calls() {
	attach short "$@"
	assert_stack out.folded ";Calls.shortCalls$J;Calls.One.apply$J;Calls.leaf$J"
	assert_share out.folded '\[incomplete\]|\[jit\]' 0 5
}

check_version() {
	check_split
	check_short_calls
	check_short_calls -XX:TieredStopAtLevel=3
	check_short_calls -Xint
}

@test "a running JVM's compiled methods are whole and named, in their 60/30/10 split, and walked in the kernel" {
	check_split
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 50 "the share that was walked in the kernel"
	run -0 "$EBPROF" report saved.json
	assert_matches "$output" 'Calls\.spin'
	refute_matches "$output" 'PreserveFramePointer|perfmap'
}

@test "prologues, epilogues and stubs keep their callers, with C2" {
	check_short_calls
}

@test "the same with C1" {
	check_short_calls -XX:TieredStopAtLevel=3
}

@test "the same in the interpreter" {
	check_short_calls -Xint
}

@test "the same where compiled and interpreted methods call each other" {
	local method
	for method in apply leaf; do
		attach short "-XX:CompileCommand=exclude,Calls*::$method"
		assert_stack out.folded ";Calls.shortCalls$J;Calls.One.apply$J;Calls.leaf$J"
	done
}

@test "the same with -XX:+PreserveFramePointer" {
	check_short_calls -XX:+PreserveFramePointer
}

@test "under ZGC, stacks pass through barriers, and have no false caller" {
	local tier
	for tier in 1 4; do
		record_running barriers -XX:+UseZGC -Xmx64m "-XX:TieredStopAtLevel=$tier"
		assert_stack out.folded ";Calls.chase$J;.*ZBarrier"
		assert_stack out.folded ";$MAIN;Calls.work$J;Calls.barriers$J;Calls.chase$J"
	done
}

@test "500 compiled frames are whole" {
	attach deep
	sed -E -i 's/(Calls\.descend_\[j\];){500}/500 deep;/' out.folded
	assert_share out.folded ";Calls.work$J;500 deep;Calls.spin$J" 100 100 "$MAIN.*;Calls\\.spin"
}

@test "a thread that was already asleep has its Java frames" {
	start_background java -cp "$BIN" "${NO_INLINING[@]}" Calls asleep 0 >ready
	wait_until grep -q ready ready
	record -p "$PID" --wall -d 1
	assert_share out.folded ";$MAIN;Calls.nap$J;java.lang.Thread.sleep.*;JVM_Sleep.*\\[sleeping\\]" 90 100 ';Calls\.'
}

@test "a JVM that ebprof starts through a script is whole and named from its start" {
	# shellcheck disable=SC2016 # for the inner shell
	record -U -- sh -c 'exec java -cp "$0" Hot' "$BIN"
	assert_share out.folded ";Hot.fib$J;Hot.fib$J;Hot.fib$J" 25 100
	assert_share out.folded "^java;[^[].*;call_stub$J;Hot.main$J;Hot.fib$J" 97 100 'Hot\.fib'
}

@test "a class that takes the memory of an unloaded one has its own name" {
	record -U -- java -Xint -cp "$BIN" Reloads 1 300
	local job
	for job in A B C D; do
		assert_stack out.folded ";Reloads.run$job$J;Reloads.run$J;Reloads.Job$job.run$J"
		refute_stack out.folded ";Reloads.run$job$J;.*Job[^$job]\\.run"
	done
}

jvm_library() {
	echo "$(dirname "$(realpath "$(command -v java)")")/../lib/server/libjvm.so"
}

@test "a JVM whose library has been deleted, as by an upgrade, is still read" {
	require_mount_namespace
	cp "$(jvm_library)" libjvm.so
	# shellcheck disable=SC2016 # for the inner shell
	start_background unshare -m sh -c 'mount --bind libjvm.so "$0" && exec java "$@"' "$(jvm_library)" \
		-cp "$BIN" "${NO_INLINING[@]}" Calls split 1000000
	await_cpu "$PID" 1000
	rm libjvm.so
	grep -q 'libjvm.so (deleted)' "/proc/$PID/maps"
	start_recording -U -p "$PID"
	await_cpu "$PID" 500
	finish_recording INT
	assert_stack out.folded ";$MAIN"
	refute_stack out.folded '\[jit\]'
}

# record_unknown_jvm JVM_FLAG...: runs Hot on a JVM whose tables lack a field, as a future version's might.
record_unknown_jvm() {
	local library
	library=$(jvm_library)
	LC_ALL=C sed 's/_log2_segment_size\x00/_log2_segment_bits\x00/g' "$library" >libjvm.so
	# shellcheck disable=SC2016 # for the inner shell
	record -- unshare -m sh -c 'mount --bind libjvm.so "$0" && echo $$ >pid && exec java "$@"' "$library" \
		-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -cp "$BIN" "$@" Hot
	rm -f "/tmp/perf-$(<pid).map"
}

@test "a JVM that is not understood stops at compiled methods, and says which flag helps" {
	require_mount_namespace
	# The later options overrule the command line.
	_JAVA_OPTIONS=-XX:-PreserveFramePointer record_unknown_jvm -XX:+PreserveFramePointer
	assert_share out.folded "^java;\\[incomplete\\];Hot.fib$J" 100 100 'Hot\.fib'
	refute_stack out.folded 'Hot\.fib.*Hot\.fib'
	assert_matches "$(<record.log)" 'cannot read the Java frames of HotSpot [0-9]+[.+].*-XX:\+PreserveFramePointer'
}

@test "with that flag it is whole, and has the names of its perf map" {
	require_mount_namespace
	JAVA_TOOL_OPTIONS=-XX:+PreserveFramePointer record_unknown_jvm
	assert_share out.folded ";Hot.fib$J;Hot.fib$J;Hot.fib$J" 25 100
	assert_share out.folded "^java;[^[].*JavaCalls::call_helper.*;Interpreter$J.*;Hot.fib$J" 97 100 'Hot\.fib'
}

# bats test_tags=test-all
@test "Java 8: the split, and short calls in each tier" {
	JAVA=$(conda_package openjdk=8)/bin/java
	check_version
}

# bats test_tags=test-all
@test "Java 11: the split, and short calls in each tier" {
	JAVA=$(conda_package openjdk=11)/bin/java
	check_version
}

# bats test_tags=test-all
@test "Java 21: the split, and short calls in each tier" {
	JAVA=$(conda_package openjdk=21)/bin/java
	check_version
}

# bats test_tags=test-all
@test "Java 25: the split, and short calls in each tier" {
	JAVA=$(conda_package openjdk=25)/bin/java
	check_version
}
