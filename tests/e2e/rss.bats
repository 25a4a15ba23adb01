#!/usr/bin/env bats
# --rss, and the memory of containers. With -c 16384, 16 MB has 1,024 samples and a standard deviation of 3.1%.
# more kernels in test-all: 5.10 6.1-rt 6.12 arm64-16k

load ../lib/helpers
load ../lib/recording
load ../lib/memory

MB=$((1 << 20))

setup_file() {
	require_root
	compile_workload resident
}

teardown() {
	stop_background
	remove_memory_cgroup
}

# summary PROFILE [OPTION...]: on one line.
summary() {
	"$EBPROF" report "$@" | tr -s '\n ' ' '
}

# memory_figure PROFILE KEY
memory_figure() {
	jq ".meta.ebprof.profile.$2 // 0" "$1"
}

is_tracking() {
	grep -qsx ebprof-track "/proc/$RECORDER/task"/*/comm
}

# start_ways OPTION...: records the workload, and returns once it has taken its memory.
start_ways() {
	start_background "$BIN/resident" ways 16 stay >said
	wait_until grep -q ready said
	start_recording --rss -c 16384 -p "$PID" "$@"
	wait_until is_tracking
	kill -USR1 "$PID"
	wait_until grep -q "done" said
}

# assert_ways FILE: each way of taking memory has its 16 MB, and what was freed has none.
assert_ways() {
	local way
	for way in small_pages huge_pages populated shared remapped read_into half_returned; do
		assert_near "$(folded_total "$1" ";main;(.*;)?$way(;|\$)")" $((16 * MB)) 16 "the bytes of $way"
	done
	# The kernel keeps a few freed pages on a list of each CPU.
	assert_between "$(folded_total "$1" ';(passing|forked)(;|$)')" 0 "$MB" "the bytes that were freed"
}

# The guests' files are in memory, so there `cached` keeps its 16 MB too.
cached_bytes() {
	[[ $(stat -f -c %T .) == tmpfs ]] && echo $((16 * MB)) || echo 0
}

@test "every way of taking memory is counted once, and the total is the kernel's" {
	start_ways -o out.json -o out.pb.gz
	finish_recording INT
	assert_ways out.folded
	assert_whole
	assert_near "$(($(folded_total out.folded ';cached;') + MB))" $(($(cached_bytes) + MB)) 16 "the page cache, plus 1 MB"
	assert_near $(($(memory_figure out.json kernelBytesAfter) - $(memory_figure out.json kernelBytesBefore))) \
		$((7 * 16 * MB)) 3 "the kernel's growth"
	assert_matches "$(summary out.json)" "1[0-9]{2} MB became resident and still is .*Kernel's figure: grew by 11[0-9] MB.*First touched by"
	refute_matches "$(summary out.json --only populated)" "Kernel's figure"

	"$EBPROF" report out.json --value alloc_space -o touched.folded
	assert_near "$(folded_total touched.folded ';passing(;|$)')" $((64 * MB)) 8 "the bytes that were touched and freed"
	command -v go >/dev/null || return 0
	assert_matches "$(go tool pprof -symbolize=none -raw out.pb.gz)" 'PeriodType: rss bytes.Period: 16384.*alloc_space/bytes inuse_space/bytes\[dflt\]'
	assert_matches "$(go tool pprof -symbolize=none -top -unit=B out.pb.gz)" "of $(folded_total out.folded)B total"
}

has_later_windows() {
	[[ -e window-$(($1 + 2)).json ]]
}

@test "each window has all that is resident, and their sum has it once, also after the target's exit" {
	start_ways --every 200ms -o 'window-%n.json'
	local count
	count=$(find . -name 'window-*.json' | wc -l)
	wait_until has_later_windows $((count + 1))
	kill -USR1 "$PID"
	finish_recording
	"$EBPROF" report --no-inline "window-$((count + 3)).json" -o late.folded
	assert_ways late.folded
	"$EBPROF" report --no-inline window-*.json -o sum.folded
	assert_ways sum.folded
	"$EBPROF" report --no-inline window-*.json --value alloc_space -o touched.folded
	assert_near "$(folded_total touched.folded ';small_pages(;|$)')" $((16 * MB)) 16 "the bytes that were touched"
}

@test "a command shows what it held before its exit, and steady growth is told from memory that comes and goes" {
	record --rss -c 16384 -o out.json -- sh -c "'$BIN/resident' grow 128 161; true"
	assert_near "$(folded_total out.folded ';main;grow(;|$)')" $((161 << 17)) 16 "the growth"
	assert_near "$(folded_total out.folded ';main;come_and_go(;|$)')" $((32 * MB)) 12 "the last large mapping"
	assert_matches "$(summary out.json)" 'just before the exit.*=> steady growth of [^=]* first touched by [^=]*grow.*=> [0-9.]+ MB comes and goes[^=]*come_and_go'
	refute_matches "$(summary out.json)" 'leak'
}

# bats test_tags=test-all
@test "a cgroup that grows gets a forecast" {
	make_memory_cgroup 2000
	start_background in_memory_cgroup "$BIN/resident" steady 256 6000
	wait_until grep -q . "$LIMITED/cgroup.procs"
	record --cgroup "$LIMITED" -d 10 -o cpu.json
	assert_matches "$(summary cpu.json)" "growing [0-9.]+ [MG]B a minute; reaches its limit in [a-z0-9 ]+; next: sudo ebprof --cgroup /[^ ]*ebprof-test[^ ]* --rss"
	assert_matches "$(summary cpu.json)" 'Memory +Limit Growth/min.* [0-9.]+ MB 1.95 GB [0-9.]+ [MG]B '
}

@test "a process that is killed at its cgroup's limit keeps its stacks" {
	make_memory_cgroup 64
	start_recording --cgroup "$LIMITED" --rss -c 16384 -o rss.json
	wait_until is_tracking
	run -137 in_memory_cgroup "$BIN/resident" steady 1024 1000
	finish_recording INT
	assert_near "$(folded_total out.folded ';main;grow(;|$)')" $((63 * MB)) 10 "the bytes at the kill"
	assert_matches "$(summary rss.json)" 'just before a process was killed.*the kernel killed 1 process for lack of memory \(limit 64.0 MB\)'
}

# The limit is reached within the first 32 MB that it writes.
@test "page cache that fills the limit gives no alarm" {
	(($(cached_bytes) == 0)) || skip "the files are in memory"
	make_memory_cgroup 32
	start_background in_memory_cgroup "$BIN/resident" cache file 48
	wait_until is_file_larger $((32 * MB))
	record --cgroup "$LIMITED" -d 1500ms -o out.json
	assert_between "$(jq '.meta.ebprof.containers[1].memoryUsedBytes' out.json)" 1 $((8 * MB)) "the memory in use"
	assert_matches "$(summary out.json)" 'Memory +Limit.* 32.0 MB - '
	refute_matches "$(summary out.json)" '=> [^=]*(growing|memory limit|of memory)'
}

is_file_larger() {
	(($(stat -c %s file 2>/dev/null || echo 0) > $1))
}

@test "options that do not go with --rss are refused" {
	local options
	for options in --wall --off-cpu --heap '-e page-faults' '-F 99' -K '-c 1000' '--value inuse_objects' '--backend perf'; do
		# shellcheck disable=SC2086
		run -2 "$EBPROF" --rss $options -o out.folded -- true
		assert_matches "$output" --rss
	done
}
