# shellcheck shell=bash
# What the suites about Java share. Load it after generated_code.

# compile_java CLASS...: from tests/workloads into $BIN, for every version.
compile_java() {
	local sources=("${@/%/.java}")
	javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -proc:none -nowarn --release 8 -d "$BIN" "${sources[@]/#/$WORKLOADS/}"
}

# with_java VERSION COMMAND...: the command runs with JAVA set to that version from conda-forge.
with_java() {
	local JAVA
	JAVA=$(conda_package "openjdk=$1")/bin/java
	"${@:2}"
}

# start_java JVM_ARG...
start_java() {
	start_background "${JAVA:-java}" -cp "$BIN" "$@"
}

# For the guests, whose emulated CPUs give few samples.

FRAMES_FLAGS=(-Xmx64m -Xbatch -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Frames::*'
	'-XX:CompileCommand=exclude,Frames::step2' '-XX:CompileCommand=exclude,Frames::step4')
CALLS_FLAGS=(-Xmx64m -XX:+UseSerialGC -Xbatch -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Calls*::*')

# record_guest_jvm START_COMMAND... : once the JVM has printed a line, it is recorded into out.folded.
record_guest_jvm() {
	rm -f output
	"$@" >output 2>&1
	until grep -qs ready output; do kill -0 "$PID" || fail "$(<output)"; sleep 1; done
	record_in_guest -F "$HZ" --no-inline -o out.folded
	sed -i 's/_\[j\]//g' out.folded
	sed -E '/\[(incomplete|jit)\]/d' out.folded >whole.folded
}

# check_mixed_frames START_COMMAND...: compiled and interpreted methods call each other.
check_mixed_frames() {
	local exact='JavaCalls::call_helper[^;]*;call_stub;Frames.main;Frames.run;Frames.step1;Frames.step2;100;Frames.step4'
	HZ=1499 record_guest_jvm "$@" "${FRAMES_FLAGS[@]}" Frames plain
	sed -E -i 's/(Frames\.step3;){100}/100;/' out.folded whole.folded
	assert_at_least "$(folded_total out.folded ';Frames\.step4')" 50 "the samples in step4"
	assert_share out.folded "$exact" 80 100 ';Frames\.step4'
	assert_share whole.folded "$exact" 100 100 ';Frames\.step4'
}

# check_prologues START_COMMAND...
check_prologues() {
	local above=';call_stub;Calls.main;Calls.work;Calls.shortCalls'
	HZ=1999 record_guest_jvm "$@" "${CALLS_FLAGS[@]}" Calls short 1000000
	assert_at_least "$(folded_total out.folded ';Calls\.work')" 1000 "the samples in Java"
	assert_share out.folded '\[incomplete\]' 0 3
	assert_share whole.folded "$above;Calls.(One|Two).apply;Calls.leaf" 100 100 ';Calls\.leaf'
	assert_share whole.folded "$above;Calls.Three.apply;StubRoutines" 100 100 ';Calls\.work(;Calls[^;]*)*;StubRoutines'
}
