# shellcheck shell=bash
# What must hold for each version of Ruby. Load it after helpers, recording and roots.

# Frames of C code, which some builds name and some do not.
NATIVE='([a-z_[][^;#]*;)*'
MAIN="^[^;]*;_start;$NATIVE<main>"
COLLECTOR='\[garbage collection\]'

# The command that runs the Ruby under test, and the Debian root that it runs in, if any.
RUBY=(ruby)
RUBY_ROOT=
# For each recording: the rate, and the target's CPU time.
HZ=1999
CPU_MS=400

is_ready_or_gone() {
	grep -q ready ready || [[ ! -e /proc/$PID/exe ]]
}

# start_case CASE [ARGUMENT]: sets PID, and returns once the script is ready.
start_case() {
	cp "$WORKLOADS/calls.rb" .
	: >ready
	if [[ -n $RUBY_ROOT ]]; then
		start_in_root "$RUBY_ROOT" "${RUBY[@]}" --disable-gems calls.rb "$@" >ready
	else
		start_background "${RUBY[@]}" --disable-gems calls.rb "$@" >ready
	fi
	wait_until is_ready_or_gone
	grep -q ready ready || fail "the script has ended"
}

# record_ruby MILLISECONDS [OPTION...]: records PID, and ends it. Ruby's frames are known by their names alone.
record_ruby() {
	record_until_used "$PID" "$1" -p "$PID" -F "$HZ" -U -o out.json "${@:2}"
	stop_background
	sed -i 's/_\[j\]//g' out.folded
	[[ ${RUBY[*]} != *--zjit* ]] || sed -i 's/;\[jit\]//g' out.folded # its methods have native frames too
}

# report_as FILE OPTION...
report_as() {
	"$EBPROF" report out.json --no-inline -o "$@"
	sed -i 's/_\[j\]//g' "$1"
}

# assert_callers METHOD PATTERN: nearly every stack through the method is whole, and each of those has exactly these
# frames before it.
assert_callers() {
	local method=";$1(;|\$)"
	assert_count_at_least "$(folded_total out.folded "$method")" 10 "the samples in $1"
	assert_share out.folded '\[incomplete\]' 0 10 "$method"
	grep -vF '[incomplete]' out.folded >whole.folded
	assert_share whole.folded "$2$method" 100 100 "$method"
}

# under_repeat CASE: the frames from the root to the block of one of the script's cases.
under_repeat() {
	echo "$MAIN;Object#$1;Object#repeat;block in Object#$1"
}

# check_split MILLISECONDS POINTS PERCENT_INCOMPLETE. The first samples lack Ruby's frames, and more so on a busy host.
check_split() {
	local work part
	work="$(under_repeat split);Shares#work"
	start_case split
	record_ruby "$1" -F "$FINE_HZ"
	for part in sixty:60 thirty:30 ten:10; do
		assert_callers "Shares#${part%:*}" "$work"
		assert_share out.folded ";Shares#${part%:*};Object#burn" $((${part#*:} - $2)) $((${part#*:} + $2)) "$work"
	done
	assert_share out.folded '\[incomplete\]' 0 "$3"
	refute_stack out.folded '<main>.*(vm_exec|\[yjit\]|\[jit\]|\[libruby)'
}

show_split() {
	local name
	show "$BATS_TEST_DESCRIPTION${1:+, $1}: $(for name in sixty thirty ten; do
		printf '%.1f / ' "$(folded_share out.folded "#$name;")"
	done)$(account '"\(1000 * .complete / .samples | floor / 10)% of \(.samples) stacks whole"')"
}

# After check_split.
check_hot_line() {
	report_as lines.folded --lines
	assert_share lines.folded "#burn \\([^;]*calls.rb:$(grep -n 'the hot line' calls.rb | cut -d: -f1)\\)" 50 100 '#burn '
}

# After check_split.
check_runs_in_jit() {
	report_as kept.folded --keep-dispatch
	assert_share kept.folded ';\[yjit\]' 90 100 '#burn'
}

# Turns a stack into a backtrace as the script writes it. There, a built-in method has the line of its caller.
as_backtrace() {
	tr ';' '\n' | awk '
		{ label = $0; sub(/ \([^()]*:[0-9]+\)$/, "", label) }
		match($0, /[^(\/]*\.rb:[0-9]+\)$/) { place = substr($0, RSTART, RLENGTH - 1); print place "\t" label; next }
		label ~ /^[A-Z][A-Za-z:]*[#.]/ { sub(/ \(.*/, "", label); print place "\t" label }'
}

# Before 3.4, Ruby's own labels have no class.
without_classes() {
	if grep -q 'Shop::Cart#' backtrace.txt; then cat; else sed -E 's/[A-Z][^ ]*[#.]([a-z_]+)$/\1/'; fi
}

check_backtrace() {
	local stack
	start_case spot 1000
	record_ruby "$CPU_MS" -F 499
	assert_equal "$(grep -c 'descend$' backtrace.txt)" 1001 "the depth"
	# For define_method, Ruby pairs the new method's class with the name of the method that holds the block.
	sed -i 's/Shop::Cart#declare/Shop::Cart.declare/' backtrace.txt
	report_as lines.folded --lines
	sed -E 's/(Shop::Größe\.descend;){1001}/1001 deep;/' -i out.folded
	assert_callers 'Object#burn' "$MAIN;Object#spot;Integer#times;block in Object#spot;Shop::Cart#total;Array#sort;${NATIVE}\
qsort_r;${NATIVE}block in Shop::Cart#total;Hash#each_pair;${NATIVE}block \\(2 levels\\) in Shop::Cart#total;\
block in Shop::Cart.declare;Shop::Cart#long;Shop::Priced#price;1001 deep;block \\(2 levels\\) in Object#spot;Object#at_the_spot"
	while read -r stack; do
		as_backtrace <<<"$stack" | without_classes >ours.txt
		diff ours.txt backtrace.txt >&2 || fail "not Ruby's own backtrace"
	done < <(grep -vF '[incomplete]' lines.folded | sed -n 's/;Object#burn .*//p' | sort -u)
	[[ -s ours.txt ]]
	# A read can fail, and the frames up to there must still be right. The outermost may lack its caller's line.
	while read -r stack; do
		as_backtrace <<<"$stack" | without_classes | sed 1d >ours.txt
		tail -n "$(wc -l <ours.txt)" backtrace.txt | diff ours.txt - >&2 || fail "not the end of Ruby's own backtrace"
	done < <(grep -F '[incomplete]' lines.folded | sed -n 's/;Object#burn .*//p' | sort -u)
}

# A fiber has a machine stack of its own, so its stack starts at its block.
check_threads() {
	local block='block in Object#threads'
	start_case threads
	record_ruby $((2 * CPU_MS))
	assert_callers 'Object#in_main' "$(under_repeat threads)"
	assert_callers 'Object#in_fiber' "^[^;]*;$NATIVE$block"
	assert_callers 'Object#in_enumerator' "^[^;]*;${NATIVE}Enumerator#each;${NATIVE}Enumerator::Generator#each;$NATIVE$block"
	assert_callers 'Object#compress' "^[^;]*;$NATIVE$block"
	assert_share out.folded ";Object#compress;Zlib::Deflate.deflate;${NATIVE}deflate(;|\$)" 50 100 '#compress'
}

check_forked() {
	start_case forked
	PID=$(cat "/proc/$PID"/task/*/children | xargs)
	record_ruby "$CPU_MS"
	assert_callers 'Object#in_child' "^[^;]*;${NATIVE}block in Object#forked;[A-Za-z]+#fork;${NATIVE}\
block \\(2 levels\\) in Object#forked;Object#repeat;block \\(3 levels\\) in Object#forked"
}

check_ractors() {
	start_case ractors
	record_ruby $((2 * CPU_MS))
	assert_callers 'Object#in_main' "$(under_repeat ractors)"
	assert_callers 'Object#in_ractor' "^[^;]*;${NATIVE}block in Object#ractors"
}

all_threads_sleep() {
	! cut -d')' -f2 "/proc/$1"/task/*/stat | grep -qv '^ S'
}

check_sleepers() {
	start_case asleep
	wait_until all_threads_sleep "$PID"
	record -p "$PID" --wall -d 0.3
	stop_background
	sed -i 's/_\[j\]//g' out.folded
	assert_share out.folded "^[^;]*;${NATIVE}block in Object#asleep;Object#nap;Kernel#sleep;.*\\[sleeping\\]\$" 45 55 '#asleep'
	assert_share out.folded "$MAIN;Object#asleep;(Thread::)?Queue#pop;.*\\[sleeping\\]\$" 45 55 '#asleep'
}

# assert_edges CALLER>CALLEE...: the script's methods in out.folded have no other callers than these.
assert_edges() {
	local found
	found=$(sed 's/ [0-9]*$//' out.folded | awk -F';' '{
		caller = ""
		for (i = 2; i <= NF; i++) {
			if ($i == "[ruby]") caller = "?"
			if ($i !~ /^(block in |rescue in )?(Object|Even|Odds)#[a-z_]*$/ || $i ~ /#repeat$/) continue
			if (caller != "?") print caller ">" $i
			caller = $i
		} }' | sed 's/Object#//g' | sort -u | grep -vxFf <(printf '%s\n' "$@")) || true
	[[ -z $found ]] || fail "calls that the script does not make:" "$found"
}

check_replaced_code() {
	start_case replaced
	record_ruby $((2 * CPU_MS))
	assert_callers 'Object#run_even' "$(under_repeat replaced);Even#made_even"
	assert_callers 'Object#run_odds' "$(under_repeat replaced);Odds#made_odds"
	assert_count_at_least "$(folded_total out.folded 'GC.compact')" 10 "the samples in GC.compact"
	# While objects move, a name may be missing.
	assert_share out.folded "^[^;]*;$NATIVE(<main>;)?((Object#)?replaced;)?((Object#)?repeat;)?\
(block in (Object#)?replaced;)?((Even#)?made_even;|(Odds#)?made_odds;)?GC.compact" 100 100 'GC.compact'
	report_as lines.folded --lines
	refute_stack lines.folded '_even \([^;]*odds\.rb|_odds \([^;]*even\.rb'
}

check_brief_calls() {
	start_case brief
	record_ruby $((2 * CPU_MS)) -F 4999
	assert_count_at_least "$(folded_total out.folded '#right')" 100 "the samples in right"
	assert_edges '>brief' '>block in brief' 'brief>block in brief' 'block in brief>'{left,right,yields,raises} \
		'left>left_leaf' 'right>right_leaf' 'yields>block in yields' 'block in yields>right' \
		'raises>'{block,rescue}' in raises'
	refute_stack out.folded '#left;.*Integer#chr|#right;.*Integer#to_s|_leaf;.*Integer#(chr|to_s)'
	assert_share out.folded '\[incomplete\]' 0 20
}

check_collector() {
	start_case collecting
	record_ruby $((2 * CPU_MS))
	assert_callers 'Object#collect' "$MAIN;Object#collecting"
	assert_share out.folded ";GC.start;.*$COLLECTOR\$" 80 100 '#collect;'
	assert_count_at_least "$(folded_total out.folded ';deflate(;|$)')" 10 "the samples in the other thread"
	refute_stack out.folded "(#burn|;deflate);.*$COLLECTOR"
	report_as activities.folded --group-by activity
	assert_share activities.folded '^\[GC\];' 80 100 '#collect;'
	assert_share activities.folded '^\[GC\];' 0 0 '#burn|;deflate'
}

# The compiler is known by its symbols. It runs as the script starts.
check_compiler() {
	record -U -F "$HZ" --group-by activity -- "${RUBY[@]}" --yjit-call-threshold=1 -roptparse -e 'OptionParser.new.help'
	assert_count_at_least "$(folded_total out.folded ';yjit::core::')" 10 "the samples in the compiler"
	assert_share out.folded '^\[JIT\];' 80 100 ';yjit::core::'
}

# check_embedded LIBRARY [OPTION...]
check_embedded() {
	local RUBY=(./host ./libplugin.so "${@:2}")
	cp "$BIN/embeds_ruby" host
	cp "$1" libplugin.so
	check_threads
}

# check_unknown VERSION
check_unknown() {
	start_case split
	record_ruby "$CPU_MS"
	assert_share out.folded '^[^;]*;\[incomplete\];' 99 100
	refute_stack out.folded '#|<main>'
	assert_matches "$(<record.log)" "Hint: [^ ]* is Ruby $1, which ebprof cannot read.*2.7, 3.1 to 3.4 and 4.0"
}

# The script's frames are in the heap, of which a perf event copies nothing.
check_perf_backend() {
	start_case spot 3
	record_ruby "$CPU_MS" --backend perf
	assert_share out.folded ';\[ruby\];.*qsort_r;.*\[ruby\]' 90 100
	refute_stack out.folded '#|<main>'
	assert_matches "$(<record.log)" "Hint: perf events cannot read an interpreter's frames"
}
