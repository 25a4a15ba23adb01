#!/usr/bin/env bats
# Lua frames among native ones, in Debian's interpreters and in programs that embed them.
# shellcheck disable=SC2034 # lib/lua.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/lua

setup_file() {
	require_root
}

use_system() {
	require_command "$1"
	LUA=("$@")
}

# PID stays the server's.
start_client() {
	local PID
	start_background "$@"
}

@test "Lua 5.4: calls of every sort, freed functions, and its own backtrace on and off the CPU" {
	use_system lua5.4
	check_everything
}

@test "the search for names has a bounded cost" {
	use_system lua5.4
	start_lua costly
	record_lua 499 1000
	assert_stack out.folded ';costly;chunk[0-9]+'
	# Without a bound it takes over 5 s, and with one about 0.4 s.
	assert_between "$(account .cpu_seconds)" 0 2 "ebprof's CPU time"
}

@test "Lua 5.1 to 5.3: calls of every sort" {
	for version in 1 2 3; do
		use_system "lua5.$version"
		check_calls
		check_tail_calls
	done
}

@test "LuaJIT: the same, with the calls that its traces inline, and the FFI" {
	require_arch x86_64
	use_system luajit
	check_calls
	check_backtrace
	check_traces
}

@test "a script in Redis lies between the command that runs it and those that it calls" {
	require_command redis-server redis-cli
	start_background redis-server --port 0 --unixsocket redis.sock --save '' >/dev/null
	wait_until test -S redis.sock
	start_client redis-cli -s redis.sock -r -1 --eval "$WORKLOADS/orders.lua" >/dev/null
	record_lua 1999 600
	check_real Redis 50
	assert_whole_lua user_script
	assert_callers cjson.encode 'user_script;store'
	assert_stack out.folded ';processCommand;call;.*evalGenericCommand;.*;user_script;store;redis.call;.*;call;hsetCommand'
	assert_stack out.folded ';user_script;total;cjson.decode'
}

# compile_embedder WORKLOAD LIBRARY
compile_embedder() {
	local library=(/usr/lib/*/"$2")
	[[ -f ${library[0]} ]] || skip "$2 is not installed"
	compile_workload "$1" "${library[0]}"
}

# check_embedded LIBRARY
check_embedded() {
	compile_embedder embeds_lua "$1"
	start_background "$BIN/embeds_lua"
	wait_until test -e ready
	record_lua 999 1000
	assert_callers burn '(guarded|unguarded)'
	assert_stack out.folded '^embeds_lua;[^[]*;with_pcall;guarded;burn$'
	assert_stack out.folded '^embeds_lua;[^[]*;with_call;unguarded;burn$'
	refute_stack out.folded ';with_pcall.*;unguarded|;with_call.*;guarded|;main;.*(burn|lua\])'
}

# record_reentry OUTER INNER CALLED: each new library ends a few of BPF's walks early.
record_reentry() {
	stop_background
	rm -f ready relay*.so
	cp "$BIN/relay.so" relay0.so
	start_background "$BIN/reenters_lua" "$@"
	wait_until test -e ready
	start_recording -p "$PID" -U -F 4999 -o out.json
	await_cpu "$PID" 100
	for library in {1..5}; do
		cp relay0.so next.so
		mv next.so "relay$library.so"
		await_cpu "$PID" 20
	done
	finish_recording INT
	split_off_lua_frames
}

# check_reentry LIBRARY: some frames are hidden, and the stack says so. None is out of place.
check_reentry() {
	compile_embedder reenters_lua "$1"
	compile_workload --as relay.so relay -shared -fPIC
	for way in {,p}call' '{,p}call' called_back' 'pcall call resumes_again'; do
		# shellcheck disable=SC2086 # three arguments
		record_reentry $way
		assert_share out.folded '\[incomplete\].*\[lua\]' 100 100 ";main;.*;relay;(.*;)?(${way##* }|\[lua\])(;|\$)"
		refute_stack out.folded ';main;.*;relay;(.*;)?(resumer|body)(;|$)'
		refute_stack out.folded ';main;(.*;)?(called_back|burn|resumes_again);(.*;)?relay(;|$)'
	done
}

@test "each thread of a program that embeds Lua has its own frames, with or without a protected call" {
	check_embedded liblua5.1.so.0
}

@test "a coroutine calls back into its resumer, with or without protected calls" {
	check_reentry liblua5.1.so.0
}

@test "a version that cannot be read gets its native frames, and is named in the hint" {
	use_system lua5.4
	perl -0777 -pe 's/LuaVersion: Lua 5\.4/LuaVersion: Lua 5.9/' "$(command -v lua5.4)" >other
	chmod +x other
	LUA=(./other)
	start_lua split
	record_lua 999 200
	assert_matches "$(<record.log)" 'other has Lua 5\.9\.[0-9]+, which ebprof cannot read.*5.4.2'
	refute_stack out.folded 'calls.lua|burn'
	assert_share out.folded '\[incomplete\]' 90 100
}

# bats test_tags=test-all
@test "the system's Lua 5.1 to 5.4: shares, and all the rest" {
	for version in 1 2 3 4; do
		use_system "lua5.$version"
		check_split
		check_everything 2000
	done
}

# bats test_tags=test-all
@test "the system's LuaJIT, with and without its compiler: shares, and all the rest" {
	require_arch x86_64
	for option in '' -joff; do
		use_system luajit ${option:+"$option"}
		check_split
		check_everything 2000
	done
}

# bats test_tags=test-all
@test "each thread of a program that embeds LuaJIT has its own frames, also where a coroutine calls its resumer" {
	require_arch x86_64
	check_embedded libluajit-5.1.so.2
	check_reentry libluajit-5.1.so.2
}

# bats test_tags=test-all
@test "Debian 11's Lua 5.4.2, and Debian 13's 5.4.7 and LuaJIT, in containers" {
	use_debian bullseye lua5.4
	check_everything
	use_debian trixie lua5.4
	check_everything
	require_arch x86_64
	use_debian trixie luajit
	check_everything
	check_traces
}

# bats test_tags=test-all
@test "Debian 11's LuaJIT, which has 32-bit references, is named in the hint" {
	use_debian bullseye luajit
	LUA=(/usr/bin/luajit -joff)
	start_lua split
	record_lua 999 200
	assert_matches "$(<record.log)" 'has .*LuaJIT.* cannot read.*GC64'
	refute_stack out.folded 'calls.lua|burn'
}

# bats test_tags=test-all
@test "conda-forge's Lua 5.1 and 5.4, from another compiler and with symbols" {
	for version in 5.1 5.4; do
		LUA=("$(conda_package "lua=$version")/bin/lua")
		check_everything
	done
}

# bats test_tags=test-all
@test "nginx's Lua module, whose requests are coroutines that nginx itself resumes" {
	require_arch x86_64
	require_command curl
	require_mount_namespace
	files=$("$ROOT/tools/guest-files" packages amd64-bookworm libnginx-mod-http-lua nginx)
	cp "$WORKLOADS/shop.conf" .
	mkdir -p root/etc
	ln -s "$files/usr" root/usr
	cp /etc/passwd /etc/group root/etc
	start_in_root "$PWD/root" /usr/sbin/nginx -e stderr -c /work/shop.conf
	wait_until test -S shop.sock
	start_client curl -s --unix-socket shop.sock 'http://localhost/[1-10000000]' >/dev/null
	record_lua 1999 2500
	check_real nginx 90
	assert_whole_lua list_items
	assert_stack out.folded ';ngx_http_lua_run_thread;[^;]*content_by_lua[^;]*;list_items;price_of;'
	assert_stack out.folded ';ngx_http_lua_run_thread;\(anonymous\);list_items;table.sort'
	refute_stack out.folded ';list_items;.*ngx_http_finalize_request'
}

# bats test_tags=test-all
@test "Neovim, which calls its Lua libraries back from C" {
	require_arch x86_64
	require_mount_namespace
	files=$(debian_root bookworm/neovim)
	cp "$WORKLOADS/editor.lua" .
	start_in_root "$files" /usr/bin/nvim --headless -n -i NONE -u NONE -c 'luafile editor.lua'
	wait_until test -e ready
	record_lua 1999 2500
	check_real Neovim 90
	assert_whole_lua editor.lua
	assert_stack out.folded ';editor.lua;edit;apply_text_edits;vim.api.nvim_buf_set_text;.*;nlua_call_ref;.*on_lines;restore_extmarks'
	kill -KILL "$PID"
}
