#!/bin/bash
# For each version, the memory of a Ruby with two frames. And a library with what ebprof looks for in Ruby's.
set -euo pipefail

python3 - "$1" <<-'PYTHON'
	import struct, sys

	CLASS, STRING, ARRAY, METHOD, ISEQ = 0x02, 0x05, 0x07, 0x601A, 0x701A
	for version, frame_words in enumerate([7, 8, 8, 7, 7, 7]):
	    words = [0] * 11

	    def new(*fields):
	        words.extend(fields)
	        return 8 * (len(words) - len(fields))

	    def string(text):
	        return new(STRING | 0x2000, 0, len(text), new(*struct.unpack("<2Q", text.ljust(16, b"\0"))), 0)

	    def array(*items):
	        return new(ARRAY, 0, len(items), 0, new(*items))

	    name = string(b"UnboundMethod")
	    symbols = array(array(0, 0, string(b"__classpath__"), 0, string(b"__attached__"), 0, *[string(b"+"), 0] * 41))
	    table = new(0, 0, 0, 0, 0, 1, new(1, 1 << 4, name))
	    owner = new(CLASS, 0, 0, new(0, table), new(name), *[name] * 15)
	    singleton = new(CLASS | 0x3000, 0, 0, new(0, new(0, 0, 0, 0, 0, 1, new(1, 2 << 4, owner))), *[owner] * 16)
	    lines = [new(7, 8, 9), 0, 2, new(*[1] * 17)]
	    body = new(600 << 32, 0, *[0] * 6, array(string(b"a.rb")), 0, string(b"block in f"), *[0] * (4 if version < 2 else 3), *lines)
	    iseq = new(ISEQ, 0, body, 0, 0)
	    method = new(METHOD, singleton, new(0, iseq, 0, 0, ord("+")), 0, 0)
	    frames = []
	    for flags in 0x55550003, 0x11110023:
	        frames += [800, 0, iseq, 0, new(method, 0, flags) + 16, 0, 0, 0][:frame_words]
	    stack = new(*frames)
	    thread = new(0, 0, 0, 0, 8 * (len(words) + 10), *[0] * 5)
	    context = new(stack, len(frames), stack, 0, 0, 0, thread, thread)
	    words[:11] = [version, 8, stack, stack, context, new(CLASS, singleton, 0, 0, 0), 0, 0, 50, 0, symbols]
	    with open(f"{sys.argv[1]}/memory-{version}", "wb") as seed:
	        seed.write(struct.pack(f"<{len(words) + 32}Q", *words, *[0] * 32))
PYTHON
"${CC:-cc}" -O2 -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -x c - -o "$1/libruby" <<-'C'
	#define HIDDEN __attribute__((visibility("hidden")))
	const char ruby_version[] = "3.3.8";
	const int ruby_patchlevel = 1;
	long rb_cUnboundMethod;
	long symbols[3] = { 240 };
	HIDDEN __thread long **context;
	HIDDEN struct { char before[16]; unsigned int others : 5, during_gc : 1; } **vm;
	HIDDEN __attribute__((noinline)) long vm_exec(long a) { return a * symbols[0]; }
	long rb_iseq_eval(long a) { return vm_exec(a + 1); }
	long rb_thread_current(void) { return context[6][2]; }
	int ruby_thread_has_gvl_p(void) { return !context[6][30]; }
	int rb_during_gc(void) { return vm[150]->during_gc; }
C
