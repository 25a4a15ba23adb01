#!/bin/bash
# A small library with a USDT probe, and an allocator that has a jump table and a jump through the PLT.
set -euo pipefail
cd "$1"

for compiler in gcc clang; do
	"$compiler" -O2 -fno-builtin -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 \
		-o "$compiler" -xc - <<-'C'
			#define _SDT_HAS_SEMAPHORES 1
			#include <sys/sdt.h>
			__attribute__((section(".probes"))) unsigned short shop_order_semaphore;
			char *grow(unsigned long);
			void free(void *block) { STAP_PROBE(shop, order); }
			void *malloc(unsigned long size)
			{
				switch (size) {
				case 1: return grow(8) + 1;
				case 2: return grow(9) + 5;
				case 3: return 0;
				case 4: return grow(size);
				case 5: return grow(3) - 2;
				}
				__builtin_trap();
			}
			void *calloc(unsigned long count, unsigned long size) { return malloc(count * size); }
		C
done
