#!/bin/bash
# For each version: no damage, and memory in which every word is a small number, and so a pointer. And small files
# that pass for an extension and for interpreters.
set -euo pipefail

python3 - "$1" <<-'PYTHON'
	import random, struct, sys

	random.seed(1)
	for number in range(56):
	    words = [number] + [random.choice([0, 2, 0x64, 0x1900, random.randrange(8, 2048, 8), random.randrange(8, 2048, 8)])
	                        for _ in range(255)]
	    with open(f"{sys.argv[1]}/memory-{number}", "wb") as seed:
	        seed.write(struct.pack("<256Q", *words))
	    with open(f"{sys.argv[1]}/valid-{number % 14}", "wb") as seed:
	        seed.write(bytes([number % 14]))
PYTHON

# build NAME FLAG...
build() {
	"${CC:-cc}" -O2 -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code,-z,norelro "${@:2}" -x c - -o "$1" <<-'C'
		int PyObject_Call(void);
		__attribute__((cold)) int rarely(void);
		char _PyRuntime[1024] = "xdebugpy";
		#ifdef VERSION
		const unsigned long Py_Version = VERSION;
		#endif
		int PyCMethod_New(void) { return 0; }
		int PyEval_EvalFrameEx(void) { return PyObject_Call() ? rarely() + 2 : 1; }
	C
}

build "$1/old"
build "$1/no-plt" -fno-plt
build "$1/3.14" -DVERSION=0x030e00f0
build "$1/beta" -DVERSION=0x030f00b1
