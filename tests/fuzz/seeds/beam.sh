#!/bin/bash
# A small library that passes for Erlang's emulator, a closure's name, and one change to each part of the fuzzer's image.
set -euo pipefail

{
	echo 'char banner[] = "Erlang/OTP 27%s [erts-15.2] [jit]"; long zero;'
	grep -oP '_SYMBOL_\w+\] = "\K\w+|^\s+"\K_Z\w+' "$(dirname "$0")/../../../user/runtimes/beam/file.c" | sed 's/.*/long & = 1;/'
	cat <<-'C'
		void erl_drv_thread_create(void) {}
		void erts_check_io(void) {}
		void erts_thr_progress_finalize_wait(void) {}
		static void idle(void) { erts_check_io(); erts_thr_progress_finalize_wait(); }
		void erts_schedule(void) { idle(); }
	C
} | "${CC:-cc}" -shared -fPIC -nostdlib -s -Wl,-Bsymbolic,-z,noseparate-code,-z,norelro -x c - -o "$1/emulator"
printf %s '-map/2-fun-0-' >"$1/name"
for part in {0..47}; do
	printf '%b' "\\x$(printf %x "$part")\\x00\\x00\\x08" >"$1/change-$part"
done
