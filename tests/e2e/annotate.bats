#!/usr/bin/env bats
# ebprof annotate, and names that are found after the recording.

load ../lib/helpers
load ../lib/debug_files

# build NAME [FLAG...]: with aligned loops, so that all of them run at one speed.
build() {
	(cd "$BIN/src" && gcc -O2 -g -falign-loops=64 -D_GNU_SOURCE "$PWD/slow_lines.c" -o "$BIN/$1" "${@:2}")
}

setup_file() {
	require_root
	mkdir "$BIN/src"
	install -m 644 "$WORKLOADS/slow_lines.c" "$WORKLOADS/burn.h" "$BIN/src"
	build whole
	# Its addresses do not start at 0, and are not offsets in the file.
	build linked -no-pie -fuse-ld=lld -Wl,--build-id
	split_debug "$BIN/linked" "$BIN/bare" "$BIN/debug/any-name"
	"$EBPROF" -o "$BIN/whole.json" -- "$BIN/whole" 600 2>/dev/null
	"$EBPROF" -o "$BIN/bare.json" -- "$BIN/bare" 200 2>/dev/null
}

# total_of PATTERN: the first share in the row of $output that matches.
total_of() {
	awk -v pattern="$1" '$0 ~ pattern { print $1 + 0; exit }' <<<"$output"
}

# with_source PATH: prints the profile, as if its source file had been there.
with_source() {
	jq --arg path "$1" '.shared.stringArray |= map(if endswith("/slow_lines.c") then $path else . end)' "$BIN/whole.json"
}

# The rows of the listing, without the notes above them.
rows() {
	"$EBPROF" annotate "$@" | sed -n '/^ Total/,$p'
}

@test "each line has its share, and the calls that took it" {
	run -0 "$EBPROF" annotate digest "$BIN/whole.json"
	# The bounds are five standard deviations of 600 samples, and a little for the loops' speeds.
	assert_count "$(total_of 'the own line')" 47 73
	assert_count "$(total_of 'the inlined line')" 18 42
	assert_count "$(total_of 'the calling line')" 2 19
	assert_matches "$output" $'% +[0-9.]+% +21 +SPIN\\(6\\)[^\n]*\n'
	assert_matches "$output" $'22 +mix\\(\\);[^\n]*\n +-> [0-9.]+% in mix \\(inlined\\)\n'
	assert_matches "$output" $'23 +finish\\(\\);[^\n]*\n +-> [0-9.]+% in finish\n'
	refute_matches "$output" Warning
	run -0 "$EBPROF" annotate mix <"$BIN/whole.json"
	assert_equal "$(total_of 'the line of mix')" 100
}

@test "filters choose the samples, as in report" {
	run -0 "$EBPROF" annotate digest "$BIN/whole.json" --only '^finish$'
	assert_equal "$(total_of 'the calling line')" 100
	run -0 "$EBPROF" annotate digest "$BIN/whole.json" --no-inline
	assert_matches "$output" '% +[0-9.]+% +22 +mix'
	run -1 "$EBPROF" annotate digest "$BIN/whole.json" --time 1000,
	assert_matches "$output" 'no samples match the filters'
	run -2 "$EBPROF" annotate digest "$BIN/whole.json" --invert
	run -2 "$EBPROF" annotate
}

@test "a short name is enough if one function has it, and other names get a list" {
	jq '.shared.stringArray |= map({digest: "shop::Cart<int>::sum", finish: "Tax.sum", mix: "mix app.js:8",
		main: "block in mix"}[.] // .)' \
		"$BIN/whole.json" >named.json
	run -0 "$EBPROF" annotate Cart::sum named.json
	assert_matches "${lines[0]}" '^shop::Cart<int>::sum: '
	run -0 "$EBPROF" annotate mix named.json
	run -1 "$EBPROF" annotate sum named.json
	assert_matches "$output" $'fits 2 functions.*\n +shop::Cart<int>::sum\n +Tax.sum$'
	run -1 "$EBPROF" annotate digets "$BIN/whole.json"
	assert_matches "$output" $'are close:\n +digest$'
	run -1 "$EBPROF" annotate nothing_like_it "$BIN/whole.json"
	assert_matches "$output" $'hottest functions:\n +digest\n'
	run -1 "$EBPROF" annotate main <<<'main;work 3'
	assert_matches "$output" 'has no lines for main.*folded stacks have none'
}

@test "--asm shows the instructions under their lines, and only of the build that ran" {
	require_command objdump
	run -0 "$EBPROF" annotate digest "$BIN/whole.json" --asm
	assert_matches "$output" 'slow_lines.c:11 \(inlined mix\) +SPIN\(3\)'
	assert_count "$(total_of '(call|bl) .*<finish>')" 2 19
	mkdir copies
	jq --arg from "$BIN/whole" --arg to "$BIN/linked" '.libs |= map(if .path == $from then .path = $to else . end)' \
		"$BIN/whole.json" >moved.json
	run -1 "$EBPROF" annotate digest moved.json --asm
	assert_matches "$output" "not the build that was recorded.*$(build_id_of "$BIN/whole")"
	cp "$BIN/whole" copies/renamed
	assert_equal "$(rows digest moved.json --asm --debug-dir copies)" "$(rows digest "$BIN/whole.json" --asm)"
	run -1 env PATH=/nowhere "$EBPROF" annotate digest "$BIN/whole.json" --asm
	assert_matches "$output" 'cannot run objdump.*install binutils'
}

@test "--asm needs no symbols" {
	require_command objdump
	name=$("$EBPROF" report "$BIN/bare.json" | awk '/Hottest functions/ { getline; print $5 }')
	run -1 "$EBPROF" annotate digest "$BIN/bare.json"
	assert_matches "$output" '--debug-dir or --debuginfod can name'
	run -1 "$EBPROF" annotate "$name" "$BIN/bare.json"
	assert_matches "$output" 'bare was recorded without debug information.*--debug-dir'
	run -0 "$EBPROF" annotate "$name" "$BIN/bare.json" --asm
	address=$(nm "$BIN/linked" | awk '$3 == "digest" { sub(/^0+/, "", $1); print $1 }')
	assert_matches "$output" $'Address\n[ 0-9.%]+ '"$address "
}

@test "--source-dir finds a moved file, however its lines end and its text is encoded" {
	with_source /gone/src/slow_lines.c >moved.json
	run -0 "$EBPROF" annotate digest moved.json
	assert_matches "$output" $'was not found.*--source-dir.*% +21\n'
	mkdir -p tree/src
	echo 'a worse match' >tree/slow_lines.c
	for convert in cat "sed s/$/\r/" "tr \n \r" "sed 1s/^/\xef\xbb\xbf/" "expand -i -t4"; do
		$convert <"$BIN/src/slow_lines.c" >tree/src/slow_lines.c
		assert_equal "$(rows digest moved.json --source-dir tree)" "$(rows digest "$BIN/whole.json")"
	done
	LC_ALL=C sed 's/the own/caf\xe9 \x1b[2J\x9b/' "$BIN/src/slow_lines.c" >tree/src/slow_lines.c
	run -0 "$EBPROF" annotate digest moved.json --source-dir tree
	assert_matches "$output" 'café \\x1b\[2J\\xc2\\x9b line'
}

@test "a file that may have changed gets a warning, and one that is too short is not shown" {
	install -m 644 "$BIN/src/slow_lines.c" copy.c
	with_source "$PWD/copy.c" >copy.json
	touch -d 2001-01-01 copy.c
	run -0 "$EBPROF" annotate digest copy.json
	assert_matches "${output//$'\n '/}" 'changed after the recording began'
	jq '.meta.ebprof.profile.startUnixNs = 4e18' copy.json >later.json
	touch copy.c
	run -0 "$EBPROF" annotate digest later.json
	assert_matches "${output//$'\n '/}" 'changed after the program was built'
	head -n 20 "$BIN/src/slow_lines.c" >copy.c
	run -0 "$EBPROF" annotate digest copy.json
	assert_matches "${output//$'\n '/}" 'is not the file that ran'
	refute_matches "$output" SPIN
}

@test "clang's checksum tells whether a file has changed, whatever its time" {
	require_command clang
	install -m 644 "$BIN"/src/* .
	clang -O2 -gdwarf-5 -D_GNU_SOURCE slow_lines.c -o app
	"$EBPROF" -o app.json -- ./app 100
	touch slow_lines.c
	run -0 "$EBPROF" annotate digest app.json
	refute_matches "$output" Warning
	sed -i 1d slow_lines.c
	touch -d 2001-01-01 slow_lines.c
	run -0 "$EBPROF" annotate digest app.json --source-dir .
	assert_matches "${output//$'\n '/}" 'is not the version that was compiled'
}

@test "a profile cannot have a private file shown, make annotate wait, or write to the terminal" {
	yes SECRET | head -n 50 | tee notes >private.c
	chmod 644 notes
	chmod 600 private.c
	ln -s notes link.c
	mkfifo pipe.c
	mkdir tree
	ln -s ../notes tree/notes
	for path in "$PWD"/{notes,link.c,private.c,pipe.c} ../notes /dev/zero /proc/self/environ $'/\e]0;title\a.c'; do
		with_source "$path" >bad.json
		run -0 timeout 60 "$EBPROF" annotate digest bad.json --source-dir tree
		assert_matches "${output//$'\n '/}" 'is not shown, because|not an ordinary file|was not found'
		refute_matches "$output" $'SECRET|PATH=|\e'
	done
	with_source "$PWD/private.c" >private.json
	run -0 "$EBPROF" annotate digest private.json --source-dir .
	assert_matches "$output" SECRET
}

@test "interpreted code gets its lines" {
	require_command /usr/bin/python3
	cat >app.py <<-'END'
		import time
		def work():
		    while time.process_time() < 0.5:
		        for i in range(100000): total = i * i  # the slow line
		work()
	END
	chmod 644 app.py
	"$EBPROF" -o app.json -- /usr/bin/python3 app.py
	run -0 "$EBPROF" annotate work app.json
	assert_count_at_least "$(total_of 'the slow line')" 80
	run -1 "$EBPROF" annotate work app.json --asm
	assert_matches "$output" 'interpreted code'
}

# percent_named SUMMARY
percent_named() {
	grep -oP '[0-9.]+(?=% of frames named)' <<<"$1"
}

assert_named_later() {
	"$EBPROF" report "$@" --lines -o out.folded
	assert_share out.folded ';main \([^;]*;digest \(slow_lines.c:22\);mix \(slow_lines.c:11\)_\[i\]' 5 100
	refute_stack out.folded '\[bare\+'
}

@test "report names stripped frames later, and its figure and hint follow" {
	run -0 "$EBPROF" report "$BIN/bare.json"
	assert_matches "$output" 'have no name: bare is stripped'
	before=$(percent_named "$output")
	# Another machine has no copy of the program.
	jq '.libs[].path = "/gone/program"' "$BIN/bare.json" >elsewhere.json
	assert_named_later elsewhere.json --debug-dir "$BIN/debug"
	"$EBPROF" report elsewhere.json --debug-dir "$BIN/debug" -o named.json
	run -0 "$EBPROF" report named.json
	refute_matches "$output$(<named.json)" 'no name: bare|\[bare\+'
	assert_at_least "$(percent_named "$output")" "$before + 20"
	assert_named_later elsewhere.json "$BIN/bare.json" --debug-dir "$BIN/debug"
	run -0 "$EBPROF" annotate digest "$BIN/bare.json" --debug-dir "$BIN/debug"
	assert_matches "$output" '% +22 +mix'
}

@test "a profile from before mappings and extents were saved gets its names too" {
	jq 'del(.meta.ebprof.mappings) | .shared.frameTable |= del(.ebprofMapping, .ebprofSymbolOffset, .ebprofSymbolSize)' \
		"$BIN/bare.json" >old.json
	split_debug "$BIN/linked" unused "$(by_build_id "$BIN/linked" store)"
	assert_named_later old.json --debug-dir store
}

@test "a file of another build gives no names, even with the same build id" {
	mkdir other
	cp "$BIN/whole" other/bare
	jq '.libs[].path = "/gone/bare"' "$BIN/bare.json" >elsewhere.json
	"$EBPROF" report elsewhere.json --debug-dir other -o out.folded
	refute_stack out.folded digest
	build forged -O0 -Wl,--build-id="0x$(build_id_of "$BIN/linked")"
	cp "$BIN/forged" other/bare
	run -0 "$EBPROF" report elsewhere.json --debug-dir other -o out.folded
	assert_matches "$output" 'debug file of bare is not used'
	refute_stack out.folded digest
}

@test "report asks debuginfod only with --debuginfod" {
	split_debug "$BIN/linked" unused "served/buildid/$(build_id_of "$BIN/linked")/debuginfo"
	start_background python3 -u -c '
import http.server, os
os.chdir("served")
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print(server.server_port)
server.serve_forever()' >port 2>requests
	wait_until test -s port
	DEBUGINFOD_URLS=http://127.0.0.1:$(<port)
	export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
	"$EBPROF" report "$BIN/bare.json" --debug-dir . -o out.folded
	assert_equal "$(<requests)" ''
	assert_named_later "$BIN/bare.json" --debuginfod
}
