#!/usr/bin/env bats
# Perl frames on the oldest kernel and on arm64, in a container.
# kernels: 5.10 arm64
# vm: --steady --memory 1536 --timeout 1800 --root bullseye/perl --root trixie/perl
# bats file_tags=test-all
# shellcheck disable=SC2034 # lib/perl.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/perl

# check_release RELEASE
check_release() {
	PERL_ROOT=$(debian_root "$1/perl")
	PERL=(/usr/bin/perl)
	check_calls
	check_threads
	check_backtrace
}

@test "Perl 5.32, which finds its interpreter by a pthread key" {
	check_release bullseye
}

@test "Perl 5.40, which has a thread-local variable for it" {
	check_release trixie
}
