#!/usr/bin/env bats
# What ebprof does with a .NET that it cannot read. A stand-in serves, so this needs no .NET.
# more kernels in test-all: arm64

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload future_dotnet -rdynamic -fno-omit-frame-pointer
}

@test "the hint names the version, and only on arm64 do frame pointers lead on" {
	start_background "$BIN/future_dotnet" >own.txt
	wait_until grep -qsx ready own.txt
	record_until_used "$PID" 300 -U -p "$PID"
	if [[ $(uname -m) == aarch64 ]]; then
		assert_matches "$(account .hint)" 'methods of \.NET 77\.0 on arm64; .*DOTNET_PerfMapEnabled=1'
		assert_share out.folded ';main;\[jit\]_\[j\];spin$' 100 100 spin
	else
		assert_matches "$(account .hint)" 'frames of \.NET 77\.0, .* reads \.NET 8 to .*DOTNET_PerfMapEnabled=1'
		assert_share out.folded '^future_dotnet;\[incomplete\];\[jit\]_\[j\];spin$' 100 100 spin
	fi
}
