#!/usr/bin/env bats
# The walk through HotSpot's frames where it is hardest, and on real programs. docs/internals/hotspot.md has the design.

load ../lib/helpers
load ../lib/recording
load ../lib/generated_code
load ../lib/java

setup_file() {
	require_root
	require_arch x86_64
	require_command java javac
	compile_java Frames
}

# start_frames CASE [JVM_FLAG...]
start_frames() {
	rm -f output
	start_java -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Frames::*' "${@:2}" Frames "$1" >output
	wait_until grep -qs ready output
}

# record_cpu MILLISECONDS ARG...
record_cpu() {
	record_until_used "$PID" "$1" -U -p "$PID" -F "$FINE_HZ" "${@:2}"
	kill -KILL "$PID"
}

# shorten FRAMES: in out.folded, so many calls of step3 become "recursion".
shorten() {
	sed -i 's/_\[j\]//g' out.folded
	awk -v n="$1" 'BEGIN { while (n--) calls = calls ";Frames.step3" }
		{ at = index($0, ".step2" calls ";Frames.step4") }
		at { $0 = substr($0, 1, at + 5) ";recursion" substr($0, at + 6 + length(calls)) } 1' out.folded >short
	mv short out.folded
}

# assert_exact FRAMES ROOT PERCENT: so many stacks in step4 are exact.
# None that is whole and named lacks a frame or has one too many.
assert_exact() {
	local exact="$2;Frames.run;Frames.step1;Frames.step2;recursion;Frames.step4"
	shorten "$1"
	assert_count_at_least "$(folded_total out.folded ';Frames\.step4')" 20 "the samples in step4"
	assert_share out.folded "$exact" "$3" 100 ';Frames\.step4'
	grep -vE '\[(incomplete|jit|java)\]' out.folded >whole.folded
	assert_share whole.folded "$exact" 100 100 ';Frames\.step4'
}

MAIN='JavaCalls::call_helper[^;]*;call_stub;Frames.main'

check_adapters() {
	start_frames plain -XX:CompileCommand=exclude,Frames::step{2,4}
	record_cpu 600
	assert_exact 100 "$MAIN" 97
}

check_deoptimised() {
	start_frames deoptimised -Xbatch
	wait_until grep -q deoptimised output
	"$EBPROF" -U -F "$FINE_HZ" -p "$PID" -o out.folded -- "$WORKLOADS/await-cpu.sh" "$PID" 400
	assert_exact 100 "$MAIN" 97
	refute_stack out.folded '\[java\]'
	kill "$PID"
}

@test "adapters and on-stack replacement keep their callers" {
	check_adapters
}

@test "deoptimised frames are whole, and their inlined calls can be read" {
	check_deoptimised
}

# bats test_tags=test-all
@test "the same two in other versions" {
	local version
	for version in 8 11 21 25; do
		with_java "$version" check_adapters
		with_java "$version" check_deoptimised
	done
}

# check_jni JVM_FLAG
check_jni() {
	compile_workload --as libframes.so frames_jni -shared -fPIC
	start_frames jni "$1" "-Djava.library.path=$BIN"
	record_cpu 500
	assert_exact 100 "$MAIN" 95
	assert_share whole.folded ';Frames.step4;Frames.callBack;Java_Frames_callBack;jni_.*;call_stub;Frames.spin' \
		100 100 ';Frames.step4;.*;Frames.spin'
}

# check_deep JVM_FLAG: no copy holds such a stack, so only the second half is judged, when BPF has its tables.
check_deep() {
	start_frames deep "$1"
	record_cpu 600 -F 199 -o saved.json
	"$EBPROF" report saved.json --time "$(account '.duration_seconds / 2')," -o out.folded
	assert_exact 2000 "$MAIN" 80
}

@test "Java calls C, and C calls Java" { check_jni -Xmixed; }

@test "2,000 frames are whole" { check_deep -Xmixed; }

# bats test_tags=test-all
@test "the same two in the interpreter" {
	check_jni -Xint
	check_deep -Xint
}

@test "waits have their Java frames, in another pid and mount namespace" {
	require_mount_namespace
	start_background unshare -pf --mount-proc --kill-child java -cp "$BIN" -XX:-Inline Frames waits >output
	wait_until grep -qs ready output
	record -p "$(pgrep -P "$PID")" --wall -d 0.5
	assert_exact 100 "$MAIN" 90
	assert_stack out.folded ';Frames.step4;.*Unsafe.park;.*\[(sleeping|futex|lock)'
}

# bats test_tags=test-all
@test "a JVM that is killed during the recording keeps its stacks" {
	start_frames plain
	await_cpu "$PID" 500
	start_recording -U -p "$PID" -F "$FINE_HZ"
	await_cpu "$PID" 1000
	kill -KILL "$PID"
	finish_recording
	assert_exact 100 "$MAIN" 90
}

check_virtual_threads() {
	local carrier='ForkJoinWorkerThread.run;.*Continuation.run;[^;]*Continuation.enterSpecial;[^;]*Continuation.enter;.*'
	local flags
	for flags in -Xint -XX:TieredStopAtLevel=1 '-XX:-UseCompressedOops -XX:+UseSerialGC' -Xmixed; do
		# shellcheck disable=SC2086 # some are two flags
		start_frames virtual -Djdk.virtualThreadScheduler.parallelism=1 $flags
		await_cpu "$PID" 500
		record_cpu 1500
		assert_exact 100 "$carrier" 70
		assert_share out.folded '\[incomplete\]' 0 10 ';Frames\.spin'
		refute_stack out.folded 'Frames.step[12];.*Frames.step1|Frames.step4;.*Frames.step'
	done
}

# bats test_tags=test-all
@test "a virtual thread has the frames that are still frozen, in Java 21 and 25" {
	with_java 21 check_virtual_threads
	with_java 25 check_virtual_threads
}

# measure NAME: of the samples in threads that run Java.
measure() {
	await_cpu "$PID" 3000
	record_cpu 10000 -F 999
	grep -vE '^(C[12] Compiler|GC Thread|G1 |VM |Sweeper)' out.folded >java.folded
	assert_real_program "$1" java.folded
}

check_real_programs() {
	local jars=/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar
	compile_java Compiles
	start_java Compiles -nowarn -proc:none -cp "$jars" -d . "$WORKLOADS"/*.java &>output
	wait_until grep -q compiled output
	measure javac

	local server
	# Not the class in this folder, which javac may have been writing when it was killed.
	CLASSPATH=$jars compile_java Serves
	start_java -cp "$jars:$BIN" Serves >port 2>server.log
	server=$PID
	wait_until test -s port || fail "$(<server.log)"
	start_background curl -s --parallel --parallel-max 8 "http://127.0.0.1:$(<port)/?n=[1-9000000]" &>/dev/null
	PID=$server
	measure Tomcat
}

# bats test_tags=test-all
@test "javac, and Tomcat under load, are 99% whole" {
	check_real_programs
}

# bats test_tags=test-all
@test "Java 25: the same of javac and Tomcat" {
	with_java 25 check_real_programs
}
