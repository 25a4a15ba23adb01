#!/usr/bin/env bats
# Python frames among native ones, on the system's Python. python_versions.bats has the other versions.

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/python

setup_file() {
	require_root
	compile_workload --as python-states.so python-states -shared -fPIC -nostdlib -fno-builtin -fno-stack-protector
}

@test "its layout, shares, kinds, lines, calls of every sort, replaced code and sleeping threads" {
	use_system_python
	check_layout "${PYTHON[@]}"
	check_stacks
}

@test "a second interpreter, and a thread state that another thread made" {
	use_system_python
	check_thread_states
}

@test "a thread keeps its own frames when it shares a slot with the borrower of a state that it made" {
	use_system_python
	attach_case lent_to_twin 2000 -U -F 999
	assert_callers compress ";(lent_to_twin.<locals>.)?lender$J;"
	assert_callers arithmetic ";borrow_state;$NATIVE<module>$J;"
	assert_count_at_least "$(folded_total out.folded ";compress$J")" \
		"$(($(folded_total out.folded ";arithmetic$J") / 2))" "the samples in compress"
}

@test "greenlets share one root, wherever they were started" {
	use_system_python
	"${PYTHON[@]}" -c 'import greenlet' || skip "python3-greenlet is not installed"
	check_greenlets
}

@test "in a container, threads have Python's names, and a wait for the GIL names its holder" {
	use_system_python
	use_container / "$MINOR"
	check_gil
}

@test "threads that wait for locks of their own get no verdict about the GIL" {
	use_system_python
	check_no_gil_verdict
}

@test "the perf backend marks where Python's frames are, and names none" {
	use_system_python
	attach_case split 200 -U -F 999 --backend perf
	assert_share out.folded ";Py_BytesMain;.*;\\[python\\]$J" 90 100
	refute_stack out.folded "[^]]$J"
	assert_matches "$(<record.log)" "cannot read an interpreter's frames"
}

@test "the frames are those of Python's own backtrace, 1,000 deep and through a native callback" {
	use_system_python
	check_backtrace
}

@test "forked workers get Python frames, though their parent never ran" {
	use_system_python
	run_case workers 0.4
	assert_count_at_least "$(folded_total out.folded ";workers$J;compress$J")" 900 "the samples in the workers"
}

@test "a stack that lacks some of its Python frames is not called complete" {
	use_system_python
	run_case too_deep 0.3 -F 299
	assert_share out.folded '^[^;]*;\[incomplete\];.*\[python\]' 100 100 ";arithmetic$J"
	assert_count_at_least "$(account .incomplete.interpreter_frames)" 50 "the stacks that lack Python frames"
}

@test "a program that embeds libpython has Python frames, also under -a in a pid namespace" {
	require_mount_namespace
	require_command /usr/bin/python3-config
	local flags
	read -ra flags < <(/usr/bin/python3-config --includes --ldflags --embed | xargs)
	printf '#include <Python.h>\nint main(int argc, char **argv) { return Py_BytesMain(argc, argv); }\n' >embedder.c
	cc embedder.c -o embedder "${flags[@]}"
	unshare -pf --mount-proc "$EBPROF" -a -F 999 -o out.folded -- ./embedder -S "$SCRIPT" callback 0.3
	assert_callers compress "^embedder;.*;main;Py_BytesMain;.*;callback$J;${NATIVE}sort_key$J;"
}

@test "an unknown version is named, and its stacks are not called complete" {
	use_system_python
	local addr offset
	cp -L /usr/bin/python3 python-next
	addr=$(nm -D python-next | awk '$3 == "Py_Version" { print "0x" $1 }')
	offset=$(objdump -F -s --start-address="$addr" --stop-address=$((addr + 4)) python-next | grep -oE 'file offset: 0x[0-9a-f]+')
	printf '\x63' | dd of=python-next bs=1 seek=$((${offset##* } + 2)) conv=notrunc status=none
	use_python env PYTHONHOME=/usr ./python-next
	check_unknown 3.99
}

# bats test_tags=test-all
@test "function shares agree with py-spy's" {
	local spy name
	spy=$(conda_package py-spy)/bin/py-spy
	# py-spy samples by the clock on the wall, so both watch the same run that way.
	record -U --wall -- "$spy" record --nonblocking --idle --function --format raw --rate 997 -o spy.folded -- \
		"${PYTHON[@]}" -S "$SCRIPT" halves 3 || [[ -s spy.folded ]]
	for name in arithmetic compress; do
		assert_count "$(folded_share out.folded ";$name$J" ';halves')" \
			"$(folded_share spy.folded ";$name " ';halves') - 3" "$(folded_share spy.folded ";$name " ';halves') + 3" "the share of $name"
	done
}
