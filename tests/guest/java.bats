#!/usr/bin/env bats
# Java frames on the oldest kernel and on arm64.
# kernels: 5.10 arm64
# vm: --steady --memory 1536 --timeout 600 --with /etc/java-*-openjdk --with /usr/lib/jvm/java-??-openjdk-*/conf
# vm: --with /usr/lib/jvm/java-??-openjdk-*/bin/java --with /usr/lib/jvm/java-??-openjdk-*/lib
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload Frames.java
	compile_workload Calls.java
}

# check_frames JVM_FLAG...
check_frames() {
	local exact='JavaCalls::call_helper[^;]*;call_stub;Frames.main;Frames.run;Frames.step1;Frames.step2;100;Frames.step4'
	start_background /usr/lib/jvm/java-??-openjdk-*/bin/java -cp "$BIN" -Xmx64m -Xbatch -XX:CompileCommand=quiet \
		'-XX:CompileCommand=dontinline,Frames::*' "$@" Frames plain >output
	until grep -qs ready output; do kill -0 "$PID" || fail "$(<output)"; sleep 1; done
	record -U -F 499 -p "$PID" -d 3
	sed -E -i 's/_\[j\]//g; s/(Frames\.step3;){100}/100;/' out.folded
	assert_at_least "$(folded_total out.folded ';Frames\.step4')" 50 "the samples in step4"
	assert_share out.folded "$exact" 80 100 ';Frames\.step4'
	sed -E -i '/\[(incomplete|jit)\]/d' out.folded
	assert_share out.folded "$exact" 100 100 ';Frames\.step4'
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 20 "the share that was walked in the kernel"
}

@test "compiled and interpreted methods that call each other are whole and named" {
	check_frames -XX:CompileCommand=exclude,Frames::step2 -XX:CompileCommand=exclude,Frames::step4
}

@test "prologues, epilogues and stubs keep their callers" {
	record -U -F 1999 -- /usr/lib/jvm/java-??-openjdk-*/bin/java -cp "$BIN" -Xmx64m -XX:+UseSerialGC -Xbatch \
		-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Calls*::*' Calls short 1500
	sed -i 's/_\[j\]//g' out.folded
	assert_at_least "$(folded_total out.folded ';Calls\.work')" 1000 "the samples in Java"
	assert_share out.folded '\[incomplete\]' 0 3
	sed -E -i '/\[(incomplete|jit)\]/d' out.folded
	assert_share out.folded ';call_stub;Calls.main;Calls.work;Calls.shortCalls;Calls.(One|Two).apply;Calls.leaf' \
		100 100 ';Calls\.leaf'
	assert_share out.folded ';call_stub;Calls.main;Calls.work;Calls.shortCalls;Calls.Three.apply;StubRoutines' \
		100 100 ';Calls\.work(;Calls[^;]*)*;StubRoutines'
}
