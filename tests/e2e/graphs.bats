#!/usr/bin/env bats
# The tree, the call graph and the flame graphs, each compared with its real reader.

load ../lib/helpers

ODD='<b>"x"&y</script><script>alert(1)</script>]]>\&amp'

setup() {
	enter_test_directory
	printf '%s\n' 'main;parse;lex 400' 'main;parse;walk;walk;walk;lex 200' 'main;render;write;vfs_write_[k] 298' \
		"main;$ODD 100" 'main;rare 2' >small.folded
	printf 'main;a\033[2Jb\377 1\n' >control.folded
	: >empty.folded
}

browse() {
	require_command node chromium
	[[ -d $ROOT/tests/node_modules/playwright-core ]] || skip "playwright-core is not installed"
	CHROMIUM=$(command -v chromium) run -0 node "$ROOT/tests/lib/browse.mjs" "$@"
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
	browse out.html 'print=#status'
	assert_equal "$output" "No samples"
}

@test "the SVG zooms and searches in Chromium" {
	local render='#frames g:has(text:text-is("render"))'
	local widths='eval=[...document.querySelectorAll("#frames g:not(.hidden) rect")].map(r => Math.round(r.width.baseVal.value)).join()'
	"$EBPROF" report -o flame.svg small.folded
	browse flame.svg 'answer=^(walk|lex)' 'click=#search' 'print=#matched' "click=$render" 'print=#details' "$widths" \
		key=Escape "$widths"
	assert_equal "${lines[0]}" "Matched: 60.0%"
	assert_equal "${lines[1]}" "render (298 samples, 29.80%)"
	assert_equal "${lines[2]}" 1180,1180,1180,1180,1180
	assert_matches "${lines[3]}" '^1180,1180,118,708,'
}

@test "the page shows tooltips, zooms, searches and inverts in Chromium" {
	"$EBPROF" report -o flame.html small.folded
	browse flame.html hover=1130,2 'print=#tooltip' click=800,2 'print=#status' hover=20,4 'print=#tooltip' \
		key=/ type=walk 'print=#matched' 'click=#invert' hover=20,1 'print=#tooltip' hover=600,2 'print=#tooltip'
	assert_equal "${lines[0]}" "$ODD | native | 10.00%, 100 samples | self 10.00%"
	assert_equal "${lines[1]}" "render: 29.80%, 298 samples"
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

@test "a differential page gives both sides and the verdict" {
	printf '%s\n' 'main;parse 30000' 'main;render 20000' >before.folded
	printf '%s\n' 'main;parse 45000' 'main;render 20010' >after.folded
	"$EBPROF" diff -o diff.html before.folded after.folded
	browse diff.html hover=20,2 'print=#tooltip' hover=1100,2 'print=#tooltip'
	assert_matches "${lines[0]}" '^parse .* before 30,000 samples, after 45,000 samples$'
	assert_matches "${lines[1]}" '^render .* within noise$'
}
