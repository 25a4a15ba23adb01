#!/bin/bash
# Small libraries that pass for Perl, with and without threads, and one change to each part of the fuzzer's image.
set -euo pipefail

for variables in 'PL_thr_key, PL_curinterp' 'PL_op, PL_curcop, PL_curstackinfo'; do
	"${CC:-cc}" -O2 -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -x c - -o "$1/${variables%%,*}" <<-C
		const char PL_version = 36;
		long $variables;
		const char *const PL_op_name[] = { "null", "sort", "entertry" };
		int Perl_runops_standard(void) { return ${variables%%,*}; }
		static __attribute__((noinline)) int docatch(void) { volatile char buffer[400]; return buffer[0]; }
		static int entertry(void) { return docatch() + 1; }
		int (*PL_ppaddr[])(void) = { Perl_runops_standard, 0, entertry };
	C
done
for part in {0..28}; do
	printf '%b' "\\x$(printf %x "$part")\\x00\\x00\\x08" >"$1/change-$part"
done
