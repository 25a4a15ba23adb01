"""large_profiles.py SHAPE SIZE: writes a profile that is large in one way to standard output."""

import gzip
import json
import sys


def saved(names, stacks, threads, waits=False):
    """Stacks are (parent, function); each thread is a list of stacks, and a program of its own."""
    ids = list(range(len(names)))
    facts = {"event": "wall" if waits else "cpu-clock", "periodNs": 10**7, "durationNs": 10**9}
    own = {"version": 1, "unit": "microseconds" if waits else "samples", "profile": facts, "containers": [{}],
           "processes": [{"pid": i + 1, "name": f"program{i}"} for i in range(len(threads))]}
    return json.dumps({
        "meta": {"preprocessedProfileVersion": 66, "ebprof": own},
        "shared": {"stringArray": names, "funcTable": {"name": ids}, "frameTable": {"func": ids},
                   "stackTable": {"prefix": [s[0] for s in stacks], "frame": [s[1] for s in stacks]}},
        "threads": [{"ebprof": {"process": i, "tid": i + 1},
                     "samples": {"stack": rows, "timeDeltas": [1] * len(rows),
                                 "ebprof": {"length": len(rows), "state": [int(waits)] * len(rows)}}}
                    for i, rows in enumerate(threads)],
    }).encode()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def pprof(*messages):
    """With one sample type, a function 1, and locations 1 and 2."""
    head = field(1, b"") + field(6, b"") + field(6, b"f") + field(5, field(1, 1) + field(2, 1))
    head += b"".join(field(4, field(1, i) + field(3, i) + field(4, field(1, 1))) for i in (1, 2))
    return gzip.compress(head + b"".join(messages))


shape, size = sys.argv[1], int(sys.argv[2])
names = [f"function{i}" for i in range(size)]
chain = [(i - 1 if i else None, i) for i in range(size)]
depths = list(range(size))
sys.stdout.buffer.write({
    "every-depth": lambda: saved(names, chain, [depths]),
    "programs": lambda: saved(names, chain, [[size - 1]] * size),
    "waits": lambda: saved(names + ["[sleeping]"], chain + [(i, size) for i in depths],
                           [[size + i for i in depths]], waits=True),
    "pprof-strings": lambda: pprof(field(6, b"") * size * 10**4),
    "pprof-lines": lambda: pprof(*(field(4, field(1, 3 + i) + field(3, 3 + i) + field(4, b"") * 10**4) for i in depths)),
    "pprof-stacks": lambda: pprof(*(field(2, field(1, b"\1" * 10**4 + bytes(1 + (i >> bit & 1) for bit in range(16)))
                                          + field(2, 1)) for i in depths)),
    "folded-stacks": lambda: gzip.compress(b"".join(b"%d;%s 1\n" % (i, b"f;" * 10**4) for i in depths)),
    "json-rows": lambda: gzip.compress(
        b'{"meta":{"preprocessedProfileVersion":66},"threads":[],"shared":{"stringArray":["f"],'
        b'"frameTable":{},"stackTable":{},"funcTable":{"name":[%s0]}}}' % (b"0," * size * 10**4)),
    "json-arrays": lambda: gzip.compress(b'{"a":[%s0]}' % (b"[]," * size * 10**3)),
}[shape]())
