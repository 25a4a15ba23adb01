#!/usr/bin/env python3
"""Measures the memory that `ebprof report` takes to read a profile of 5 million samples."""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SAMPLES = 5_000_000
THREADS = 50
STACKS = 50_000
STACKS_PER_THREAD = 5_000
FUNCTIONS = 5_000
SAMPLE_BYTES = 32  # struct profile_sample
EBPROF = os.environ.get("EBPROF", str(Path(__file__).resolve().parents[2] / "build/ebprof"))


def make_thread(chance: random.Random, tid: int) -> str:
    rows = SAMPLES // THREADS
    samples = {
        "length": rows,
        "stack": chance.choices(chance.sample(range(STACKS), STACKS_PER_THREAD), k=rows),
        "timeDeltas": [delta / 1e6 for delta in chance.choices(range(990_000, 1_010_000), k=rows)],
        "threadCPUDelta": [1000] * rows,
    }
    return json.dumps({"name": "worker", "pid": "1", "tid": tid, "samples": samples}, separators=(",", ":"))


def write_profile(path: Path) -> None:
    """A thread at a time: a child's peak memory counts from its parent's."""
    chance = random.Random(1)
    shared = {
        "stringArray": [f"function_{i}" for i in range(FUNCTIONS)],
        "funcTable": {"name": list(range(FUNCTIONS))},
        "frameTable": {"func": list(range(FUNCTIONS))},
        "stackTable": {
            "frame": chance.choices(range(FUNCTIONS), k=STACKS),
            "prefixOffset": [chance.randint(min(row, 1), row) for row in range(STACKS)],
        },
    }
    with path.open("w", encoding="utf-8") as out:
        out.write(f'{{"meta":{{"preprocessedProfileVersion":66,"interval":1}},"shared":{json.dumps(shared)},"threads":[')
        for tid in range(1, THREADS + 1):
            out.write(make_thread(chance, tid) + ("," if tid < THREADS else "]}"))


def measure(profile: Path, output_format: str) -> str:
    command = [EBPROF, "report", str(profile), "-f", output_format]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB and {usage.ru_utime + usage.ru_stime:.1f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "large.json"
        write_profile(profile)
        print(
            f"{SAMPLES:,} samples ({profile.stat().st_size / 1e6:.0f} MB of JSON, "
            f"a timeline of {SAMPLES * SAMPLE_BYTES / 1e6:.0f} MB): "
            f"to folded {measure(profile, 'folded')}; to firefox {measure(profile, 'firefox')}"
        )


if __name__ == "__main__":
    main()
