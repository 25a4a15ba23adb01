#!/usr/bin/env bats
# .NET processes that are already running, with no flag. Debian has no .NET, so all of this needs conda-forge.
# bats file_tags=test-all
# perf backend in test-all: root

load ../lib/helpers
load ../lib/recording
load ../lib/dotnet

VERSIONS=(8 9 10)
MAIN='^[^;]*;[^;]*;__libc_start_main.*;Known\.Program\.Main'
# The perf backend copies 64 KB of a stack.
if on_perf_backend; then export DEPTH=200; else export DEPTH=1000; fi
# Without diagnostics, the runtime writes no perf map.
WITH_PERF_MAP=(env -u DOTNET_EnableDiagnostics DOTNET_PerfMapEnabled=1 TMPDIR=.)

setup_file() {
	local version
	require_root
	require_arch x86_64
	for version in "${VERSIONS[@]}"; do
		use_dotnet "$version"
		compile_csharp "$BIN/$version" Managed
	done
}

# each_version FUNCTION [ARG...]: runs it with MANAGED set to the command that starts the workload.
each_version() {
	local version
	for version in "${VERSIONS[@]}"; do
		echo "with .NET $version"
		use_dotnet "$version"
		MANAGED=("$DOTNET" "$BIN/$version/Managed.dll")
		"$@"
		stop_background
	done
}

# start_managed CASE
start_managed() {
	rm -f own.txt
	start_background "${MANAGED[@]}" "$1" >own.txt
	wait_until grep -qsx ready own.txt
}

# record_cpu MILLISECONDS ARG...: into saved.json, and out.folded without the marks of frames.
record_cpu() {
	"$EBPROF" -U -p "$PID" -F "$FINE_HZ" -o saved.json --stats stats.json "${@:2}" \
		-- "$WORKLOADS/await-cpu.sh" "$PID" "$1" 2>record.log || fail "status $?: $(<record.log)"
	"$EBPROF" report saved.json -o - | sed 's/_\[j\]//g' >out.folded
}

# The first samples of a deep stack are large copies. At FINE_HZ they fill a ring if ebprof pauses for a few milliseconds.
record_deep() {
	record_cpu 900 -F 499
}

remove_perf_map() {
	rm -f "/tmp/perf-$PID.map" "/tmp/perfinfo-$PID.map" "/tmp/jit-$PID.dump"
}

assert_whole_and_named() {
	assert_share out.folded '\[(incomplete|jit|dotnet)\]' 0 1
}

check_split() {
	local part
	start_managed split
	await_cpu "$PID" 500
	record_cpu 2500
	for part in 60:Sixty 30:Thirty 10:Ten; do
		assert_share out.folded "$MAIN;Known.Split.Run;Known.Split.${part#*:};Known.Program.Burn" \
			$((${part%:*} - 3)) $((${part%:*} + 3)) 'Known\.'
	done
	assert_share out.folded 'Known.Split.Run;Known.Program.Burn' 0 0
	assert_whole_and_named
	show ".NET $DOTNET_VERSION: $(for part in Sixty Thirty Ten; do folded_share out.folded "$part"; done | xargs printf '%.1f ')of $(account .samples) samples, $(account .complete) whole"
}

@test "60/30/10, with each caller of an optimised method" {
	each_version check_split
	assert_share out.folded 'Known\.' 90 100
	on_perf_backend || assert_at_least "$(account '.unwound_in_kernel / .samples')" 0.5 "the share that BPF walked"
}

# The frames of .NET below Stay in out.folded, in the form that the workload prints, once for each different stack.
stacks_below_stay() {
	sed -nE '/\[incomplete\]/d; s/;Known\.Spot\.Stay[_ ].*//p' out.folded | sort -u | tr ';' '\n' | tac |
		sed -nE 's/^([^ ]*)( \([^:]*:([0-9]+)\))?_\[j\]$/frame \1 \3/p' | sed 's/ $/ 0/'
}

# check_spot [EDIT]: EDIT is a script for sed, which turns the runtime's backtrace into what ebprof must show.
check_spot() {
	start_managed spot
	record_deep
	assert_whole_and_named
	assert_share out.folded "$MAIN;Known.Spot.Run;.*qsort.*;Known.Spot.Compare;Known.Spot.Descend;" 99 100 'Spot\.Stay'
	"$EBPROF" report saved.json --lines -o out.folded
	# The runtime's backtrace leaves out native frames. It has the method that calls them only from .NET 10.
	diff <(stacks_below_stay | grep -v Known.Spot.qsort | uniq -c) \
		<(grep '^frame' own.txt | grep -v Known.Spot.qsort | sed "${1:-}" | uniq -c)
	assert_at_least "$(grep -c Known.Spot.Descend own.txt)" "$DEPTH"
}

@test "1,000 frames, a native callback and generics have the methods and lines of the runtime's own backtrace" {
	each_version check_spot
	grep -qE '^frame Known.Spot.Descend [1-9]' own.txt
	grep -q '^frame System.Collections.Generic.List`1.Sort' own.txt
}

@test "the same when all code is optimised at once, and when none is precompiled" {
	local sorts
	# In optimised code, the runtime's backtrace may give an earlier line than that of the call.
	sorts=$(sed -n '/[.]Sort(/=' "$WORKLOADS/Managed.cs")
	DOTNET_TieredCompilation=0 each_version check_spot "0,/Descend .*/s//Descend $sorts/"
	DOTNET_ReadyToRun=0 DOTNET_EnableWriteXorExecute=0 each_version check_spot
}

# The SDK has no compiler for ReadyToRun, but this library of it is precompiled and embeds its PDB.
check_library() {
	local library=$SDK/Microsoft.VisualStudio.TestPlatform.ObjectModel.dll
	rm -rf app
	compile_csharp app Managed -define:THROUGH_LIBRARY "-r:$library"
	cp "$library" "$SDK"/Microsoft.TestPlatform.{CoreUtilities,PlatformAbstractions}.dll app
	MANAGED=("$DOTNET" app/Managed.dll)
	check_spot
	grep -qE '^frame Microsoft.*SetPropertyValue [1-9]' own.txt
}

@test "precompiled code has lines" {
	each_version check_library
}

check_shapes() {
	local part='Known\.Shapes\.' chains
	chains="A1(;${part}A2(;${part}A3)?)?|B1(;${part}B2)?|C1(;$part(One|Two|Three)\\.C2)?|D1(;${part}D2)?|E1(;${part}E2)?"
	chains+="|F1(;${part}(F2|Last))?|Last|G1(;${part}G2)?"
	start_managed shapes
	record_cpu 1500
	assert_whole_and_named
	# Native code follows while a method is compiled, and in the runtime's helpers.
	sed -E 's/(;Known\.Shapes\.[^;]*);[^K].* /\1 /' out.folded | grep -v '\[incomplete\]' >whole.folded
	assert_share whole.folded "$MAIN;${part}Run(;$part($chains))?\$" 100 100 "$part"
	assert_share out.folded "${part}A3" 0.1 100
}

@test "prologues, epilogues, tail calls, stubs and on-stack replacement keep every caller" {
	each_version check_shapes
	assert_stack out.folded 'Shapes\.C1;helper_stub$'
	assert_stack out.folded 'Shapes\.C1;call_stub$'
	DOTNET_TieredCompilation=0 each_version check_shapes
}

check_perf_map() {
	MANAGED=("${WITH_PERF_MAP[@]}" "${MANAGED[@]}")
	check_spot
	[[ -s /tmp/jit-$PID.dump ]]
	grep -q 'Known.Spot::Descend' "/tmp/perf-$PID.map"
	remove_perf_map
}

@test "a perf map and a jitdump neither add nor remove a frame" {
	each_version check_perf_map
}

check_throws() {
	local thrown="$MAIN;Known.Throws.Run;Known.Throws.Guarded;Known.Throws.Fail;.*"
	start_managed throws
	record_cpu 700
	assert_share out.folded "$thrown;Known.Throws.Guarded;Known.Throws.InFinally" 99 100 InFinally
	assert_share out.folded "$thrown;Known.Throws.Run;Known.Throws.InCatch" 99 100 InCatch
}

@test "catch and finally blocks run above the frames that threw" {
	each_version check_throws
}

check_collects() {
	local part='Known\.Collects\.'
	DOTNET_gcServer=1 start_managed collects
	record_cpu 1500
	assert_share out.folded "^[^[]*;start_thread;.*;${part}Outer;${part}Inner(;${part}Leaf)?(;[^K]|\$)|\[incomplete\]" 100 100 \
		"$part(Inner|Leaf)"
	assert_stack out.folded "start_thread;.*Outer;${part}Inner;${part}Leaf"
	"$EBPROF" report saved.json --group-by activity -o out.folded
	assert_share out.folded '^\[application\]' 100 100 'Leaf_\[j\]$'
	(($(nproc) == 1)) || assert_stack out.folded '^\[GC\]'
}

@test "a thread that the collector stops gets no false caller, and the collector is an activity" {
	each_version check_collects
}

check_replaced() {
	start_managed replaced
	record_cpu 1000
	assert_stack out.folded "$MAIN;.*CallNew;Even[0-9]+;Known.Replaced.Even;"
	assert_stack out.folded "$MAIN;.*CallNew;Odd[0-9]+;Known.Replaced.Odd;"
	refute_stack out.folded 'Even[0-9]+;Known.Replaced.Odd|Odd[0-9]+;Known.Replaced.Even|CallNew;Known.Replaced.(Even|Odd)'
}

@test "a dynamic method never gets the name of the one whose address it took" {
	each_version check_replaced
}

check_loaded() {
	start_managed loaded
	record_cpu 1000
	assert_stack out.folded "$MAIN;Known.Loaded.Run;Known.Loaded.CallCopy;.*Loaded.Visit;[^;]*List.1.ForEach;[^;]*;Known.Replaced.Even;"
	assert_share out.folded "$MAIN;Known.Loaded.Run;\[jit\];Known.Replaced.Odd;|\[incomplete\]" 100 100 'Replaced\.Odd;'
}

@test "an assembly that is loaded from memory and unloaded has names, and one that was built there has no false ones" {
	each_version check_loaded
}

check_waits() {
	local sleeps='System.Threading.Thread.Sleep.*\[sleeping\]'
	start_managed waits
	wait_until grep -qx asleep own.txt
	record -p "$PID" --wall -d 1
	sed -i 's/_\[j\]//g' out.folded
	assert_share out.folded "$MAIN;Known.Waits.Run;Known.Waits.Nap;$sleeps" 50 100 'Waits\.Nap'
	assert_share out.folded "^[^[]*;start_thread;.*;Known.Waits.Forever;$sleeps" 50 100 'Waits\.Forever'
	assert_share out.folded '\[(incomplete|jit)\]' 0 1 'Known\.'
}

@test "waits have their methods, also of a thread that was already asleep" {
	if on_perf_backend; then skip "the perf backend records no waits"; fi
	each_version check_waits
}

# publish HOST [single|compressed]: a self-contained program named shop, in the folder app or in one file.
publish() {
	local model=$SDK/Microsoft.NET.HostModel.dll
	rm -rf app tool shop
	compile_csharp tool Publish "-r:$model" "-r:$(echo "$DOTNET_HOME"/packs/Microsoft.NETCore.App.Ref/*/ref/*/netstandard.dll)"
	cp "$model" tool
	mkdir app
	cp "$BIN/$DOTNET_VERSION/Managed.dll" "$FRAMEWORK"/*.dll app
	jq '.runtimeOptions |= {includedFrameworks: [.framework]}' "$BIN/$DOTNET_VERSION/Managed.runtimeconfig.json" \
		>app/Managed.runtimeconfig.json
	(cd app && printf '%s\n' *.dll) | jq -Rn '{runtimeTarget: {name: "any"}, libraries: {"Managed/1": {type: "project", sha512: ""}},
		targets: {any: {"Managed/1": {runtime: [inputs | {(.): {}}] | add, native: {"libcoreclr.so": {}}}}}}' >app/Managed.deps.json
	unshare -n "$DOTNET" tool/Publish.dll "$DOTNET_HOME"/packs/*.Host.*/*/runtimes/*/native/"$1" app shop "${@:2}"
}

check_self_contained() {
	publish apphost
	cp "$FRAMEWORK"/*.so "$DOTNET_HOME"/host/fxr/*/libhostfxr.so "$BIN/$DOTNET_VERSION/Managed.pdb" app
	MANAGED=(app/shop)
	check_spot
}

@test "a self-contained program" {
	each_version check_self_contained
}

check_single_file() {
	publish singlefilehost "$1"
	rm -r app
	cp "$BIN/$DOTNET_VERSION/Managed.pdb" .
	MANAGED=(./shop)
	check_spot
	stop_background
	check_replaced
}

@test "a single-file program, plain and compressed" {
	each_version check_single_file single
	each_version check_single_file compressed
}

@test "a PDB gives lines if it is embedded or from Windows, and none if it is another build's" {
	use_dotnet 10
	compile_csharp 'é 🛒' Managed "-pathmap:$WORKLOADS=C:\\src"
	MANAGED=("$DOTNET" 'é 🛒/Managed.dll')
	check_spot
	stop_background

	compile_csharp embedded Managed -debug:embedded
	[[ ! -e embedded/Managed.pdb ]]
	MANAGED=("$DOTNET" embedded/Managed.dll)
	check_spot
	stop_background

	cp -r "$BIN/10" other
	cp "$BIN/9/Managed.pdb" other
	MANAGED=("$DOTNET" other/Managed.dll)
	check_spot 's/ [0-9]*$/ 0/'
}

@test "in a container, whose files ebprof's own root lacks" {
	require_mount_namespace
	use_dotnet 8
	mkdir private
	# shellcheck disable=SC2016 # for the inner shell
	MANAGED=(unshare -pf --kill-child --mount-proc sh -c 'mount -t tmpfs none private && cp "$1"/* private &&
		exec "$0" private/Managed.dll "$2"' "$DOTNET" "$BIN/8")
	start_managed spot
	PID=$(pgrep -P "$PID") record_deep
	"$EBPROF" report saved.json --lines -o out.folded
	assert_share out.folded 'Known.Program.Main \(Managed.cs:[0-9]+\)' 99 100 'Spot\.Stay'
}

# The offsets of .NET 8 were written by hand, and .NET 10 must have stated its own from the start.
@test "the first releases of .NET 8 and 10" {
	local version
	for version in 8 10; do
		MANAGED=("$(conda_package "dotnet-runtime=$version.0.0")/lib/dotnet/dotnet" "$BIN/$version/Managed.dll")
		check_spot
		stop_background
		check_replaced
		stop_background
	done
}

@test "an unknown version is named in the hint, and with a perf map its stacks stop instead of skipping callers" {
	local home
	use_dotnet 8
	home=$(conda_package dotnet-runtime=6)/lib/dotnet
	"${COMPILER[@]}" -out:Managed.dll "$WORKLOADS/Managed.cs" \
		"-r:$(echo "$home"/shared/*/*/System.{Private.CoreLib,Runtime,Console,Collections,Diagnostics.StackTrace}.dll | tr ' ' ,)"
	sed 's/8\.0\.0/6.0.0/' "$BIN/8/Managed.runtimeconfig.json" >Managed.runtimeconfig.json
	MANAGED=("${WITH_PERF_MAP[@]}" "$home/dotnet" Managed.dll)
	start_managed split
	await_cpu "$PID" 500
	record_cpu 300
	remove_perf_map
	assert_matches "$(account .hint)" 'cannot read the frames of \.NET 6\.0'
	assert_share out.folded '^dotnet;\[incomplete\];[^;]*::Burn[^;]*$' 99 100 '::Burn'
	refute_stack out.folded 'Known\..*;.*Known\.'
}

check_compiler() {
	local copy whole
	for ((copy = 0; copy < 100; copy++)); do
		sed "s/^namespace Known/&$copy/" "$WORKLOADS/Managed.cs" >"copy$copy.cs"
	done
	record -F 999 -o saved.json -- "${CSC[@]}" -target:library -debug:portable -out:copies.dll copy*.cs
	whole=$(folded_share out.folded '\[(incomplete|jit|dotnet)\]' | awk '{ printf "%.2f", 100 - $1 }')
	show ".NET $DOTNET_VERSION: $whole% of $(account .samples) stacks are whole and named; ebprof used $(account .cpu_seconds) s"
	assert_at_least "$whole" 99 "the share of stacks that are whole and named"
	assert_stack out.folded 'Microsoft\.CodeAnalysis\.CSharp\.MethodCompiler\.CompileMethod'
	"$EBPROF" report saved.json --group-by activity -o out.folded
	assert_share out.folded '^\[JIT\]' 100 100 'libclrjit'
}

@test "the C# compiler" {
	each_version check_compiler
}
