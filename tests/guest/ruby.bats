#!/usr/bin/env bats
# Ruby's frames on the oldest kernel and on arm64, with Debian 12's Ruby 3.1 and Debian 13's 3.3.
# kernels: 5.10 arm64
# vm: --steady --memory 1536 --timeout 1200 --root bookworm/ruby --root trixie/ruby
# bats file_tags=test-all
# shellcheck disable=SC2034 # lib/ruby.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/ruby

check_release() {
	RUBY_ROOT=$(debian_root "$1/ruby")
	HZ=499 FINE_HZ=997
	check_split 2000 6 5
	show_split "$(uname -rm)"
	assert_callers '<main>' "^ruby;$ENTRY;ruby_run_node"
	check_backtrace
	check_threads
	check_collector
}

@test "3.1" {
	check_release bookworm
}

@test "3.3" {
	check_release trixie
}
