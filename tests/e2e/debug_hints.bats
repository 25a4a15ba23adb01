#!/usr/bin/env bats
# The hints about missing debug information.

load ../lib/helpers
load ../lib/debug_files

setup_file() {
	require_root
	compile_workload closure.cc -g
	compile_workload edges -DPROGRAM -static -g
}

# hint_of ARG...: records, and prints the hint.
hint_of() {
	"$EBPROF" -o out.json --stats stats.json "$@" >/dev/null 2>record.log || fail "status $?: $(<record.log)"
	jq -r '.hint // ""' stats.json
}

# make_root OS_RELEASE: a root with the stripped program /usr/bin/app.
make_root() {
	mkdir -p root/{etc,var/lib/dpkg/info,lib/apk/db}
	echo "$1" >root/etc/os-release
	split_with_link "$BIN/edges" root/usr/bin/app elsewhere/app.debug
}

hint_in_root() {
	hint_of -- chroot root /usr/bin/app 200
}

@test "missing DWARF gets a hint only if a template hides the program's code" {
	objcopy --strip-debug "$BIN/closure" app
	refute_matches "$(hint_of -- ./app calls)" 'debug information'
	refute_matches "$(hint_of -- "$BIN/closure")" 'debug information'
	refute_matches "$(hint_of --no-inline -- "$BIN/closure")" 'debug information'
	assert_matches "$(hint_of -- ./app)" '^app has no debug information.*build it with -g'
	run -0 "$EBPROF" report out.json --debug-dir "$BIN"
	refute_matches "$output" 'debug information'
}

@test "a program with the symbols of a Rust release build is told to set debug = true" {
	objcopy --strip-debug --redefine-sym burn=_ZN3std3sys9backtrace28__rust_begin_short_backtrace17h0123456789abcdefE \
		"$BIN/edges" app
	assert_matches "$(hint_of -- ./app)" "^app has no debug information.*debug = true"
}

@test "the hint names the host's debug package" {
	require_command dpkg-query
	[[ ! -e $(by_build_id /usr/bin/sha256sum /usr/lib/debug) ]] || skip "coreutils has its debug file here"
	truncate -s 60M zeros
	assert_matches "$(hint_of -- sha256sum zeros)" 'is stripped; install its debug package \([a-z0-9]+-dbgsym from'
}

@test "in a container it names that distribution's package, also after the container has ended" {
	make_root 'ID=ubuntu'
	echo /usr/bin/app-other >root/var/lib/dpkg/info/app.list
	mkfifo root/var/lib/dpkg/info/app-pipe.list
	printf '/.\n/bin\n/bin/app\n' >root/var/lib/dpkg/info/shop-tools:amd64.list
	assert_matches "$(hint_in_root)" 'in its container \(shop-tools-dbgsym from ddebs.ubuntu.com\), or give'
	assert_matches "$(hint_of -- sh -c 'chroot root /usr/bin/app 200; sleep 2')" 'shop-tools-dbgsym'
	echo ID=alpine >root/etc/os-release
	printf 'P:a\no:other\nF:usr/lib\nR:app\n\nP:shop-tools\no:shop\nF:usr/bin\nR:app\n\n' >root/lib/apk/db/installed
	assert_matches "$(hint_in_root)" '\(shop-dbg, '
	printf 'ID="rocky"\nID_LIKE="rhel centos fedora"\n' >root/etc/os-release
	assert_matches "$(hint_in_root)" "dnf .* install $(by_build_id "$BIN/edges" /usr/lib/debug)\)"
	echo 'ID="opensuse-leap"' >root/etc/os-release
	assert_matches "$(hint_in_root)" "zypper .*=$(build_id_of "$BIN/edges")'"
}

@test "a container cannot put a command into the hint" {
	make_root 'ID=debian'
	echo /usr/bin/app >'root/var/lib/dpkg/info/app;reboot.list'
	assert_matches "$(hint_in_root)" 'app is stripped; install its debug package, or give'
}
