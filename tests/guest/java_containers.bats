#!/usr/bin/env bats
# Other versions of Java on the oldest kernel and on arm64, each with its own root and pid namespace.
# kernels: 5.10 arm64
# vm: --steady --memory 4096 --timeout 1200
# vm: --root trixie/openjdk-21-jre-headless --root trixie/openjdk-25-jre-headless
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/generated_code
load ../lib/java
load ../lib/roots

setup_file() {
	require_guest
	compile_workload Frames.java
	compile_workload Calls.java
}

# check_container VERSION
check_container() {
	local root java
	root=$(debian_root "trixie/openjdk-$1-jre-headless")
	java=$(echo "$root"/usr/lib/jvm/java-"$1"-openjdk-*/bin/java)
	cp "$BIN"/*.class .
	check_mixed_frames start_in_root "$root" "${java#"$root"}"
	check_prologues start_in_root "$root" "${java#"$root"}"
}

@test "Java 21 is whole and named" { check_container 21; }
@test "Java 25 is whole and named" { check_container 25; }
