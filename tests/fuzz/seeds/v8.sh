#!/bin/bash
# A page with a function, its script, its code and its frame, once for each tier. tests/fuzz/v8_fuzz.c has the layout.
set -euo pipefail

python3 - "$1" <<-'PYTHON'
	import struct, sys

	BASE = 1 << 32

	def write(tier):
	    page = bytearray(32)

	    def put(*fields, align=8):
	        page.extend(bytes(-len(page) % align))
	        address = BASE + len(page) + 1
	        for field in fields:
	            page.extend(field if isinstance(field, bytes) else struct.pack("<Q", field))
	        return address

	    meta_map = put(BASE + len(page) + 1)

	    def new(kind, *fields, align=8):
	        return put(put(meta_map, kind << 32), *fields, align=align)

	    def string(text):
	        return new(8, len(text) << 32, text)

	    def array(content):
	        return new(136, len(content) << 32, content)

	    source = new(41, 11 << 32, string(b"a\r\nb\n"), new(43, 6 << 32, string(b"-c\nd\ne\n"), 1 << 32))
	    script = new(133, source, string(b"file:///a.js"), *[0] * 5, 7 << 32)
	    scope = new(132, 1 << 44, 0, 0, string(b"f"), 0, 3 << 32)
	    bytecode = new(135, 6 << 32, array(b"\x02\x04\x04\x18"), b"\x05\0\0\x05\0\0")
	    shared = new(130, bytecode, scope, 0, script, 0, 0)
	    translation = array(bytes([4, 0, 4, 4, 1, 2, 0, 0, 1, 2, 0, 0]))
	    inlined = new(136, 0, translation, new(136, 0, shared), 0, shared, array(struct.pack("<QQ", 8, 0)),
	                  32 << 32, 0, 1 << 32, 0, 0, 20 << 32)
	    positions = b"\x02\x04\x08\x88\x80\x80\x80\x10" if tier == "optimised" else b"\x14\x04\x04"
	    kind = {"maglev": 12, "optimised": 13}.get(tier, 11)
	    code = new(129, 0, bytecode if kind == 11 else inlined, array(positions), 0, 0, kind, 40)
	    safepoints = struct.pack("<IIQBBBB", 1, 0x91, 0, 25, 1, 37, 0)
	    instructions = b"\x55\x48\x89\xe5" + b"\x90" * 31 + b"\x48\x8b\xe5\x5d\xc3"
	    stream = new(128, code, 0, 0, instructions, safepoints, align=32)
	    if tier == "baseline":
	        struct.pack_into("<Q", page, shared - BASE - 1 + 8, code)
	    frame = put(25 << 32, bytecode, 0, put(0, 0, 0, shared), scope, 0, 0) - 1
	    struct.pack_into("<4Q", page, 0, stream - 1 + 32 + 24, frame, frame + 40, 6 if tier == "interpreted" else 1)
	    with open(f"{sys.argv[1]}/{tier}", "wb") as seed:
	        seed.write(page)

	for tier in "interpreted", "baseline", "maglev", "optimised":
	    write(tier)
PYTHON
