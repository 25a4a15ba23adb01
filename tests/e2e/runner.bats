#!/usr/bin/env bats
# The rules of tools/test and of the assertions: tiers, skips and retries. Each case runs a copy of the runner on a
# tree of its own, which holds only the suites that the case writes.
# shellcheck disable=SC2016 # the bodies in single quotes are for the inner suites

load ../lib/helpers

setup() {
	enter_test_directory
	mkdir -p tools tests/{e2e,guest,unit} build/tests/unit
	cp "$ROOT/tools/test" tools
	cp -R "$ROOT/tests/lib" tests
	printf '%s\n' '%:;@:' >Makefile
	echo 'bats/inner | there is no * here | Not every machine has one.' >tests/allowed-skips.txt
	printf '%s\n' 'main;a 60' 'main;b 40' >stacks.folded
}

# write_suite BODY [LINE]: one case, which counts its tries in the file "tries", with that line above it.
write_suite() {
	printf '%s\n' 'load ../lib/helpers' \
		'STOLEN_AT_START=0; stolen_us() { echo "${STOLEN_US:-0}"; }; elapsed_us() { echo 1000000; }' \
		'FOLDED=$ROOT/stacks.folded' \
		"${2:-}" "@test 'the case' {" 'echo >>"$ROOT/tries"' "$1" '}' >tests/e2e/inner.bats
	: >tries
}

# runner STATUS [VARIABLE=VALUE...] [-- ARG...]: without the variables and the private PATH entry of this bats.
runner() {
	local expected=$1 variables=()
	shift
	while (($#)) && [[ $1 != -- ]]; do variables+=("$1") && shift; done
	run "-$expected" env -i PATH="${PATH//$BATS_LIBEXEC:/}" "${variables[@]}" tools/test "${@:2}"
}

assert_tries() {
	assert_equal "$(wc -l <tries)" "$1"
}

@test "a skip passes outside CI, and is printed" {
	write_suite 'skip "a tool is missing"'
	runner 0
	assert_matches "$output" '# skip a tool is missing.*0 passed, 0 failed, 1 skipped$'
}

@test "in CI and in test-all, a skip that is not on the list fails" {
	write_suite 'skip "a tool is missing"'
	runner 1 CI=true
	assert_matches "$output" 'FAIL +bats/inner.*allowed-skips.txt: a tool is missing.*0 passed, 1 failed$'
	runner 1 -- --tier all
	write_suite skip
	runner 1 CI=true
}

@test "a skip on the list passes in CI, but only for its suite and with a reason" {
	write_suite 'skip "there is no PMU here"'
	runner 0 CI=true
	assert_matches "$output" '1 skipped$'
	for entry in 'bats/other | there is no * here | Not every machine has one.' 'bats/inner | there is no * here |'; do
		echo "$entry" >tests/allowed-skips.txt
		runner 1 CI=true
	done
}

@test "every line of the real list has a suite, a message and a reason" {
	run -1 grep -vE '^#|^[^ |]+ \| [^|]+ \| [A-Z][^|]+\.$' "$ROOT/tests/allowed-skips.txt"
}

@test "a guest kernel that cannot be downloaded fails in CI" {
	echo '# kernels: 5.10' >tests/guest/inner.bats
	printf '%s\n' '#!/bin/sh' 'exit 77' >tools/vm
	chmod +x tools/vm
	runner 0
	runner 1 CI=true
	assert_matches "$output" 'FAIL +guest/inner/5.10'
}

# write_unit COMMANDS: a script in place of a cmocka program.
write_unit() {
	touch tests/unit/inner_test.c
	printf '%s\n' '#!/bin/sh' "$1" >build/tests/unit/inner_test
	chmod +x build/tests/unit/inner_test
}

@test "a unit's skip fails in CI too" {
	write_unit 'echo "ok 1 - first"; echo "not ok 2 # SKIP second"'
	runner 0 -- unit
	runner 1 CI=true -- unit
	assert_matches "$output" '1 passed, 1 failed$'
}

@test "a program that crashes after its last ok, or that runs nothing, fails" {
	write_unit 'echo "ok 1 - first"; exit 66'
	runner 1 -- unit
	write_unit true
	runner 1 -- unit
}

@test "a count or a split that fails while time is stolen is retried, and each retry is printed" {
	for assertion in 'assert_count 7 10 20' 'assert_count_near 7 10 5' 'assert_count_at_least 7 10' \
		'assert_share "$FOLDED" ";a" 48 52'; do
		write_suite "((BATS_TEST_TRY_NUMBER == 3)) || $assertion"
		runner 0 STOLEN_US=30000
		assert_tries 3
		assert_equal "$(grep -c '# retry: the case: .* 30 ms were stolen' <<<"$output")" 2
		assert_matches "$output" 'retried: bats/inner \(2 times\).1 passed, 0 failed$'
	done
}

@test "the third failure stands" {
	write_suite 'assert_count 7 10 20'
	runner 1 STOLEN_US=30000
	assert_tries 3
	assert_matches "$output" "is '7', not between 10 and 20.*retry:.*retry:.*0 passed, 1 failed\$"
}

@test "the third try allows for the share of the time that was stolen, up to half, and says so" {
	write_suite 'assert_count 7 10 20'
	runner 0 STOLEN_US=310000
	assert_tries 3
	assert_matches "$output" 'allowed 31% more: the case: the count is 7, and 310 ms were stolen'
	write_suite 'assert_count 31 10 20'
	runner 1 STOLEN_US=9000000
}

@test "with less stolen time, nothing is retried" {
	write_suite 'assert_count 7 10 20'
	runner 1 STOLEN_US=29999
	assert_tries 1
}

@test "a crash, an exit status, a wrong frame or a missing result is never retried" {
	while read -r failure; do
		write_suite "$failure"
		runner 1 STOLEN_US=9000000
		assert_equal "$(wc -l <tries) try of $failure" "1 try of $failure"
	done <<-'END'
		sh -c 'kill -KILL $$'
		run -0 false
		assert_between 7 10 20
		assert_count 7 0 0
		assert_count '' 10 20
		assert_stack "$FOLDED" ';c'
		refute_stack "$FOLDED" ';b'
		refute_stack /dev/null ';b'
		assert_share "$FOLDED" ';b' 0 0
		assert_share "$FOLDED" ';b' 0 3
		assert_share "$FOLDED" ';a' 100 100
		assert_share "$FOLDED" ';a' 97 100
		assert_share "$FOLDED" ';a' 48 52 ';c'
		run assert_count 7 10 20; false
	END
}

@test "a crash in a retry is not retried again" {
	write_suite '((BATS_TEST_TRY_NUMBER > 1)) || assert_count 7 10 20; false'
	runner 1 STOLEN_US=30000
	assert_tries 2
}

@test "one wrong stack in 100,000 is not rounded away" {
	printf '%s\n' 'main;a 99999' 'main;b 1' >stacks.folded
	run -1 assert_share stacks.folded ';a' 100 100
	run -1 assert_share stacks.folded ';b' 0 0
}

@test "cases and suites with the tag test-all run in that tier alone, and only they may use conda-forge" {
	write_suite true '# bats test_tags=test-all'
	printf '%s\n' "@test 'another' {" true '}' >>tests/e2e/inner.bats
	runner 0 CI=true
	assert_tries 0
	runner 0 -- --tier all
	assert_tries 1

	write_suite true '# bats file_tags=test-all'
	runner 0 -- --list
	assert_equal "$output" ''
	runner 0 -- --tier all --list
	assert_equal "$output" bats/inner

	write_suite 'conda_package python=3.13'
	runner 1
	assert_matches "$output" 'needs the tag test-all'
}

@test "a suite's further kernels run in test-all alone" {
	printf '%s\n' '# kernels: 5.10' '# more kernels in test-all: 6.1 arm64' >tests/guest/inner.bats
	runner 0 -- --list
	assert_equal "$output" guest/inner/5.10
	runner 0 -- --tier all --list
	assert_equal "$(xargs <<<"$output")" 'guest/inner/5.10 guest/inner/6.1 guest/inner/arm64'
}

@test "a package that cannot be fetched is a failure, and is not cached" {
	printf '%s\n' '#!/bin/sh' 'mkdir "$5"; exit 1' >micromamba
	chmod +x micromamba
	for _ in 1 2; do
		EBPROF_CACHE=$PWD/cache PATH=$PWD:$PATH run -1 "$ROOT/tools/fetch-conda" python=3.13
		assert_matches "$output" 'cannot fetch python=3.13'
	done
}

@test "make check's tier has the units and the pipeline tests, each in three builds, and nothing else" {
	write_suite true
	write_unit true
	mkdir tests/pipeline
	touch tests/pipeline/{tape_test.c,support.c}
	runner 0 -- --tier check --list
	assert_equal "$(sort <<<"$output" | xargs)" \
		'pipeline/tape/plain pipeline/tape/sanitize pipeline/tape/tsan sanitize/inner tsan/inner unit/inner'
}

# boot_guest STATUS TIMES COMMAND...: with a QEMU that runs these commands in its first TIMES boots, and then succeeds.
boot_guest() {
	require_arch x86_64
	cp "$ROOT"/tools/vm{,-init} tools
	ln -sf /bin/true tools/guest-files
	: >tries
	cat >qemu-system-x86_64 <<-END
		#!/bin/sh
		echo >>tries
		[ "\$(wc -l <tries)" -le $2 ] || exec echo 'vm-exit-status 0'
	END
	printf '%s\n' "${@:3}" >>qemu-system-x86_64
	chmod +x qemu-system-x86_64
	PATH=$PWD:$PATH run "-$1" tools/vm --bare --timeout 16 -- true
}

# panic_at BYTE: the commands that print a kernel's panic at a breakpoint, which it finds to be BYTE.
panic_at() {
	echo "echo '[   33.960373] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI'"
	echo "echo '[   33.961386] Code: 00 00 $1 <90> 48 8b'"
	echo "echo '[   33.969187] Code: 0f 05 <48> 3d 00'"
}

@test "a guest boots again if QEMU ran a breakpoint that was no longer there, but not if it was" {
	boot_guest 0 1 "$(panic_at 66)"
	assert_tries 2
	assert_matches "$output" '# retry: QEMU ran a breakpoint'
	boot_guest 125 3 "$(panic_at 66)"
	assert_tries 3
	boot_guest 125 1 "$(panic_at cc)"
	assert_tries 1
}

@test "a guest boots again if it hangs before its command starts, but a slow command is left to finish" {
	boot_guest 0 1 'exec sleep 600'
	assert_tries 2
	assert_equal "${lines[-1]}" '# retry: the guest hung while it booted'
	boot_guest 7 1 'echo vm-booted' 'sleep 6' 'echo vm-exit-status 7'
	assert_tries 1
	assert_equal "$output" ''
}
