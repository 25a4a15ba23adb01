#!/usr/bin/env bats
# ebprof report: saved profiles, other tools' profiles, views, merging, and the command line.

load ../lib/helpers

SAVED=$ROOT/tests/fixtures/saved-v1.json
WALL=$ROOT/tests/fixtures/saved-v1-wall.json

# folds_to [ARGUMENT...] <EXPECTED
folds_to() {
	local expected
	expected=$(cat)
	run -0 --separate-stderr "$EBPROF" report -f folded "$@"
	assert_equal "$output" "$expected"
}

# refuses STATUS PATTERN ARGUMENT...
refuses() {
	run "-$1" "$EBPROF" "${@:3}"
	assert_matches "$output" "$2"
}

@test "a profile saved as version 1 opens whole" {
	folds_to "$SAVED" --keep-dispatch --lines --group-by host,container,cgroup,cmdline,pid,thread,tid,cpu <<-'END'
		alpha;[host];/jobs;python3 job.py;200;python3;200;cpu0;eval_frame;job (job.py:7)_[j] 2
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;shop;100;cpu0;main (shop.c:30);<b>"x"&y 1
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;shop;100;cpu0;main (shop.c:30);handle (shop.c:20);add (sum.h:5)_[i] 4
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;shop;100;cpu0;main (shop.c:30);handle (shop.c:22) 1
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;shop;100;cpu1;main (shop.c:30);handle (shop.c:20);add (sum.h:5)_[i] 1
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;shop;100;cpu1;main (shop.c:30);handle (shop.c:22);vfs_read_[k] 1
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;worker;101;cpu1;[incomplete];[shop+0x1a40] 1
		alpha;prod/cart-7/web;/pods/web;shop --port 80;100;worker;101;cpu1;main (shop.c:30);handle (shop.c:20);add (sum.h:5)_[i] 1
	END
	folds_to "$WALL" --group-by state --hide '^[^[]' --ignore incomplete <<-'END'
		[io];[io] 250001
		[running] 110000
		[sleeping];[sleeping] 1000000
		[sleeping];[sleeping];[woken by shop] 799
	END

	local file facts='[.meta.ebprof, .libs, [.threads[] | .ebprof, (.samples | del(.stack))]]'
	for file in "$SAVED" "$WALL"; do
		"$EBPROF" report "$file" -o again.json
		assert_equal "$(jq -S "$facts" again.json)" "$(jq -S "$facts" "$file")"
	done
}

@test "--focus re-roots, --only and --ignore choose stacks, --hide drops frames" {
	folds_to "$SAVED" --focus '^handle$' <<-'END'
		shop;handle 1
		shop;handle;add_[i] 6
		shop;handle;vfs_read_[k] 1
	END
	folds_to "$SAVED" --only handle --ignore '^add$' --hide '^vfs_' <<<'shop;main;handle 2'
	printf 'a;f;b;f;c 3\nd 1\n' >recursive.folded
	folds_to recursive.folded --focus '^f$' <<<'f;b;f;c 3'
	run -0 "$EBPROF" report "$SAVED" --focus absent -f folded
	assert_matches "$output" 'warning: no samples match'
}

@test "--invert, --no-inline and --group-by shape the stacks" {
	folds_to "$SAVED" -t 101 --invert <<-'END'
		shop;[shop+0x1a40];[incomplete] 1
		shop;add_[i];handle;main 1
	END
	folds_to "$SAVED" --only '^add$' --no-inline --group-by none <<<'main;handle 6'
	folds_to "$WALL" --only vfs_read --group-by module --hide 'main|handle' <<-'END'
		[kernel];vfs_read_[k] 10000
		[kernel];vfs_read_[k];[io] 250001
	END
}

@test "-p, -t and --container select" {
	local name
	folds_to "$SAVED" -p 200 <<<'python3;job_[j] 2'
	folds_to "$SAVED" -p python3 <<<'python3;job_[j] 2'
	jq '(.meta.ebprof.processes[] | select(.pid == 200)).cmdline = "/opt/nightly-job --all"' "$SAVED" >renamed.json
	folds_to renamed.json -p nightly-job <<<'python3;job_[j] 2'
	"$EBPROF" report "$SAVED" -p shop -p 200 -o out.folded
	assert_equal "$(folded_total out.folded)" 12
	refuses 0 'no samples match' report "$SAVED" -p python -f folded
	refuses 2 'not a list of numbers' report "$SAVED" -p -f folded
	refuses 2 'looks like a file' report -p renamed.json
	for name in web 4f1c cart-7 prod/cart-7; do
		"$EBPROF" report "$SAVED" --container "$name" -o out.folded
		assert_equal "$(folded_total out.folded)" 10
	done
}

@test "--time keeps a range, cuts waits, and says what has no times" {
	folds_to "$SAVED" --time 1,1.2 <<-'END'
		shop;main;<b>"x"&y 1
		shop;main;handle 1
	END
	run -0 "$EBPROF" report "$SAVED" --time 1, -o out.folded
	assert_matches "$output" 'leaves out 2 samples that have no times'
	folds_to "$WALL" --time 600ms,700ms -p 100 <<<'shop;main;handle;vfs_read_[k];[io] 100000'
	refuses 1 'needs sample times' report out.folded --time 0,1
}

@test "--collapse and --max-samples shorten the timeline and keep the counts" {
	local timed='[.threads[].samples | .length - (.ebprof.longest | length)] | add'
	"$EBPROF" report "$SAVED" -o whole.folded
	"$EBPROF" report "$SAVED" --collapse -o collapsed.json
	"$EBPROF" report "$SAVED" --max-samples 3 -o short.json
	"$EBPROF" report "$SAVED" --max-samples 1 --time 1, -o part.json
	assert_equal "$(jq "$timed" collapsed.json short.json part.json | xargs)" '0 3 1'
	folds_to collapsed.json <whole.folded
	folds_to short.json <whole.folded
}

@test "a merge keeps hosts apart, weighs rates by time, and refuses unlike units" {
	jq '.meta.ebprof.processes[].host = "beta" | .meta.ebprof.profile.periodNs = 1000000' "$SAVED" >beta.json
	"$EBPROF" report "$SAVED" beta.json -o both.json.gz
	folds_to both.json.gz -p 200 --group-by host,pid <<-'END'
		alpha;200;job_[j] 20
		beta;200;job_[j] 2
	END
	refuses 1 'wall.json: cannot add microseconds to samples' report "$SAVED" "$WALL"
}

@test "inputs are told apart by content, gzipped or not, from files and pipes" {
	local format
	"$EBPROF" report "$SAVED" -o whole.folded
	for format in firefox pprof folded; do
		"$EBPROF" report "$SAVED" -f "$format" | gzip -dcf >plain.txt
		gzip <plain.txt >packed.txt
		folds_to plain.txt <whole.folded
		folds_to packed.txt <whole.folded
		gzip <plain.txt | "$EBPROF" report -f folded | cmp - whole.folded
		"$EBPROF" report -f folded - <plain.txt | cmp - whole.folded
	done
}

@test "a traced profile of version 48 is read in microseconds" {
	folds_to "$ROOT/tests/fixtures/traced-v48.json" <<-'END'
		builder;build 500
		builder;build;compile 2125
		builder;build;compile;type check 6500
	END
}

@test "the layouts of versions 56, 60 and 70 give the same stacks, files and modules" {
	local file
	jq 'del(.meta.ebprof, .threads[].ebprof, .threads[].samples.ebprof, .shared.funcTable.ebprofFlags)' "$SAVED" >66.json
	jq '.meta.preprocessedProfileVersion = 70 | .shared |= (. as $all
		| .frameTable.lib = [.frameTable.func[] | $all.funcTable.resource[.]] | del(.resourceTable.lib))' 66.json >70.json
	jq '.meta.preprocessedProfileVersion = 60 | .shared.stackTable |= (.prefix = [.prefixOffset | to_entries[]
		| if .value == 0 then null else .key - .value end] | del(.prefixOffset))' 66.json >60.json
	jq '.meta.preprocessedProfileVersion = 56 | .shared.sources.filename as $files
		| .shared.funcTable |= (.fileName = [.source[] | if . then $files[.] else null end] | del(.source))
		| (.shared | del(.stringArray, .sources)) as $tables | .threads[] += $tables
		| .shared |= {stringArray}' 60.json >56.json
	"$EBPROF" report 66.json --lines --group-by tid,module -o 66.folded
	assert_stack 66.folded '^101;shop;main \(shop.c:30\);handle \(shop.c:20\);add \(sum.h:5\)_\[i\]$'
	assert_equal "$(folded_total 66.folded)" 12
	for file in 56.json 60.json 70.json; do
		folds_to "$file" --lines --group-by tid,module <66.folded
	done
}

@test "an empty profile gives a warning and files that read back" {
	local file
	: >empty.folded
	run -0 "$EBPROF" report empty.folded -o out.json.gz -o out.pb.gz -o out.folded
	assert_matches "$output" 'warning: the profile has no samples'
	for file in out.*; do
		folds_to "$file" </dev/null
	done
}

@test "a bad input is named with its line, and nothing is written" {
	printf 'a 1\nb \033[2J\n' >bad.folded
	refuses 1 '^ebprof: bad.folded:2: the line ends in .\\x1b\[2J., not in a count' report bad.folded -o out.svg
	refuses 1 'absent.json: cannot open it: no such file' report "$SAVED" absent.json -o out.svg
	refuses 1 'it is a program' report "$EBPROF"
	mkdir nothing
	refuses 1 'the folder nothing has no profiles' report nothing
	truncate -s 5G huge.folded
	refuses 1 'limit of 4 GiB' report huge.folded
	[[ ! -e out.svg ]]
}

@test "a wrong call exits 2 and names the fix" {
	refuses 2 'did you mean --focus' report --fcous x "$SAVED"
	refuses 2 'did you mean --focus' report -focus x "$SAVED"
	refuses 2 'did you mean: ebprof report' reprot
	refuses 2 'ebprof -- sleep' sleep 1
	refuses 2 '--focus needs a value' report "$SAVED" --focus --invert
	refuses 2 '--invert takes no value' report "$SAVED" --invert=yes
	refuses 2 'not a regular expression' report "$SAVED" --hide '('
	refuses 2 "unknown key 'user'.*process" report "$SAVED" --group-by pid,user
	refuses 2 'must end after it starts' report "$SAVED" --time 2,1
	refuses 2 "unknown format 'png'.*svg" report "$SAVED" -f png
	refuses 2 'cannot tell the format of out.png' report "$SAVED" -o out.png
	refuses 2 'no profile is named' report </dev/null
}

@test "--help-all and --version go to standard output" {
	run -0 --separate-stderr "$EBPROF" report --help-all
	assert_matches "$output" '--group-by KEYS.*pprof'
	run -0 --separate-stderr "$EBPROF" --version
	assert_matches "$output" '^ebprof [0-9]+\.[0-9]+\.[0-9]+$'
}

@test "the report of a saved recording equals its folded file" {
	require_root
	compile_workload split
	"$EBPROF" -o run.json.gz -o run.pb.gz -o run.folded -- "$BIN/split" 200
	assert_count_at_least "$(folded_total run.folded)" 10
	folds_to run.json.gz <run.folded
	folds_to run.pb.gz <run.folded
}

@test "a .md file is Markdown, unless -f names another format" {
	echo 'main;work 5' >small.folded
	"$EBPROF" report small.folded -o page.md
	assert_matches "$(<page.md)" '\| .*work'
	"$EBPROF" report small.folded -f folded -o page.md
	cmp small.folded page.md
}
