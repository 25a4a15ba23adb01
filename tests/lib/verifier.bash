# shellcheck shell=bash

# assert_everything_loads TEXT: doctor's output says so, with at most a quarter of the verifier's instructions.
assert_everything_loads() {
	assert_matches "$1" 'ok +BPF +every program and runtime loads .([0-9]+) of 1000000 '
	show "${BASH_REMATCH[1]} instructions"
	assert_between "${BASH_REMATCH[1]}" 1000 250000 "the instructions that the verifier followed"
}
