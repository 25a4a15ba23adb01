#!/usr/bin/env bats
# A HotSpot JVM with default flags: whole, named stacks, and no call that the program does not make.

load ../lib/helpers
load ../lib/recording
load ../lib/generated_code
load ../lib/java
load ../lib/roots

J='_\[j\]'
MAIN="JavaCalls::call_helper[^;]*;call_stub$J;Calls.main$J"
# These cases are about real frames, so the workload's methods are kept apart.
NO_INLINING=(-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Calls*::*')
EXACT_SCOPES=(-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints)
THREAD_NAME='a worker with a long name é世😀'

setup_file() {
	require_root
	require_arch x86_64
	require_command java javac
	compile_java Calls Hot Inlined Reloads
}

# start_calls CASE [JVM_FLAG...]
start_calls() {
	rm -f output
	start_java "${NO_INLINING[@]}" "${@:2}" Calls "$1" 1000000 >output
	wait_until grep -qs ready output
}

# record_calls [FLAG...]: records PID, which runs Calls, for RECORD_MS of its CPU time, and ends it.
record_calls() {
	await_cpu "$PID" 150
	record_until_used "$PID" "${RECORD_MS:-500}" -U -p "$PID" -F "${HZ:-$FINE_HZ}" -o saved.json "$@"
	kill -KILL "$PID"
	assert_only_real_calls
}

assert_calls_whole() {
	assert_count_at_least "$(folded_total out.folded ';Calls\.work')" 500 "the samples in Java"
	assert_share out.folded "^java;([^[]|\\[libc).*;$MAIN;Calls.work$J" 97 100 ';Calls\.'
}

# attach CASE [JVM_FLAG...]: for a case whose stacks are nearly all whole.
attach() {
	start_calls "$@"
	record_calls
	assert_calls_whole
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
	HZ=$SPLIT_HZ RECORD_MS=$SPLIT_MS attach split
	assert_sixty_thirty_ten ';Calls.' "$J;Calls.spin$J" ';Calls\.spin'
	assert_share out.folded '\[incomplete\]' 0 1
}

check_short_calls() {
	attach short "$@"
	assert_stack out.folded ";Calls.shortCalls$J;Calls.One.apply$J;Calls.leaf$J"
	assert_share out.folded '\[incomplete\]|\[jit\]' 0 5
}

# record_inlined FRAMES ROUNDS [JVM_FLAG...]: into out.folded, with the thread's name, inlined methods and lines.
record_inlined() {
	rm -f own.txt
	start_java "${@:3}" Inlined "$1" "$2" >own.txt
	wait_until grep -qsx ready own.txt
	await_cpu "$PID" "${WARM_UP_MS:-400}"
	"$EBPROF" -U -p "$PID" -F "${HZ:-999}" -o saved.json -- "$WORKLOADS/await-cpu.sh" "$PID" "${RECORD_MS:-500}" 2>record.log
	kill -KILL "$PID"
	"$EBPROF" report saved.json --lines --group-by thread -o out.folded
}

# The whole stacks that end in spin are exactly the three that Java printed. Java hides a lambda's own class.
check_inlined() {
	local ours
	record_inlined "$@"
	# shellcheck disable=SC2016 # Java's names
	ours=$(sed -E 's/_\[[ji]\]//g; /;\[(java|jit)\]/d; s/Inlined\$\$Lambda\.getAsLong;//' out.folded |
		sed -nE 's/^[^;]*;[^[].*;call_stub;(.*;Inlined\.spin)( \(Inlined\.java:[0-9]+\))? [0-9]+$/\1/p' | sort -u)
	assert_equal "$(tr ';' '\n' <<<"$ours" | uniq -c)" "$(grep -vx ready own.txt | sort | tr ';' '\n' | uniq -c)"
	assert_share out.folded "^$THREAD_NAME;" 100 100 'Inlined\.spin'
	assert_share out.folded ';\[(incomplete|java|jit)\]' 0 3 'Inlined\.spin'
}

# check_inlined_split FRAMES ROUNDS [JVM_FLAG...]: deep stacks get a lower rate, for longer.
check_inlined_split() {
	local slower=$(($1 > 100 ? 3 : 1))
	HZ=$((SPLIT_HZ / slower)) RECORD_MS=$((SPLIT_MS * slower)) check_inlined "$@"
	assert_sixty_thirty_ten '\.' ' ' 'Inlined\.spin'
}

# Classes of one shape replace each other, while their callers are compiled, inlined and deoptimised.
record_reloads() {
	local job
	"$EBPROF" -U --group-by activity -o out.folded -- \
		"${JAVA:-java}" -cp "$BIN" -Xbatch "${EXACT_SCOPES[@]}" Reloads 6 0 2>record.log
	for job in A B C D; do
		refute_stack out.folded ";Reloads.run${job}_.*Job[^$job]"
		refute_stack out.folded "Job$job.*Job[^$job]"
	done
}

check_reloads() {
	repeat_until_seen record_reloads "Job[A-D]\\.run$J;Reloads.Job[A-D]\\.stepJob[A-D]_\\[i\\]" \
		'^\[JIT\];.*CompileBroker::' '^\[GC\];' '^\[VM\];'
}

check_version() {
	check_split
	check_short_calls
	check_short_calls -XX:TieredStopAtLevel=3
	check_short_calls -Xint
	check_inlined_split 1 300 "${EXACT_SCOPES[@]}"
	check_inlined_split 1000 100000
	check_inlined_split 1000 100000 -XX:TieredStopAtLevel=1
	# On some hosts, this walk takes longer than the period, so the timer skips every other sample.
	SPLIT_MS=$((2 * SPLIT_MS)) check_inlined_split 1000 10000 -Xint
	check_reloads
}

@test "a running JVM's compiled methods are whole and named, in their 60/30/10 split, and walked in the kernel" {
	check_split
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 25 "the share that was walked in the kernel"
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
	check_short_calls '-XX:CompileCommand=exclude,Calls*::apply'
}

@test "the same with --backend perf" {
	start_calls short
	record_calls --backend perf
	assert_equal "$(account .backend)" perf
	assert_calls_whole
}

# bats test_tags=test-all
@test "top names a Java method" {
	start_calls split
	assert_top_shows '[0-9]%  Calls\.spin '
}

record_barriers() {
	start_calls barriers -XX:+UseZGC -Xmx64m "-XX:TieredStopAtLevel=${TIER:-4}"
	record_calls
}

check_barriers() {
	repeat_until_seen record_barriers ";Calls.chase$J;.*[XZ]Barrier" ";$MAIN;Calls.work$J;Calls.barriers$J;Calls.chase$J"
}

@test "under ZGC, stacks pass through barriers, and have no false caller" {
	check_barriers
}

# bats test_tags=test-all
@test "the same with an interpreted leaf, with -XX:+PreserveFramePointer, and with C1 under ZGC" {
	check_short_calls '-XX:CompileCommand=exclude,Calls*::leaf'
	check_short_calls -XX:+PreserveFramePointer
	TIER=1 check_barriers
}

# bats test_tags=test-all
@test "500 compiled frames are whole" {
	attach deep
	sed -E -i 's/(Calls\.descend_\[j\];){500}/500 deep;/' out.folded
	assert_share out.folded ";Calls.work$J;500 deep;Calls.spin$J" 100 100 "$MAIN.*;Calls\\.spin"
}

@test "1,000 frames have the methods and lines of Java's own stack trace, and the thread has its full name" {
	check_inlined 1000 100000
	run -0 "$EBPROF" report saved.json
	assert_matches "$output" 'java > Inlined.1\.run > Inlined\.descend'
	"$EBPROF" report saved.json --group-by activity -o activities.folded
	assert_share activities.folded '^\[application\];' 95 100 'Inlined\.spin'
}

@test "loops that C2 has inlined into one method keep their stacks and their split" {
	check_inlined_split 1 300 "${EXACT_SCOPES[@]}" -Xbatch
	"$EBPROF" report saved.json --no-inline -o real.folded
	assert_share real.folded 'Inlined\.(sixty|thirty)' 0 50 Inlined
}

@test "the interpreter has the lines of Java's own stack trace" {
	WARM_UP_MS=10 RECORD_MS=300 check_inlined 3 10000 -Xint
}

@test "inlined methods of classes that replace each other have their own names, and GC, JIT and VM time are told apart" {
	check_reloads
}

record_moments() {
	# shellcheck disable=SC2016 # for the inner shell
	record -U -- sh -c 'for _ in 1 2 3; do java -cp "$0" Hot 20; done' "$BIN"
	refute_stack out.folded "Hot.fib$J;(.*;)?(java|jdk|sun|Hot\\.main)[._]"
}

@test "a JVM that lives for a moment has no wrong name" {
	repeat_until_seen record_moments "Hot.main$J;Hot.fib$J;Hot.fib$J"
}

# bats test_tags=test-all
@test "thread names are read with each collector and each layout of objects" {
	local flags
	for flags in 8:-XX:-UseCompressedOops 11:-XX:+UseSerialGC 21:-XX:+UseZGC '21:-XX:+UseZGC -XX:+ZGenerational' \
		21:-XX:-UseCompressedClassPointers 21:-XX:+UseShenandoahGC 25:-XX:+UseZGC 25:-XX:+UseCompactObjectHeaders \
		'25:-XX:+UseParallelGC -XX:-UseCompressedClassPointers -XX:-CompactStrings'; do
		# shellcheck disable=SC2086 # several flags
		WARM_UP_MS=10 RECORD_MS=100 with_java "${flags%%:*}" record_inlined 1 10000 ${flags#*:}
		assert_stack out.folded "^$THREAD_NAME;.*Inlined" || fail "with $flags"
	done
}

@test "a thread that was already asleep has its Java frames" {
	start_calls asleep
	record -p "$PID" --wall -d 0.3 --group-by thread
	assert_stack out.folded '^main;.*Calls\.nap'
	assert_stack out.folded '^C2 CompilerThread0;'
	assert_share out.folded ";$MAIN;Calls.nap$J;java.lang.Thread.sleep.*;JVM_Sleep.*\\[sleeping\\]" 90 100 ';Calls\.'
}

@test "a JVM that ebprof starts through a script is whole and named from its start" {
	# shellcheck disable=SC2016 # for the inner shell
	record -U -- sh -c 'exec java -cp "$0" Hot' "$BIN"
	assert_share out.folded ";Hot.fib$J;Hot.fib$J;Hot.fib$J" 25 100
	assert_share out.folded "^java;[^[].*;call_stub$J;Hot.main$J;Hot.fib$J" 97 100 'Hot\.fib'
}

# record_jobs ARG...: of java. Each job's frames lie only below its own caller.
record_jobs() {
	local job
	record -U -- java -cp "$BIN" "$@"
	for job in A B C D; do
		refute_stack out.folded ";Reloads.run$job$J;.*Job[^$job]\\."
	done
}

record_interpreted_reloads() {
	record_jobs -Xint Reloads 1 50
}

@test "a class that takes the memory of an unloaded one has its own name" {
	local job stacks=()
	for job in A B C D; do stacks+=(";Reloads.run$job$J;Reloads.run$J;Reloads.Job$job.run$J"); done
	repeat_until_seen record_interpreted_reloads "${stacks[@]}"
}

record_compiled_reloads() {
	record_jobs -Xcomp -XX:-TieredCompilation -XX:-Inline -XX:CompileCommand=quiet \
		'-XX:CompileCommand=compileonly,Reloads*::*' -XX:SweeperThreshold=0 Reloads 3 20
}

@test "a compiled caller that takes the place of another in the code cache has its own name" {
	local job stacks=()
	for job in A B C D; do stacks+=(";Reloads.run$J;Reloads.Job$job.run$J;Reloads.Job$job.stepJob$job$J"); done
	repeat_until_seen record_compiled_reloads "${stacks[@]}"
}

jvm_library() {
	echo "$(dirname "$(realpath "$(command -v java)")")/../lib/server/libjvm.so"
}

@test "a JVM in a pid namespace, whose library an upgrade has deleted, has its frames and its threads' names" {
	require_mount_namespace
	cp "$(jvm_library)" libjvm.so
	# shellcheck disable=SC2016 # for the inner shell
	start_background unshare -pf --kill-child --mount-proc sh -c 'mount --bind libjvm.so "$0" && exec java "$@"' \
		"$(jvm_library)" -cp "$BIN" Inlined 1 10000 >own.txt
	wait_until grep -qsx ready own.txt
	PID=$(pgrep -P "$PID")
	rm libjvm.so
	grep -q 'libjvm.so (deleted)' "/proc/$PID/maps"
	record_until_used "$PID" 400 -U -p "$PID" -F 999 --group-by thread
	assert_share out.folded "^$THREAD_NAME;[^[].*;call_stub$J;Inlined.1.run$J" 90 100 ';Inlined'
	assert_share out.folded '\[jit\]' 0 5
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
@test "a jitdump changes no name and doubles no frame" {
	require_mount_namespace
	compile_workload --as libjitdump.so jitdump_agent -shared -fPIC
	attach short "-agentpath:$BIN/libjitdump.so"
	grep -q 'LCalls;leaf' jit-*.dump
	assert_stack out.folded ";Calls.shortCalls$J;Calls.One.apply$J;Calls.leaf$J"
	refute_stack out.folded 'LCalls'
	record_unknown_jvm -XX:+PreserveFramePointer -XX:-DumpPerfMapAtExit "-agentpath:$BIN/libjitdump.so"
	assert_share out.folded "^java;[^[].*JavaCalls::call_helper.*;Hot.fib$J;Hot.fib$J;Hot.fib$J" 25 100
}

# bats test_tags=test-all
@test "a JVM in a container with another root is whole and named" {
	local root
	require_mount_namespace
	root=$(debian_root trixie/openjdk-25-jre-headless)
	cp "$BIN"/Calls*.class .
	start_in_root "$root" /usr/lib/jvm/java-25-openjdk-amd64/bin/java "${NO_INLINING[@]}" Calls short 1000000 >output
	wait_until grep -qs ready output
	record_calls
	assert_calls_whole
}

# bats test_tags=test-all
@test "the host's Java: the split in stacks of 1,000 frames" { check_inlined_split 1000 100000; }

# bats test_tags=test-all
@test "Java 8: the split, short calls, inlined methods and lines in each tier" { with_java 8 check_version; }

# bats test_tags=test-all
@test "Java 11: the split, short calls, inlined methods and lines in each tier" { with_java 11 check_version; }

# bats test_tags=test-all
@test "Java 21: the split, short calls, inlined methods and lines in each tier" { with_java 21 check_version; }

# bats test_tags=test-all
@test "Java 25: the split, short calls, inlined methods and lines in each tier" { with_java 25 check_version; }
