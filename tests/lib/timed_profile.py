"""timed_profile.py cpu|wall|COUNT [HOST]: writes a saved profile of 10 s, whose samples have times and lines."""

import json
import random
import sys

shape = sys.argv[1]
names, frames, stacks = {"src/shop.c": 0}, {}, {}


def push(stack, frame):
    """A frame is "function" or "function:line"."""
    name, _, line = frame.partition(":")
    key = (names.setdefault(name, len(names)), int(line) if line else None)
    return stacks.setdefault((stack, frames.setdefault(key, len(frames))), len(stacks))


def stack_of(text):
    stack = None
    for frame in text.split(";"):
        stack = push(stack, frame)
    return stack


def every_10_ms(text, start, end):
    return [(stack_of(text), time + 5, 10, 0) for time in range(start, end, 10)]


# Each thread is a program of its own. A row is a stack, its time and its length in ms, and its state.
if shape == "cpu":
    threads = [every_10_ms("main:3;parse:10", 0, 6000) + every_10_ms("main:4;copy:20;memcpy", 6000, 10000),
               every_10_ms("serve:30;copy:21;memcpy", 0, 4000)]
elif shape == "wall":
    wait = stack_of("main:3;lock:7;[sleeping];[woken by other];unlock:9;other_main:1")
    threads = [every_10_ms("main:4;work:5", 0, 2000) + [(wait, 2000, 8000, 1)]]
else:
    chance = random.Random(1)
    tree = [stack_of("main:1;run:2")]
    for _ in range(int(shape) // 5):
        tree.append(push(chance.choice(tree[len(tree) // 2:]), f"function{chance.randrange(5000)}:{chance.randint(1, 9)}"))
    threads = [[(chance.choice(tree), time / 10, 1, 0) for time in range(100000)] for _ in range(int(shape) // 100000)]


def samples_of(rows):
    own = {"length": len(rows), "state": [row[3] for row in rows]}
    if shape == "wall":
        own["weight"] = [1000 * row[2] for row in rows]
    times = [row[1] for row in rows]
    return {"stack": [row[0] for row in rows], "timeDeltas": [b - a for a, b in zip([0] + times, times)], "ebprof": own}


host = sys.argv[2] if len(sys.argv) > 2 else "web-1"
facts = {"event": "wall" if shape == "wall" else "cpu-clock", "periodNs": 10**7, "durationNs": 10**10,
         "startUnixNs": 1772373790 * 10**9}
json.dump({
    "meta": {"preprocessedProfileVersion": 66, "ebprof": {
        "version": 1, "unit": "microseconds" if shape == "wall" else "samples", "profile": facts, "containers": [{}],
        "processes": [{"pid": i + 1, "name": f"program{i}", "host": host} for i in range(len(threads))]}},
    "shared": {"stringArray": list(names), "sources": {"filename": [0]},
               "funcTable": {"name": list(range(len(names))), "source": [0] * len(names)},
               "frameTable": {"func": [frame[0] for frame in frames], "line": [frame[1] for frame in frames]},
               "stackTable": {"prefix": [stack[0] for stack in stacks], "frame": [stack[1] for stack in stacks]}},
    "threads": [{"ebprof": {"process": i, "tid": i + 1}, "samples": samples_of(rows)} for i, rows in enumerate(threads)],
}, sys.stdout)
