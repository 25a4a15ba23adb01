#!/usr/bin/env bats
# Lua frames on the oldest kernel and on arm64, in a container.
# kernels: 5.10 arm64
# vm: --steady --memory 1536 --timeout 1800 --root bookworm/lua5.1 --root bookworm/lua5.4 --root bookworm/luajit
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/lua

@test "Lua 5.1 and 5.4" {
	use_debian bookworm lua5.1
	check_calls
	use_debian bookworm lua5.4
	check_calls
	check_brief_calls
	check_backtrace
}

@test "LuaJIT has its frames on x86-64, and is named in the hint on arm64" {
	use_debian bookworm luajit
	if [[ $(uname -m) == x86_64 ]]; then
		check_calls
		check_backtrace
	else
		start_lua calls
		record_lua 999 300
		assert_matches "$(<record.log)" 'has LuaJIT, which ebprof cannot read on arm64'
		refute_stack out.folded 'calls.lua|burn'
	fi
}
