#!/bin/bash
# For each version, memory in which every word is a small number, and so a pointer. And an extension to search.
set -euo pipefail

python3 - "$1" <<-'PYTHON'
	import random, struct, sys

	random.seed(1)
	for number in range(56):
	    words = [number] + [random.choice([0, 2, 0x64, 0x1900, random.randrange(8, 2048, 8), random.randrange(8, 2048, 8)])
	                        for _ in range(255)]
	    with open(f"{sys.argv[1]}/memory-{number}", "wb") as seed:
	        seed.write(struct.pack("<256Q", *words))
PYTHON
"${CC:-cc}" -O2 -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -x c - -o "$1/extension" <<-'C'
	int PyObject_Call(void);
	int _PyRuntime;
	int PyCMethod_New(void) { return 0; }
	int PyEval_EvalFrameEx(void) { return PyObject_Call() + 1; }
C
