#!/usr/bin/env bats
# Java frames on the oldest kernel and on arm64.
# kernels: 5.10 arm64 arm64-5.10
# vm: --steady --memory 1536 --timeout 600 --with /etc/java-*-openjdk --with /usr/lib/jvm/java-??-openjdk-*/conf
# vm: --with /usr/lib/jvm/java-??-openjdk-*/bin/java --with /usr/lib/jvm/java-??-openjdk-*/lib
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/generated_code
load ../lib/java

setup_file() {
	require_guest
	compile_workload Frames.java
	compile_workload Calls.java
}

@test "compiled and interpreted methods that call each other are whole and named" {
	check_mixed_frames start_background /usr/lib/jvm/java-??-openjdk-*/bin/java -cp "$BIN"
}

@test "prologues, epilogues and stubs keep their callers" {
	check_prologues start_background /usr/lib/jvm/java-??-openjdk-*/bin/java -cp "$BIN"
}
