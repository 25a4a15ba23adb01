#!/bin/bash
# A small library that passes for Lua. For each version, the fuzzer's image as it is, and with a change to each part.
set -euo pipefail

"${CC:-cc}" -O1 -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -x c - -o "$1/library" <<-C
	#define INNER static __attribute__((noinline))
	const char lua_ident[] = "LuaVersion: Lua 5.4.6";
	INNER int protect(void) { volatile char buffer[400]; return buffer[0]; }
	INNER int loop(int x) { static void *next[] = { &&a, &&b }; a: __asm__(".fill 2600, 1, 0x90"); goto *next[x]; b: return x; }
	int lua_resume(void) { return protect() + 1; }
	int lua_callk(int x) { return loop(x) + 1; }
C
for padding in '' x xx xxx; do
	printf %s "$padding" >"$1/intact-$padding"
	for part in {0..39}; do
		printf '%b' "\\x$(printf %x "$part")\\x00\\x00\\x08$padding" >"$1/change-$part$padding"
	done
done
