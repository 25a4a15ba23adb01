#!/usr/bin/env bats
# Linux 5.10, which has no bpf_loop: long walks still end in the kernel.
# kernels: 5.10
# vm: --steady --with python3 --with /usr/lib/python3.*/os.py --with /usr/lib/python3.*/encodings

load ../lib/helpers
load ../lib/recording
load ../lib/probes

setup_file() {
	require_guest
	compile_workload deep
	compile_workload split
	compile_workload probe_sites
}

# Rewrites out.folded, with each run of FRAME as "COUNT FRAME".
count_repeats() {
	FRAME=$1 awk -F ';' '{
		for (i = 1; i <= NF; i++) {
			if ($i == ENVIRON["FRAME"] && ++run && $(i + 1) == $i) continue
			printf "%s%s%s", run ? run " " : "", $i, i < NF ? ";" : "\n"
			run = 0
		}
	}' out.folded >counted.folded
	mv counted.folded out.folded
}

@test "1,500 native frames are walked in the kernel" {
	record -U -F 199 -- "$BIN/deep" 1500 4500
	count_repeats descend
	assert_share out.folded "^deep;$ENTRY;1500 descend;burn" 100 100 ';burn'
	assert_at_least "$(folded_total out.folded ';burn')" 750 "the samples at the bottom"
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 90 "the share that was walked in the kernel"
}

@test "500 Python frames are read in the kernel" {
	cat >script.py <<-'END'
		import time

		def spin():
		    end = time.thread_time() + 1
		    while time.thread_time() < end:
		        sum(range(1000))

		def descend(frames):
		    return descend(frames - 1) if frames > 1 else spin()

		descend(500)
	END
	record -U -F 199 -- python3 -S script.py
	count_repeats 'descend_[j]'
	assert_share out.folded '^python3;_start;.*;<module>_\[j\];500 descend_\[j\];spin_\[j\]' 100 100 ';spin_'
	assert_at_least "$(folded_total out.folded ';spin_')" 150 "the samples at the bottom"
}

@test "-p follows children, and leaves their neighbours out" {
	start_background "$BIN/deep" 5 100000
	# shellcheck disable=SC2016 # for the inner shell
	start_background sh -c 'while :; do "$0" 100; done' "$BIN/split"
	record -p "$PID" -F 199 -d 1.5
	assert_stack out.folded "^split;$ENTRY;work;sixty;burn"
	refute_stack out.folded '^deep;'
}

@test "a kprobe counts exactly, and its stack has the function's caller" {
	check_kprobe
}
