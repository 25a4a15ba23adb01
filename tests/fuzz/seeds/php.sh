#!/bin/bash
# Small libraries that pass for PHP, with and without thread safety, and one change to each part of the fuzzer's image.
set -euo pipefail

for build in NTS TS; do
	"${CC:-cc}" -O2 -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -x c - -o "$1/$build" <<-C
		const char marks[] = "API20240924,$build X-Powered-By: PHP/8.4.1";
		long executor_globals, executor_globals_offset;
		static __thread __attribute__((tls_model("initial-exec"))) char *volatile block;
		int zend_is_executing(void) { return block[executor_globals_offset]; }
		int zend_call_function(void) { return executor_globals; }
		int execute_ex(void) { return zend_call_function() + 1; }
	C
done
for part in {0..35}; do
	printf '%b' "\\x$(printf %x "$part")\\x00\\x00\\x08" >"$1/change-$part"
done
