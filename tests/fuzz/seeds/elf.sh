#!/bin/bash
# Small libraries with a PLT, an inlined call and a mangled name, in each form of DWARF and of symbol table.
set -euo pipefail
cd "$1"

library() {
	"${@:2}" -O2 -g -shared -fPIC -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16 \
		-o "$1" -xc - <<-'C'
			int puts(const char *);
			static inline int twice(const char *text) { return puts(text) + puts(text); }
			int greet(int) __asm__("_ZN5shape5greetIiEEiT_");
			int greet(int count) { return count > 1 ? twice("a") * count : twice("b"); }
		C
}

library gcc gcc
library version4 gcc -gdwarf-4
library clang clang
library zlib gcc -gz
objcopy --only-keep-debug --strip-debug gcc symbols
xz symbols
objcopy --strip-all --add-section .gnu_debugdata=symbols.xz gcc mini
rm symbols.xz
llvm-objcopy --strip-sections gcc bare
