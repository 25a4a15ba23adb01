#!/usr/bin/env bats
# The system's Ruby, which is stripped. ruby_versions.bats has the other versions.
# shellcheck disable=SC2034 # lib/ruby.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/ruby

setup_file() {
	require_root
	require_command ruby
	compile_workload embeds_ruby -ldl
}

system_library() {
	ruby --disable-gems -e 'puts File.read("/proc/self/maps")[%r{/\S*libruby\S*}]'
}

@test "methods have their shares, their callers and their lines" {
	check_split 1500 5 20
	check_hot_line
	assert_callers '<main>' "^ruby;$ENTRY;ruby_run_node"
	refute_matches "$(<record.log)" 'ruby[0-9.]* is stripped'
	report_as kept.folded --keep-dispatch
	assert_share kept.folded ';(rb_vm_exec|\[libruby[^;]*\]);<main>;' 100 100 '#burn'
}

@test "the frames are those of Ruby's own backtrace, through qsort and 1,000 deep" {
	check_backtrace
}

@test "threads and fibers, in a program that loads Ruby under another name" {
	check_embedded "$(system_library)"
}

@test "threads that sleep" {
	check_sleepers
}

@test "code that is freed or moved never lends its name" {
	check_replaced_code
}

@test "the collector is marked in its own thread only" {
	check_collector
}

@test "YJIT: the same backtrace, and no wrong caller among brief calls" {
	RUBY=(ruby --yjit --yjit-exec-mem-size=8) # 3.1 fills all of that memory as it starts
	[[ $("${RUBY[@]}" -v 2>&1) == *+YJIT* ]] || skip "this Ruby has no YJIT"
	check_backtrace
	check_runs_in_jit
	check_brief_calls
}

@test "the perf backend marks Ruby's frames as missing" {
	check_perf_backend
}

@test "an unknown version is named in the hint" {
	ruby --disable-gems -e 'File.binwrite("libruby.so", File.binread(ARGV[0]).gsub("#{RUBY_VERSION}\0", "9.9.9\0"))' "$(system_library)"
	RUBY=("$BIN/embeds_ruby" ./libruby.so)
	check_unknown 9.9.9
}
