# shellcheck shell=bash
# What the suites about interpreters share. Load it after helpers and recording.

# Writes language.folded, with only the language's own frames after the process's name. Takes the marks of kinds off
# out.folded.
split_off_language_frames() {
	awk '{ count = $NF; sub(/ [0-9]+$/, ""); stack = ""
		for (i = split($0, frames, ";"); i; i--) if (sub(/_\[j\]$/, "", frames[i])) stack = ";" frames[i] stack
		print frames[1] stack, count }' out.folded >language.folded
	sed -i 's/_\[j\]//g' out.folded
}

# assert_callers FUNCTION PATTERN: every stack through the function has exactly these frames of the language before it.
assert_callers() {
	assert_count_at_least "$(folded_total language.folded ";$1(;|\$)")" 1 "the samples in $1"
	assert_share language.folded "^[^;]*;$2;$1(;|\$)" 100 100 ";$1(;|\$)"
}

split_figures() {
	local name
	for name in sixty thirty ten; do printf '%.1f ' "$(folded_share out.folded ";$name;")"; done
	printf 'and %.2f%% whole' "$(account '100 * .complete / .samples')"
}

# frames_through FUNCTION FILE: the language's frames in out.json's hottest stack through the function, as "FUNCTION LINE".
frames_through() {
	"$EBPROF" report out.json --lines -o lines.folded
	grep -F -e ";$1_[j]" -e ";$1 (" lines.folded | awk '{ print $NF, $0 }' | sort -rn | head -n 1 | sed 's/ [0-9]*$//' | tr ';' '\n' |
		sed -nE "s/^(.*) \\($2:([0-9]+)\\)_\\[j\\]\$/\\1 \\2/p; s/_\\[j\\]\$/ 0/p"
}

# Whether the workload has written its own backtrace to `expected`, and now sleeps.
is_asleep() {
	[[ -s expected && $(cut -d' ' -f3 "/proc/$PID/stat") == S ]]
}
