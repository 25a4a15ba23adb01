#!/usr/bin/env bats
# PHP frames on the oldest kernel and on arm64, in a container.
# kernels: 5.10 arm64
# vm: --steady --memory 1536 --timeout 1800 --root bookworm/php8.2-cli --root trixie/php8.4-cli
# bats file_tags=test-all
# shellcheck disable=SC2034 # lib/php.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/php

# check_release RELEASE VERSION
check_release() {
	PHP_ROOT=$(debian_root "$1/php$2-cli")
	PHP=("/usr/bin/php$2" -n)
	check_calls plain
	check_calls tracing
	check_backtrace function
}

@test "PHP 8.2, interpreted and with each JIT" {
	check_release bookworm 8.2
}

@test "PHP 8.4, whose JIT is another, the same" {
	check_release trixie 8.4
}
