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
