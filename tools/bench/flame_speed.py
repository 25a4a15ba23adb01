#!/usr/bin/env python3
"""Times folded stacks to SVG, by ebprof and by flamegraph.pl, on 100,000 distinct stacks."""

import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

STACKS = 100_000
FUNCTIONS = 5_000
ROUNDS = 3
TARGET = 10
EBPROF = os.environ.get("EBPROF", str(Path(__file__).resolve().parents[2] / "build/ebprof"))
FLAMEGRAPH = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def make_stacks() -> str:
    """Each stack branches off an earlier one, as in a real call tree."""
    chance = random.Random(1)
    names = [f"module{i % 40}::function_number_{i}" for i in range(FUNCTIONS)]
    stacks = [["app"] + names[:20]]
    counts: dict[str, int] = {}
    while len(counts) < STACKS:
        trunk = chance.choice(stacks)
        stack = trunk[: max(len(trunk) - chance.randint(0, 5), 2)] + chance.sample(names, chance.randint(1, 5))
        stacks.append(stack)
        counts[";".join(stack)] = int(chance.paretovariate(1.5))
    return "".join(f"{stack} {count}\n" for stack, count in sorted(counts.items()))


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    if not os.path.exists(FLAMEGRAPH):
        sys.exit("flamegraph.pl is missing: install libdevel-nytprof-perl")
    with tempfile.NamedTemporaryFile("w", suffix=".folded") as folded:
        megabytes = folded.write(make_stacks()) / 1e6
        folded.flush()
        ours = min(cpu_seconds([EBPROF, "report", "-f", "svg", folded.name]) for _ in range(ROUNDS))
        theirs = min(cpu_seconds(["perl", FLAMEGRAPH, folded.name]) for _ in range(ROUNDS))
    print(f"folded to SVG, {STACKS:,} stacks ({megabytes:.0f} MB), least CPU time of {ROUNDS} runs:")
    print(f"ebprof {ours:.2f} s, flamegraph.pl {theirs:.2f} s: {theirs / ours:.1f} times as fast (target: {TARGET})")
    return 0 if theirs >= TARGET * ours else 1


if __name__ == "__main__":
    sys.exit(main())
