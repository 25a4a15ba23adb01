# shellcheck shell=bash
# What the suites about goroutines share. Load it after recording. They run $BIN/goroutines, or $PROGRAM.

# start_goroutines MODE...
start_goroutines() {
	rm -f ready
	start_background "${PROGRAM:-$BIN/goroutines}" "$@"
	wait_until test -e ready
}

# record_tasks ARG...: records PID into out.folded, with inlined calls as plain frames.
record_tasks() {
	"$EBPROF" --async -p "$PID" --group-by none -o marked.folded --stats stats.json "$@" 2>record.log ||
		fail "status $?: $(<record.log)"
	sed 's/_\[i\]//g' marked.folded >out.folded
}

# mean_tasks PATTERN [FILE]: how many tasks had such a stack, on average.
mean_tasks() {
	awk "BEGIN { print $(folded_total "${2:-out.folded}" "$1") / 1e6 / $(account .duration_seconds) }"
}

# The runtime leaves its own functions, and the wrappers of go statements, out of its tracebacks.
program_frames() {
	tr ';' '\n' | grep -Ev '^runtime\.|^\[[^s]|^\[s[^t]|gowrap|^main\.park\.func' | paste -sd ';'
}

# runtime_stack_of FUNCTION: from the program's own call of runtime.Stack, in the order of a folded stack.
runtime_stack_of() {
	awk -v wanted="$1" 'BEGIN { RS = ""; FS = "\n" } index($0, "\n" wanted "(") {
		for (i = NF - 1; i > 1; i -= 2) {
			name = $i
			if (sub(/^created by /, "", name)) { sub(/ in goroutine.*/, "", name); name = "[started by " name "]" }
			else sub(/\([^()]*\)$/, "", name)
			printf "%s;", name
		}
		exit
	}' stacks | program_frames
}

# assert_parked FUNCTION REASON COUNT
assert_parked() {
	local stack
	stack=$(grep -m 1 ";$1;" out.folded | sed 's/ [0-9]*$//')
	assert_matches "$stack" "^\[started by main.park\];runtime.goexit;.*;\[$2\];\[sleeping\]\$"
	assert_equal "$(program_frames <<<"$stack")" "$(runtime_stack_of "$1")"
	assert_count_near "$(mean_tasks ";$1;")" "$3" 60 "the goroutines in $1"
}

# In a recording of the mode "park".
assert_all_parked() {
	assert_parked main.onMutex lock 3
	assert_parked main.onReadLock lock 1
	assert_parked main.onReceive channel 1
	assert_parked main.onSend channel 1
	assert_parked main.onSelect select 1
	assert_parked main.onPoller network 1
	assert_parked main.onSystemCall 'system call' 1
	assert_parked main.onCondition condition 1
	assert_parked main.onGroup 'other tasks' 1
	assert_parked main.withLabels sleep 1
	assert_parked main.deep channel 1
	assert_stack out.folded '^runtime.goexit;runtime.main;main.main;time.Sleep;runtime.gopark;\[sleep\];\[sleeping\]$'
	refute_stack out.folded 'incomplete|forcegchelper|bgsweep'
}

# In a recording of the mode "busy": one of three runs, and the others were preempted in a function without a frame.
assert_busy() {
	local calls='^\[started by main.main\];runtime.goexit;main.busy;main.compute'
	assert_share out.folded "$calls(;main.spin)?;runtime.(asyncPreempt|morestack).*;\[runnable\]\$|$calls(;main.spin)?;\[runnable\]\$|main.busy;\[runnable\]\$" \
		100 100 'main.busy.*\[runnable\]'
	assert_stack out.folded "$calls;main.spin;runtime.asyncPreempt"
	assert_stack out.folded "$calls;main.spin\$"
	assert_count_near "$(mean_tasks 'main.busy')" 3 10 "the busy goroutines"
	assert_count "$(mean_tasks 'main.busy.*\[runnable\]')" 1.8 2.8 "those that wait for a thread"
}

# In a recording of the mode "churn".
assert_no_false_edge() {
	# Whole names, since the runtime has functions such as deductAssistCredit.
	local red='main.(red[AB]|startRed)' blue='main.(blue[AB]|startBlue)'
	refute_stack out.folded "$red.*$blue|$blue.*$red|main.start(Red|Blue).*main.alternate|incomplete"
	refute_stack out.folded 'main.(red|blue)(A;main.(red|blue)A|B;main.(red|blue)B)|main.(alternate|startBrief);main.(red|blue)B'
	assert_share out.folded '^\[started by main.(churn\];runtime.goexit;([^;]+;)?main.alternate|start(Red|Blue)\];runtime.goexit;([^;]+;)?main.(red|blue)A)(;|$)' \
		100 100 'main.(red|blue)[AB]'
	assert_stack out.folded 'main.alternate(;main.redA;main.redB)+;runtime.chansend'
	assert_stack out.folded 'main.alternate(;main.blueA;main.blueB)+;runtime.chansend'
}

# record_labels ARG...: records the mode "labels" into out.json and out.pb.gz. BPF gets to know the program first.
record_labels() {
	# shellcheck disable=SC2016 # for the inner shell
	"$EBPROF" -U -p "$PID" -o out.json -o out.pb.gz "$@" -- "$WORKLOADS/await-cpu.sh" "$PID" 1000 2>record.log
}

# assert_labels FILE: samples have no labels until BPF knows the program, and never those of another request.
assert_labels() {
	local many='key0=value0, key1=value1, key10=value10, key11=value11, key12=value12, key13=value13, key2=value2, key3=value3, key4=value4, key5=value5, key6=value6, key7=value7, key8=value8, key9=value9'
	local -A wanted=(
		[Cart]='program.pid=mine, request=([0-9]+|\[other\]), route=/cart'
		[Search]='long=(0123456789)+01234567\.\.\., route=/search'
		[Many]=$many
	)
	local name
	"$EBPROF" report "$1" --group-by label -o all.folded
	for name in Cart Search Many; do
		assert_stack all.folded "^${wanted[$name]};.*main.serve$name"
		assert_share all.folded "^(${wanted[$name]}|\[no label\]);" 100 100 "main.serve$name"
	done
	assert_share all.folded '^\[no label\];' 100 100 main.serveNone
}
