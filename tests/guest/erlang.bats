#!/usr/bin/env bats
# Erlang's frames on the oldest kernel and on arm64, in a container.
# kernels: 5.10 arm64
# vm: --steady --memory 1536 --timeout 1800 --root bookworm/erlang-base --root trixie/erlang-base
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/erlang

setup_file() {
	compile_workload calls.erl
}

check_release() {
	use_debian "$1"
	check_churn
	check_calls
	check_backtrace
}

@test "OTP 25" {
	check_release bookworm
}

@test "OTP 27" {
	check_release trixie
}
