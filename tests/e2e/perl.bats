#!/usr/bin/env bats
# Perl frames among native ones, on each version that a package has.
# shellcheck disable=SC2034 # lib/perl.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/perl

setup_file() {
	require_root
}

# check_layout FOLDER: of a Perl's installation.
check_layout() {
	local headers
	headers=$(dirname "$(find -H "$1" -name EXTERN.h -print -quit)")
	"${CC:-cc}" -w -D_GNU_SOURCE -I"$headers" -I"$ROOT" -I"$ROOT/user" -c "$WORKLOADS/perl_layout.c" -o layout.o
	nm layout.o | grep -q perl_layout_was_checked
}

check_all() {
	check_split
	check_calls
	check_churn
	check_backtrace
}

# use_debian RELEASE: in a container.
use_debian() {
	require_mount_namespace
	PERL_ROOT=$(debian_root "$1/perl")
	PERL=(/usr/bin/perl)
	check_layout "$PERL_ROOT"
}

@test "the system's Perl: shares, lines, calls of every sort, threads, and its own backtrace on and off the CPU" {
	require_command perl
	check_layout "$(perl -MConfig -e 'print $Config{archlibexp}')"
	check_all
	check_threads
}

@test "an unknown version gets its native frames and is named in the hint" {
	require_command perl
	local address offset
	cp "$(command -v perl)" other
	address=$(nm -D other | awk '$3 == "PL_version" { print $1 }')
	[[ -n $address ]] || skip "this perl has its interpreter in a library"
	offset=$(objdump -F -s --start-address="0x$address" --stop-address="$((0x$address + 1))" other |
		sed -nE 's/.*file offset: (0x[0-9a-f]+).*/\1/p')
	printf '\x62' | dd of=other bs=1 seek="$((offset))" conv=notrunc status=none
	PERL=(./other)
	start_perl split_time
	record_perl 999 200
	assert_matches "$(<record.log)" 'other is Perl 5.98, which ebprof cannot read.*5.32 to 5.44'
	refute_stack out.folded '<main>|burn'
	assert_share out.folded '\[incomplete\]' 100 100 Perl_runops_standard
}

# bats test_tags=test-all
@test "the perf backend marks where Perl's frames are, and guesses none" {
	require_command perl
	start_perl calls
	record_perl 999 400 --backend perf
	refute_stack out.folded '<main>|burn'
	assert_share out.folded ';perl_run;\[perl\]' 90 100
	assert_matches "$(<record.log)" "cannot read an interpreter's frames"
}

# bats test_tags=test-all
@test "Debian 11's Perl 5.32" {
	use_debian bullseye
	check_all
	check_threads
}

# bats test_tags=test-all
@test "Debian 13's Perl 5.40" {
	use_debian trixie
	check_all
	check_threads
}

# bats test_tags=test-all
@test "conda-forge's Perl 5.44, whose interpreter is a library" {
	local folder
	folder=$(conda_package perl=5.44)
	PERL=("$folder/bin/perl")
	check_layout "$folder"
	check_all
	check_threads
}

# bats test_tags=test-all
@test "a Perl without threads" {
	[[ -n ${EBPROF_TEST_UNTHREADED_PERL:-} ]] ||
		skip "no package has a Perl without threads; set EBPROF_TEST_UNTHREADED_PERL to one"
	read -ra PERL <<<"$EBPROF_TEST_UNTHREADED_PERL"
	assert_matches "$("${PERL[@]}" -V:useithreads)" undef
	check_all
}
