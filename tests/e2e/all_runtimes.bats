#!/usr/bin/env bats
# One recording of a whole system that runs every runtime.
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/dotnet

@test "-a names the hot function of each of ten runtimes that are already running" {
	local hot
	require_root
	require_arch x86_64
	require_mount_namespace
	require_command java javac node ruby php perl lua5.4 luajit erl
	use_dotnet 9
	compile_csharp managed Managed
	javac -d classes "$WORKLOADS/Calls.java"
	erlc "$WORKLOADS/calls.erl"
	cat >inside <<-'END'
		java -cp classes Calls split 600000 & pids=$!
		node "$WORKLOADS/calls.js" split & pids="$pids $!"
		/usr/bin/python3 "$WORKLOADS/interpreted.py" split 600 & pids="$pids $!"
		ruby "$WORKLOADS/calls.rb" split & pids="$pids $!"
		php "$WORKLOADS/calls.php" split & pids="$pids $!"
		perl "$WORKLOADS/calls.pl" split_time & pids="$pids $!"
		lua5.4 "$WORKLOADS/calls.lua" split & pids="$pids $!"
		luajit "$WORKLOADS/calls.lua" split & pids="$pids $!"
		erl -noinput +S 1 -run calls main split & pids="$pids $!"
		"$1" managed/Managed.dll split & pids="$pids $!"
		for pid in $pids; do "$WORKLOADS/await-cpu.sh" "$pid" 700; done
		"$EBPROF" -a -d 15 -o out.folded -o summary.txt --stats stats.json
	END
	unshare -pf --mount-proc sh inside "$DOTNET" >/dev/null
	cat summary.txt
	for hot in 'java Calls.sixty' 'node sixty' 'python3 sixty' 'ruby Shares#sixty' 'php Shop.sixty' 'dotnet Known.Split.Sixty' \
		'perl main::sixty' 'lua5.4 sixty' 'luajit sixty' 'beam.smp calls:sixty'; do
		show "$hot: $(folded_share out.folded ";${hot#* }" "^${hot% *};")% of its samples"
		assert_share out.folded ";${hot#* }" 35 85 "^${hot% *};"
	done
}
