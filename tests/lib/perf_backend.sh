#!/bin/bash
# Stands for ebprof where EBPROF_TEST_PERF is set: see helpers.bash.
set -eu

case $EBPROF_TEST_PERF in
old-syscalls) exec "$ROOT/tools/old-syscalls" --no-bpf "$EBPROF_BINARY" "$@" ;;
nobody)
	# The checkout may lie in a private folder, and bats makes one for its files.
	[[ -e $BATS_RUN_TMPDIR/ebprof ]] || cp "$EBPROF_BINARY" "$BATS_RUN_TMPDIR/ebprof"
	chmod a+x "$BATS_RUN_TMPDIR"
	[[ $PWD != "$BATS_RUN_TMPDIR"/* ]] || chmod -R a+rwX "$PWD"
	exec setpriv --reuid 65534 --regid 65534 --clear-groups "$BATS_RUN_TMPDIR/ebprof" "$@"
	;;
esac
echo "EBPROF_TEST_PERF must be root, nobody or old-syscalls" >&2
exit 2
