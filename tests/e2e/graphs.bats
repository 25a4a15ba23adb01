#!/usr/bin/env bats
# The tree, the call graph and the flame graphs, each compared with its real reader.

load ../lib/helpers

ODD='<b>"x"&y</script><script>alert(1)</script>]]>\&amp'

setup_file() {
	command -v node chromium >/dev/null && [[ -d $ROOT/tests/node_modules/playwright-core ]] || return 0
	mkfifo "$BATS_FILE_TMPDIR"/{request,reply}
	CHROMIUM=$(command -v chromium) start_background node "$ROOT/tests/lib/browse.mjs" "$BATS_FILE_TMPDIR"
}

teardown_file() {
	[[ ! -p $BATS_FILE_TMPDIR/request ]] || ask_browser </dev/null
	stop_background
}

setup() {
	enter_test_directory
	printf '%s\n' 'main;parse;lex 400' 'main;parse;walk;walk;walk;lex 200' 'main;render;write;vfs_write_[k] 298' \
		"main;$ODD 100" 'main;rare 2' >small.folded
	printf 'main;a\033[2Jb\377 1\n' >control.folded
	: >empty.folded
}

ask_browser() {
	timeout 120 tee "$BATS_FILE_TMPDIR/request" >/dev/null && timeout 120 cat "$BATS_FILE_TMPDIR/reply"
}

browse() {
	require_command node chromium
	[[ -d $ROOT/tests/node_modules/playwright-core ]] || skip "playwright-core is not installed"
	run -0 ask_browser < <(printf '%s\0' "$PWD/$1" "${@:2}")
	echo "$output"
	assert_equal "${lines[-1]}" ok
	output=${output%$'\n'ok}
}

timed() {
	python3 "$ROOT/tests/lib/timed_profile.py" "$@" >"$1.json"
}

@test "the tree is heaviest first, and pruned below 0.5%" {
	run -0 "$EBPROF" report -f tree small.folded
	assert_equal "$(printf '%s\n' "${lines[@]:0:4}")" "samples  total   self  function
   1000 100.0%         main
    600  60.0%           parse
    400  40.0%  40.0%      lex"
	assert_matches "$output" '298  29.8%  29.8%        vfs_write \[kernel\]'
	refute_matches "$output" rare
	run -0 "$EBPROF" report -f tree --min 0 small.folded
	assert_matches "$output" rare
}

@test "the inverted tree puts callers under callees" {
	run -0 "$EBPROF" report -f tree --invert small.folded
	assert_matches "${lines[1]}" '^ +600  60.0% +lex$'
	assert_matches "${lines[2]}" '^ +400  40.0% +parse$'
}

@test "Graphviz reads the call graph, with recursion counted once and names intact" {
	require_command dot jq
	"$EBPROF" report -o graph.dot small.folded
	dot -Tjson graph.dot >graph.json
	run -0 jq -r '.objects[] | [._ldraw_[].text // empty] | join("|")' graph.json
	assert_matches "$output" 'walk\|self 0.0%\|total 20.0% \(200\)'
	assert_matches "$output" 'lex\|self 60.0%\|total 60.0%'
	[[ $output == *"$ODD|self 10.0%"* ]]
	refute_matches "$output" rare
	assert_equal "$(jq -r '.edges[] | select(.head == .tail) | .label' graph.json)" " 20.0%"
}

@test "the SVG is well formed, and its frames have the profile's widths and names" {
	require_command xmllint
	"$EBPROF" report -o flame.svg small.folded
	assert_equal "$(xmllint --xpath 'string(//*[starts-with(., "<b>")][name()="title"])' flame.svg)" \
		"$ODD (100 samples, 10.00%)"
	assert_near "$(xmllint --xpath 'string(//*[starts-with(*[1], "parse (")]/*[2]/@width)' flame.svg)" 708 0.01
}

@test "control bytes and empty profiles still give valid files" {
	require_command xmllint dot
	for input in control empty; do
		run -0 "$EBPROF" report -o out.svg -o out.dot -o out.html -o out.txt -f tree -o out.tree "$input.folded"
		xmllint --noout out.svg
		dot -Tjson out.dot >/dev/null
		run -1 env LC_ALL=C grep -l $'[\033\377]' out.*
	done
	browse out.html 'print=#figures' 'click=#tab-functions'
	assert_equal "$output" "No samples"
}

@test "the SVG zooms and searches in Chromium" {
	local render='#frames g:has(text:text-is("render"))'
	local widths='eval=[...document.querySelectorAll("#frames g:not(.hidden) rect")].map(r => Math.round(r.width.baseVal.value)).join()'
	"$EBPROF" report -o flame.svg small.folded
	browse flame.svg 'answer=^(walk|lex)' 'click=#search' 'print=#matched' "click=$render" 'print=#details' "$widths" \
		key=Escape "$widths"
	assert_equal "${lines[0]}" "Matched: 60.0%, next (n)"
	assert_equal "${lines[1]}" "render (298 samples, 29.80%)"
	assert_equal "${lines[2]}" 1180,1180,1180,1180,1180
	assert_matches "${lines[3]}" '^1180,1180,118,708,'
}

@test "the page shows tooltips, zooms, searches and inverts in Chromium" {
	"$EBPROF" report -o flame.html small.folded
	browse flame.html hover=1130,2 'print=#tooltip' click=800,2 'print=#status' hover=20,4 'print=#tooltip' \
		key=/ type=walk 'print=#matched' 'click=#invert' hover=20,1 'print=#tooltip' hover=600,2 'print=#tooltip'
	assert_equal "${lines[0]}" "$ODD | native | 10.00%, 100 samples | self 10.00%"
	assert_equal "${lines[1]}" "render 29.80%, 298 samples"
	assert_matches "${lines[2]}" '^vfs_write \| kernel'
	assert_equal "${lines[3]}" "Matched: 20.00%"
	assert_equal "${lines[4]}" "lex | native | 60.00%, 600 samples"
	assert_equal "${lines[5]}" "walk | native | 20.00%, 200 samples"
}

@test "the page holds every one of 100,000 nodes" {
	awk 'BEGIN { for (i = 0; i < 100000; i++) print "main;a" i % 10 ";b" i % 1000 ";leaf" i, 1 }' >wide.folded
	"$EBPROF" report -o flame.html wide.folded
	browse flame.html key=/ 'type=f9999' 'print=#matched' click=5,2 click=5,3 hover=5,4 'print=#tooltip'
	assert_equal "${lines[0]}" "Matched: 0.01%"
	assert_matches "${lines[1]}" '^leaf[0-9]+ .* 1 samples'
}

@test "a diff gives the change, and its cause is redder than its callers" {
	printf '%s\n' 'main;parse 30000' 'main;render 20000' >before.folded
	printf '%s\n' 'main;parse 45000' 'main;render 20010' >after.folded
	"$EBPROF" diff -o diff.html -o diff.svg before.folded after.folded
	browse diff.html hover=20,2 'print=#tooltip' hover=1100,2 'print=#tooltip' pixel=300,1 pixel=300,2 \
		'click=#tab-functions' 'rows=#function-list'
	assert_matches "${lines[0]}" '^parse \| \+15,000 samples \(\+50.0%\), before 30,000 samples, after 45,000 samples \|'
	assert_matches "${lines[1]}" '^render .* within noise \|'
	assert_matches "${lines[2]}" '^2[45]. 2[0-2]. '
	assert_matches "${lines[3]}" '^24. 1[0-2]. '
	assert_matches "${lines[4]}" '^\+50.0% \+15,000 \+50.0% \+15,000 parse \|'
	assert_matches "$(grep '<title>parse' diff.svg)" '\(\+15,000, \+50.0%, before 30,000, after 45,000\).*fill="#f.[67]'
	assert_matches "$(grep '<title>main' diff.svg)" 'fill="#f.[cd]'
}

@test "both graphs find a name as it is shown, in any case, and step through narrow matches" {
	printf '%s\n' 'main;big 7990000' 'main;idle;[sleeping] 2000000' 'main;a;[cc1+0xa26b70] 7000' \
		'main;b;[cc1+0xa26b70] 3000' >names.folded
	"$EBPROF" report -o flame.html -o flame.svg names.folded
	browse flame.html key=/ 'type=[Sleeping]' 'print=#matched' key=Control+a 'type=[io]' 'print=#matched' key=Control+a \
		'type=[cc1+0xa26b70]' 'print=#matched' pixel=1199,2 key=Enter key=Enter 'print=#position' 'print=#status'
	assert_equal "$output" "Matched: 20.00%
Matched: 0.00%
Matched: 0.10%
255 79 224
2 of 2
[cc1+0xa26b70] 0.03%, 3.00 ms"
	browse flame.svg 'answer=[Sleeping]' key=/ 'print=#matched' 'answer=[cc1+0xa26b70]' key=/ key=n key=n 'print=#matched' \
		'eval=document.querySelector(".current rect").width.baseVal.value > 100'
	assert_equal "$output" "Matched: 20.0%, next (n)
Matched: 0.1%, 2 of 2
true"
}

@test "a tall SVG opens at its root, with the search result in sight" {
	{ echo "main;$(seq -s ';' 100) 1" && echo 'main;hot 99'; } >tall.folded
	"$EBPROF" report -o flame.svg tall.folded
	browse flame.svg answer=hot key=/ 'eval=["#frames g", "#matched"].map(s => document.querySelector(s).getBoundingClientRect())
		.map(box => box.top > 0 && box.bottom < innerHeight).join()'
	assert_equal "$output" true,true
}

@test "the address holds zoom, search and inversion, Back undoes them, and the keyboard reaches frames" {
	local inverted='eval=document.getElementById("invert").checked'
	"$EBPROF" report -o flame.html small.folded
	browse flame.html click=20,1 key=ArrowDown key=ArrowRight key=Enter key=c 'eval=String(getSelection())' key=/ type=write \
		reload= 'print=#status' 'print=#matched' 'click=#invert' "$inverted" back= "$inverted" 'print=#name' back= back= \
		'print=#name' 'print=#found'
	assert_equal "$(printf '%s\n' "${lines[@]:0:7}")" "render
render 29.80%, 298 samples
Matched: 29.80%
true
false
render
main"
	refute_matches "${lines[7]}" Matched
	browse 'flame.html#zoom=9999.x&range=5.1&tab=<b>&function=-1&search=(' 'print=#status'
	assert_equal "$output" "all 100.00%, 1,000 samples"
}

@test "the page has the summary's verdicts, the host and the date, as text" {
	timed cpu "$ODD"
	TZ=UTC "$EBPROF" report -o page.html -o summary.txt cpu.json
	browse page.html 'print=#verdicts li' 'print=#facts'
	assert_matches "${lines[0]}" CPU-bound
	[[ $(tr -s ' \n' ' ' <summary.txt) == *"${lines[0]%.}"* ]]
	assert_equal "${lines[1]}" "${ODD}2026-03-01 14:03:10 UTC"
}

@test "a range of the timeline changes the graph, the functions and the lines" {
	timed cpu
	"$EBPROF" report -o page.html cpu.json
	browse page.html 'click=#tab-functions' 'rows=#function-list' 'click=#function-list button:text-is("copy")' 'rows=#details' \
		drag=0.501,0.699 'print=#range' 'click=#tab-lines' 'rows=#lines' 'click=#tab-flame' 'print=#status' \
		'click=#whole' 'print=#status' 'click=#timeline' key=ArrowRight key=ArrowRight key=Shift+ArrowRight 'print=#range'
	assert_matches "${lines[0]}" '^8.00 s 57.1% 8.00 s 57.1% memcpy [^|]*\| 6.00 s 42.9% 6.00 s 42.9% parse '
	assert_matches "${lines[1]}" '^4.00 s 28.6% (main|serve) .* 28.6% (main|serve) .* 57.1% memcpy .* 28.6% shop.c:2[01] copy$'
	assert_equal "${lines[2]}" "5 s to 7 s"
	assert_equal "${lines[3]}" "1.00 s 50.0% shop.c:10 parse | 1.00 s 50.0% shop.c:20 copy"
	assert_equal "${lines[4]}" "all 100.00%, 200 samples, 2.00 s"
	assert_equal "${lines[5]}" "all 100.00%, 1,400 samples, 14.00 s"
	assert_equal "${lines[6]}" "0.2 s to 1.4 s"
}

@test "the table counts a recursive function once, and shows names as text" {
	"$EBPROF" report -o flame.html small.folded
	browse 'flame.html#tab=functions&search=walk' 'rows=#function-list' 'rows=#details' key=/ type=script 'print=#details h2'
	assert_equal "$output" "200 20.0% walk
200 20.0% parse | 200 20.0% walk | 200 20.0% lex | 200 20.0% walk
$ODD"
}

@test "inverted, a function is one box for all processes, unless --group-by splits it" {
	timed cpu
	"$EBPROF" report --invert -o page.html -o flame.svg cpu.json
	"$EBPROF" report --invert --group-by process -o grouped.html cpu.json
	browse page.html click=20,1 'print=#status'
	assert_equal "$output" "memcpy 57.14%, 800 samples, 8.00 s"
	grep -q '<title>memcpy (800 samples' flame.svg
	browse grouped.html click=20,2 'print=#status'
	assert_equal "$output" "parse 42.86%, 600 samples, 6.00 s"
}

@test "a wait is grey, its self time is its own and not its waker's, and a range cuts it" {
	timed wall
	"$EBPROF" report -o page.html -o flame.svg wall.json
	browse page.html pixel=500,3 pixel=1150,3 pixel=500,6 'click=#invert' click=20,1 'print=#status' drag=0.101,0.399 \
		'click=#tab-functions' 'rows=#function-list' 'click=#tab-lines' 'rows=#lines'
	assert_matches "${lines[0]}" '^18. 1[89]. 19.$'
	assert_matches "${lines[1]}" '^24. 1.. [89].$'
	assert_equal "${lines[2]}" "143 216 210"
	assert_equal "${lines[3]}" "[sleeping] 80.00%, 8.00 s"
	assert_matches "${lines[4]}" '^2.00 s 66.7% 2.00 s 66.7% \[sleeping\]'
	refute_matches "${lines[4]}" 'other_main|unlock'
	assert_equal "${lines[5]}" "2.00 s 66.7% shop.c:7 lock | 1.00 s 33.3% shop.c:5 work"
	assert_matches "$(grep '<title>lock' flame.svg)" 'fill="#b'
	run -0 "$EBPROF" report --invert -f svg wall.json
	assert_matches "$(grep -m 2 '<title>' <<<"$output")" '<title>\[sleeping\] \(8,000,000 '
}

@test "the page has a dark theme, and at 400 pixels a long name does not hide its share" {
	echo "main;$(printf 'long_name_%.0s' {1..30}) 10" >long.folded
	"$EBPROF" report -o flame.html long.folded
	browse flame.html size=400,700 click=20,2 theme=dark pixel=200,0 'eval=getComputedStyle(document.body).backgroundColor' \
		'eval=document.getElementById("figures").getBoundingClientRect().right < 400' 'eval=document.documentElement.scrollWidth'
	assert_matches "${lines[0]}" '^5. 5. 5.$'
	assert_equal "${lines[*]:1:3}" "rgb(22, 24, 29) true 400"
}
