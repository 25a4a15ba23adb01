#!/bin/bash
# A jitdump with lines, the code that they describe, and a move.
set -euo pipefail

python3 - >"$1/dump" <<'PYTHON'
import struct, sys

def record(kind, body):
    return struct.pack("<IIQ", kind, 16 + len(body), 1) + body

lines = struct.pack("<QQQII", 0x1000, 1, 0x1040, 3, 0) + b"hot.js\0"
load = struct.pack("<5Q", 0, 0x1000, 0x1000, 0x100, 1) + b"JS:*fib /a/hot.js:1:13\0"
move = struct.pack("<6Q", 0, 0x2000, 0x1000, 0x2000, 0x100, 1)
sys.stdout.buffer.write(struct.pack("<III28x", 0x4A695444, 1, 40) + record(2, lines) + record(0, load) + record(1, move))
PYTHON
