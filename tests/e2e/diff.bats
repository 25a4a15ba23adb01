#!/usr/bin/env bats
# ebprof diff as a command. The unit tests hold its statistics against simulated runs.

load ../lib/helpers

# side FILE PARSE RENDER
side() {
	printf '%s\n' "main;load;parse $2" "main;render $3" 'main;log 5000' >"$1"
}

setup() {
	enter_test_directory
	side before.folded 30000 20000
	side same.folded 30150 19900
	side slower.folded 33000 20000
}

@test "a function that is a tenth slower is named, and the untouched ones are not" {
	run -0 "$EBPROF" diff before.folded slower.folded
	assert_matches "$output" '=> parse: slower \(\+10.0%\)'
	assert_matches "$output" '30000 +33000 +\+3000 +\+10.0% +\+[0-9]+\.\.\+[0-9]+  slower +parse'
	assert_matches "$output" '20000 +20000 +\+0 [^a-z]* within noise +render'
	run -0 "$EBPROF" diff slower.folded before.folded
	assert_matches "$output" '=> parse: faster'
}

@test "noise is called noise" {
	run -0 "$EBPROF" diff --fail-above 0 before.folded same.folded
	assert_matches "$output" '=> no change'
	refute_matches "$output" '(slower|faster)'
}

@test "--fail-above judges a real increase by its share of BEFORE's total" {
	run -1 "$EBPROF" diff --fail-above 5 before.folded slower.folded
	assert_matches "$output" "increase of 5.5% of BEFORE's total"
	run -0 "$EBPROF" diff --fail-above 6 before.folded slower.folded
	run -0 "$EBPROF" diff --fail-above 0 slower.folded before.folded
}

@test "--vs takes the spread between runs into account" {
	side a1.folded 24000 20000
	side a2.folded 36000 20000
	side b1.folded 27000 20000
	side b2.folded 39000 20000
	run -0 "$EBPROF" diff before.folded a?.folded --vs slower.folded b?.folded
	assert_matches "$output" '3 runs.*=> no change'
	run -0 "$EBPROF" diff before.folded same.folded --vs slower.folded
	assert_matches "$output" '=> parse: slower'
}

@test "filters apply to both sides" {
	run -0 "$EBPROF" diff --ignore parse before.folded slower.folded
	assert_matches "$output" '=> no change'
}

@test "the differential SVG colours only real changes, and keeps code that has gone" {
	require_command xmllint
	echo 'main;old 4000' >>before.folded
	"$EBPROF" diff -o diff.svg before.folded slower.folded
	fill() { xmllint --xpath "string(//*[starts-with(*[1], '$1 (')]/*[2]/@fill)" diff.svg; }
	assert_matches "$(fill parse)" '^#f[0-9a-f][9-c].[9-c].$'
	assert_equal "$(fill render)" '#e4e4e4'
	assert_equal "$(fill old)" '#5a96f0'
}

@test "wrong calls say how to call" {
	run -2 "$EBPROF" diff before.folded
	assert_matches "$output" 'BEFORE AFTER'
	run -2 "$EBPROF" diff before.folded same.folded slower.folded
	run -2 "$EBPROF" diff before.folded same.folded --vs
	run -2 "$EBPROF" diff -o diff.dot before.folded same.folded
	run -1 "$EBPROF" diff before.folded missing.folded
	assert_matches "$output" missing.folded
	run -1 "$EBPROF" diff --per-second before.folded same.folded
	assert_matches "$output" 'no duration'
}

@test "a renamed function is moved cost, and fails the gate only by what it adds" {
	sed s/parse/read/ same.folded >renamed.folded
	run -0 "$EBPROF" diff before.folded renamed.folded
	assert_matches "$output" '=> no change: cost only moved, parse -> read'
	assert_matches "$output" 'new [^a-z]* moved +read'
	run -0 "$EBPROF" diff --fail-above 1 before.folded renamed.folded
	sed s/parse/read/ slower.folded >renamed.folded
	run -1 "$EBPROF" diff --fail-above 5 before.folded renamed.folded
	assert_matches "$output" '=> parse -> read: slower \(\+10.0%\)'
	assert_matches "$output" "increase of 5.5% of BEFORE's total"
}

@test "rare calls to a slower function are not taken for moved cost" {
	echo 'main;log;flush 2' >>before.folded
	echo 'main;log;parse 2' >>slower.folded
	run -1 "$EBPROF" diff --fail-above 5 before.folded slower.folded
	refute_matches "$output" '[Mm]oved'
}

@test "a gate that compares nothing is an error, not a pass and not a regression" {
	run -1 "$EBPROF" diff --only typo --fail-above 5 --fail-status 3 before.folded slower.folded
	assert_matches "$output" 'nothing to compare'
	sed s/parse/read/ slower.folded >renamed.folded
	run -1 "$EBPROF" diff --only parse --fail-above 5 --fail-status 3 before.folded renamed.folded
	run -0 "$EBPROF" diff --only typo before.folded slower.folded
	assert_matches "$output" '=> nothing to compare'
}

@test "--fail-status tells a regression from an error" {
	run -3 "$EBPROF" diff --fail-above 5 --fail-status 3 before.folded slower.folded
	run -1 "$EBPROF" diff --fail-above 5 --fail-status 3 missing.folded slower.folded
	run -2 "$EBPROF" diff --fail-above 5 --fail-status 0 before.folded slower.folded
	run -2 "$EBPROF" diff --fail-status 3 before.folded slower.folded
}

@test "noise that could hide the limit is inconclusive, which fails only on request" {
	run -0 "$EBPROF" diff --fail-above 5 before.folded same.folded
	assert_matches "$output" '=> inconclusive: .* about [0-9]+ more runs'
	refute_matches "$output" 'no change'
	run -3 "$EBPROF" diff --fail-above 5 --fail-inconclusive --fail-status 3 before.folded same.folded
	run -0 "$EBPROF" diff --fail-above 30 --fail-inconclusive before.folded same.folded
	assert_matches "$output" '=> no change'
	side few.folded 1 1
	run -0 "$EBPROF" diff before.folded few.folded --vs same.folded
	assert_matches "$output" '=> inconclusive'
}

@test "a command that takes longer fails the gate; a longer recording of a process does not" {
	"$EBPROF" report -o base.json before.folded
	# timed FILE TARGET MS
	timed() {
		jq --arg target "$2" --argjson ms "$3" \
			'.meta.product = $target | .meta.ebprof.profile = {target: $target, durationNs: ($ms * 1e6)}' base.json >"$1"
	}
	timed short.json 'command app' 162
	timed long.json 'command app' 2200
	run -1 "$EBPROF" diff --fail-above 5 short.json long.json
	assert_matches "$output" '=> elapsed time: longer \(13.6x\), from 162 ms to 2.20 s'
	assert_matches "$output" "of BEFORE's elapsed time is above"
	run -0 "$EBPROF" diff --fail-above 5 --only parse short.json long.json
	timed long.json 'pid 7 (app)' 2200
	run -0 "$EBPROF" diff --fail-above 5 short.json long.json
	refute_matches "$output" elapsed
}

@test "--operations finds a benchmark that did less in the same time" {
	run -1 "$EBPROF" diff --operations 10000,5000 --fail-above 5 before.folded same.folded
	assert_matches "$output" '3.0 +6.0 [^a-z]* slower +parse.*samples per operation'
	run -0 "$EBPROF" diff --operations 10000,10000 --fail-above 5 before.folded same.folded
	run -2 "$EBPROF" diff --operations 10000 before.folded same.folded
	run -2 "$EBPROF" diff --operations 10000,0 before.folded same.folded
}

@test "the JSON of a diff has the documented members" {
	run -1 "$EBPROF" diff --fail-above 5 -o diff.json before.folded slower.folded
	assert_equal "$(jq -r 'keys_unsorted | join(" ")' diff.json)" \
		'type version unit per before after verdicts changed more_runs gate all elapsed_seconds moves functions'
	assert_equal "$(jq -c '[.gate.result, .gate.limit_percent, (.gate.increase_percent * 10 | round), .all.after]' diff.json)" \
		'["fail",5,55,58000]'
	assert_equal "$(jq -c '.functions[0] | [.name, (.self | .verdict, .before, .after, .low > 0, .high > 3000)]' diff.json)" \
		'["parse","more",30000,33000,true,true]'
	sed s/parse/read/ same.folded >renamed.folded
	"$EBPROF" diff -f summary-json before.folded renamed.folded >diff.json
	assert_equal "$(jq -c '[.changed, .gate, (.moves[] | .from, .to, .cost.verdict), .functions[0].self.verdict]' diff.json)" \
		'[false,null,"parse","read","noise","moved"]'
}

@test "the JSON of a summary has the documented members, and .json alone is still a profile" {
	"$EBPROF" report -f summary-json -o summary.json before.folded
	assert_equal "$(jq -r 'keys_unsorted | join(" ")' summary.json)" \
		'type version target unit duration_seconds threads verdicts by_state by_kind samples lost_samples incomplete_samples hint functions'
	assert_equal "$(jq -c '[.unit, .by_state.running, .by_kind.native, (.functions[0] | .name, .self, .total)]' summary.json)" \
		'["samples",55000,55000,"parse",30000,30000]'
	"$EBPROF" report -f summary-json -o profile.json -o - before.folded | cmp - summary.json
	"$EBPROF" diff profile.json before.folded
}

# shellcheck disable=SC2016 # backticks are Markdown's
@test "Markdown shows the figures, and keeps names as text" {
	echo 'main;a|b`<img> 9000' >>slower.folded
	run -1 "$EBPROF" diff --fail-above 5 -o diff.md before.folded slower.folded
	assert_equal "$(head -1 diff.md)" '### ebprof diff: above the limit of 5%'
	grep -F '| `parse` | 30000 | 33000 | +3000 | +10.0% |' diff.md
	"$EBPROF" report -o summary.md slower.folded
	grep -F '| `parse` | 49.3% | 33,000 | 49.3% |' summary.md
	for file in diff.md summary.md; do
		grep -F '| <code>a&#124;b&#96;&#60;img&#62;</code> |' "$file"
		run -1 grep -E '^ {0,3}[^ ].*<img>' "$file"
	done
}
