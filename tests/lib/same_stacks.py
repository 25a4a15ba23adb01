"""same_stacks.py SCALE PUSHED FILE...: fails unless a server's folded stacks equal those in ebprof's own files.

The first frame of each stack, its labels or its thread, is ignored. A unit in the files is SCALE pushed units.
The files hold whole numbers, so with a SCALE above 1 each of their lines may be off by one unit.
"""

import collections
import re
import sys


def read(paths, scale):
    sums, slack = collections.Counter(), collections.Counter()
    for line in (line for path in paths for line in open(path)):
        stack, _, value = line.rpartition(" ")
        stack = re.sub(r"_\[[kij]\]", "", stack.partition(";")[2]) or "[no frames]"
        sums[stack] += int(value) * scale
        slack[stack] += scale - 1
    return sums, slack


pushed, _ = read(sys.argv[2:3], 1)
saved, slack = read(sys.argv[3:], int(sys.argv[1]))
wrong = [stack for stack in {*pushed, *saved} if abs(pushed[stack] - saved[stack]) > max(slack[stack], int(sys.argv[1]) - 1)]
for stack in wrong[:5]:
    print(f"pushed {pushed[stack]}, saved {saved[stack]}: ...{stack[-200:]}")
print(f"{len(saved)} stacks, {len(wrong)} differ; total pushed {pushed.total()}, saved {saved.total()}")
sys.exit(bool(wrong) or not saved)
