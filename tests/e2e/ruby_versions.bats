#!/usr/bin/env bats
# Each version of Ruby, stripped as users have it. Debian's run as in a container.
# bats file_tags=test-all
# shellcheck disable=SC2034 # lib/ruby.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/ruby

setup_file() {
	require_root
	compile_workload embeds_ruby -ldl
}

# check_layout PREFIX
check_layout() {
	local row
	row=$("$ROOT/tools/ruby-layout" "$1")
	[[ -n $row && $(tr -d ' \t\n' <"$ROOT/user/runtimes/ruby/versions.c") == *"${row// /}"* ]] ||
		fail "the table has no such row:" "$row"
}

# Ruby looks for its own files beside its library, so a copy of that needs this as RUBYLIB.
load_path() {
	"$1/bin/ruby" --disable-gems -e 'print $:.join(":")'
}

# use_conda VERSION: conda-forge's build, with a stripped copy of its library.
use_conda() {
	local home
	home=$(conda_package "ruby=$1")
	strip -o libruby.so "$(realpath "$home/lib/libruby.so")"
	RUBY=(env LD_LIBRARY_PATH="$home/lib" RUBYLIB="$(load_path "$home")" LD_PRELOAD="$PWD/libruby.so" "$home/bin/ruby")
}

use_debian() {
	require_mount_namespace
	RUBY_ROOT=$(debian_root "$1/ruby") || skip "the package sources do not offer Debian $1"
}

# check_show [TITLE]
check_show() {
	check_split 3000 3 1
	show_split "$@"
	if [[ ${1:-} == YJIT ]]; then check_runs_in_jit; else check_hot_line; fi
	check_backtrace
}

check_version() {
	check_show "$@"
	[[ -z ${ONLY_SHOW:-} ]] || return 0
	check_threads
	check_forked
	check_sleepers
	check_replaced_code
	check_brief_calls
	check_collector
}

check_yjit() {
	local RUBY=("${RUBY[@]}" --yjit)
	check_version YJIT
}

@test "2.7 of Debian 11" {
	use_debian bullseye
	check_version
}

@test "the system's version" {
	check_version
	check_yjit
}

@test "3.2" {
	use_conda 3.2
	check_version
}

@test "3.3 of Debian 13" {
	use_debian trixie
	check_version
}

@test "3.4" {
	use_conda 3.4
	check_version
	check_yjit
}

@test "4.0" {
	use_conda 4.0
	check_version
	check_yjit
}

@test "the rows of the versions that install their internal headers" {
	check_layout "$(debian_root bullseye/ruby-dev)/usr"
	check_layout "$(debian_root bookworm/ruby-dev)/usr"
	check_layout "$(conda_package ruby=3.2)"
}

@test "Ractors, and threads that share the kernel's" {
	check_ractors
	use_conda 4.0
	check_ractors
	RUBY_MN_THREADS=1 check_threads
}

@test "YJIT with frame pointers, and ZJIT" {
	local option base
	use_conda 4.0
	base=("${RUBY[@]}")
	for option in --yjit-perf=fp --zjit; do
		RUBY=("${base[@]}" "$option")
		check_backtrace
		check_brief_calls
	done
}

@test "a build with symbols shows no dispatch between its frames" {
	local home
	home=$(conda_package ruby=3.4)
	RUBY=("$home/bin/ruby" --yjit)
	check_collector
	check_compiler
	check_perf_backend
	LD_LIBRARY_PATH=$home/lib RUBYLIB=$(load_path "$home") check_embedded "$home/lib/libruby.so" --yjit
}

@test "2.6 is named as unknown" {
	use_conda 2.6
	check_unknown '2.6.[0-9]+'
}
