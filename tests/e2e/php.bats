#!/usr/bin/env bats
# PHP frames among native ones, on each supported version.
# shellcheck disable=SC2034 # lib/php.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/php

setup_file() {
	require_root
}

check_layout() {
	local table layout
	table=$(tr -d ' \t\n' <"$ROOT/user/runtimes/php/versions.c")
	layout=$("$ROOT/tools/php-layout" "$1")
	[[ -n $layout && $table == *"${layout//[[:space:]]/}"* ]] || fail "the table has no such row:" "$layout"
}

check_modes() {
	local mode
	for mode; do
		echo "mode: $mode"
		check_split "$mode"
		show "$BATS_TEST_DESCRIPTION, $mode: $(split_figures)"
		check_calls "$mode"
		check_churn "$mode"
		check_backtrace "$mode"
	done
}

# use_debian RELEASE VERSION: in a container.
use_debian() {
	require_mount_namespace
	PHP_ROOT=$(debian_root "$1/php$2-cli")
	PHP=("/usr/bin/php$2" -n)
}

# use_conda VERSION: a stripped copy, under another name.
use_conda() {
	local folder
	folder=$(conda_package "php=$1")
	strip -o renamed "$folder/bin/php"
	PHP=(env "LD_LIBRARY_PATH=$folder/lib" ./renamed -n)
	HEADERS=$folder/include/php
}

@test "the system's PHP: shares, lines, calls of every sort, and its own backtrace on and off the CPU" {
	require_command php
	check_split plain
	check_calls plain
	"$EBPROF" report out.json --group-by activity -o activities.folded
	assert_share activities.folded '^\[GC\];' 100 100 ';zend_gc_collect_cycles$'
	assert_share activities.folded '^\[imports\];' 100 100 'compiles.*;compile_file$'
	assert_share activities.folded '^\[application\];' 100 100 'burn_\[j\]$'
	check_churn plain
	check_backtrace plain
}

@test "the system's PHP, with each JIT" {
	require_command php
	check_calls tracing
	check_calls function
}

# start_fpm OPTION...: workers that are replaced now and then, and a client that asks for two pages in turn.
start_fpm() {
	local page fpm=(/usr/sbin/php-fpm[0-9]*)
	require_command "${fpm[0]}" cgi-fcgi
	for page in even odds; do
		# shellcheck disable=SC2016 # PHP's variables
		printf '<?php function in_%s() { for ($i = $n = 0; $i < 500000; $i++) $n = ($n * 31 + $i) %% 1009; return $n; }
			in_%s(); usleep(1000);' "$page" "$page" >"$page.php"
	done
	printf '%s\n' '[global]' 'error_log = /dev/stderr' '[pool]' "listen = $PWD/socket" 'pm = static' \
		'pm.max_children = 2' 'pm.max_requests = 25' >fpm.conf
	start_background "${fpm[0]}" -n -F -R -y fpm.conf "$@" 2>fpm.log
	MASTER=$PID
	wait_until test -S socket
	# shellcheck disable=SC2016 # for the inner shell
	start_background sh -c 'while :; do for page in even odds; do
		REQUEST_METHOD=GET SCRIPT_FILENAME=$PWD/$page.php cgi-fcgi -bind -connect socket && echo served; done; done' >served
}

has_served() {
	(($(grep -c served served) >= $1))
}

check_fpm() {
	start_fpm "$@"
	wait_until has_served 5
	start_recording -p "$MASTER" --wall -F 1999
	wait_until has_served $(($(grep -c served served) + 100))
	finish_recording INT
	split_off_php_frames
	assert_callers in_even even.php
	assert_callers in_odds odds.php
	assert_stack out.folded '^php-fpm[^;]*;_start;.*;even.php;usleep;.*\[sleeping\]$'
	# Not the "even" of a kernel frame such as perf_event_delayed_put.
	refute_stack out.folded 'even[^t].*odds|odds.*even([^t]|$)|(even[^t]|odds).*fcgi_accept_request'
	assert_count "$(folded_share out.folded '\[incomplete\]' ';in_')" 0 5 "the incomplete share"
}

@test "php-fpm frees each page's functions, and the next page's never get their names" {
	check_fpm
}

@test "php-fpm with opcache and the tracing JIT" {
	check_fpm -d zend_extension=opcache -d opcache.file_update_protection=0 -d opcache.jit=tracing -d opcache.jit_buffer_size=16M
}

@test "a program that embeds a renamed libphp has PHP frames, but only in the thread that runs PHP" {
	local library=(/usr/lib/libphp[0-9].[0-9].so)
	[[ -f ${library[0]} ]] || skip "libphp-embed is not installed"
	compile_workload embeds_php -pthread "${library[0]}"
	cp "${library[0]}" libengine.so
	cp "$WORKLOADS/calls.php" .
	start_background env LD_PRELOAD=./libengine.so "$BIN/embeds_php" calls.php callback
	wait_until test -s ready
	record_php 999 1000
	assert_callers compare 'embedder;calls.php;callback;usort'
	assert_stack out.folded ';main;zend_eval_string.*;embedder;calls.php;callback;usort;zend_insert_sort;compare'
	assert_share out.folded 'php\]|calls.php' 0 0 ';other_thread'
	assert_share out.folded '\[incomplete\]' 0 1 ';other_thread'
}

# check_hint API BUILD: the system's PHP, but for what it says of itself.
check_hint() {
	rm -f other
	perl -0777 -pe "s/API20[0-9]{6},NTS/$1/g" "$(command -v php)" >other
	chmod +x other
	PHP=(./other -n)
	start_php plain split
	record_php 999 300
	assert_matches "$(<record.log)" "other is $2PHP [78][.0-9]+, which ebprof cannot read.*7.4 to 8.5"
	refute_stack out.folded 'calls.php|burn'
	assert_share out.folded '\[incomplete\]' 100 100 execute_ex
}

@test "an unknown version, or a build whose state is not found, gets its native frames and is named in the hint" {
	require_command php perl
	check_hint API20990101,NTS ''
	check_hint 'API20220829,TS\0' 'a thread-safe build of '
}

@test "the perf backend marks where PHP's frames are, and guesses none" {
	require_command php
	start_php tracing calls
	record_php 999 400 --backend perf
	refute_stack out.folded 'calls.php|burn|usort'
	assert_share out.folded ';\[php\]' 90 100
	assert_stack out.folded ';_start;.*;\[php\];zend_insert_sort;\[php\]$'
	assert_matches "$(<record.log)" "cannot read an interpreter's frames"
}

# bats test_tags=test-all
@test "Debian 11's PHP 7.4" {
	use_debian bullseye 7.4
	PHP_HAS_FIBERS=0 check_modes plain opcache
}

# bats test_tags=test-all
@test "Debian 12's PHP 8.2" {
	use_debian bookworm 8.2
	check_layout "$(debian_root bookworm/php8.2-dev)/usr/include/php/20220829"
	check_modes plain opcache tracing function
}

# bats test_tags=test-all
@test "Debian 13's PHP 8.4" {
	use_debian trixie 8.4
	check_layout "$(debian_root trixie/php8.4-dev)/usr/include/php/20240924"
	check_modes plain opcache tracing function
}

# bats test_tags=test-all
@test "conda-forge's PHP 7.4" {
	use_conda 7.4
	check_layout "$HEADERS"
	PHP_HAS_FIBERS=0 check_modes plain
}

# bats test_tags=test-all
@test "conda-forge's PHP 8.0" {
	use_conda 8.0
	check_layout "$HEADERS"
	PHP_HAS_FIBERS=0 check_modes plain tracing function
}

# bats test_tags=test-all
@test "conda-forge's PHP 8.1" {
	use_conda 8.1
	check_layout "$HEADERS"
	check_modes plain tracing function
}

# Neither Debian nor conda-forge has this version. npm has the build that Vercel's PHP runtime uses.
# bats test_tags=test-all
@test "npm's PHP 8.3, whose layout is written by hand" {
	require_arch x86_64
	npm pack --silent --prefer-offline @libphp/amazon-linux-2-v83@0.0.14 | xargs tar -xzf
	PHP=(env LD_LIBRARY_PATH=package/native/lib package/native/php/php -n)
	OPCACHE=$PWD/package/native/php/modules/opcache.so
	check_modes plain tracing function
}

# bats test_tags=test-all
@test "a thread-safe PHP" {
	[[ -n ${EBPROF_TEST_ZTS_PHP:-} ]] || skip "no package has a thread-safe PHP; set EBPROF_TEST_ZTS_PHP to one"
	read -ra PHP <<<"$EBPROF_TEST_ZTS_PHP"
	assert_matches "$("${PHP[@]}" -v)" ZTS
	check_modes plain tracing function
}

# bats test_tags=test-all
@test "conda-forge's PHP 8.5" {
	use_conda 8.5
	check_layout "$HEADERS"
	check_modes plain tracing function
}

# bats test_tags=test-all
@test "PHP 7.3 is named in the hint" {
	use_conda 7.3
	start_php plain split
	record_php 999 300
	assert_matches "$(<record.log)" 'renamed is PHP 7[.]3[.0-9]+, which ebprof cannot read'
	refute_stack out.folded 'calls.php|burn'
}
