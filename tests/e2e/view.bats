#!/usr/bin/env bats
# ebprof view, with a script in place of the browser.

load ../lib/helpers

setup() {
	enter_test_directory
	require_command curl
	printf '%s\n' 'main;parse 3' 'main;render 2' >in.folded
	# shellcheck disable=SC2016 # the script expands it
	printf '%s\n' '#!/bin/sh' 'echo "$1" >opening && mv opening opened' >opener
	chmod +x opener
	export BROWSER=$PWD/opener no_proxy=127.0.0.1
}

# serve ARGUMENT...: sets URL to the profile's address, as the Firefox Profiler would decode it.
serve() {
	start_background "$EBPROF" view "$@" >out 2>err
	wait_until test -s out
	URL=$(sed 's|^https://profiler.firefox.com/from-url/||; s|%3A|:|g; s|%2F|/|g' out)
	assert_matches "$URL" '^http://127\.0\.0\.1:([0-9]+)/[0-9a-f]{32}/profile.json.gz$'
	PORT=${BASH_REMATCH[1]}
}

@test "it opens the browser on the profile, names the ssh forward, and ends on Ctrl-C" {
	serve in.folded
	wait_until test -e opened
	assert_equal "$(<opened)" "$(<out)"
	assert_matches "$(<err)" "ssh -N -L $PORT:127.0.0.1:$PORT "
	curl -fsS -D headers -o got.json.gz "$URL"
	assert_matches "$(<headers)" 'Access-Control-Allow-Origin: \*'
	assert_equal "$("$EBPROF" report -f folded --group-by none got.json.gz)" "$(<in.folded)"
	kill -INT "$PID"
	wait "$PID"
}

@test "the shape options change the stacks that are served" {
	printf '%s\n' 'main;parse 30' 'main;render 20' 'main;rare 1' >in.folded
	serve --no-open --group-by state --invert --min 10 in.folded
	curl -fsS -o got.json.gz "$URL"
	run -0 "$EBPROF" report -f folded --group-by none got.json.gz
	assert_equal "$output" "$(printf '[running];%s\n' '[more frames, left out] 1' 'parse;main 30' 'render;main 20')"
}

@test "nothing but the token's path is served, or open to other origins" {
	serve --no-open in.folded
	for path in / /profile.json.gz /00000000000000000000000000000000/profile.json.gz "/${URL#*//*/}x"; do
		run -0 curl -si "http://127.0.0.1:$PORT$path"
		assert_matches "$output" '^HTTP/1.1 404'
		refute_matches "$output" Access-Control
	done
	[[ ! -e opened ]]
}

@test "connections that say nothing do not hold up the next" {
	local fd
	serve --no-open in.folded
	for _ in {1..40}; do exec {fd}<>"/dev/tcp/127.0.0.1/$PORT"; done
	printf 'GET /' >&"$fd"
	curl -fsS --max-time 60 "$URL" | gzip -t
}

@test "a missing profile or a port in use is a clear failure" {
	run -1 "$EBPROF" view
	assert_matches "$output" ebprof.json.gz
	serve --no-open in.folded
	run -1 "$EBPROF" view --port "$PORT" in.folded
	assert_matches "$output" 'in use.*--port'
}
