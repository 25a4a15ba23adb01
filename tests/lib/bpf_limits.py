#!/usr/bin/env python3
"""bpf_limits.py OBJECT: prints the deepest chain of calls in a BPF object, and the most stack that a chain takes.
Then it prints a line for each function with a loop that older kernels refuse."""

import functools
import re
import subprocess
import sys

# The verifier rounds each frame up to this.
FRAME_ALIGNMENT = 32

listing = subprocess.run(["llvm-objdump", "-dr", "--no-show-raw-insn", sys.argv[1]], check=True, text=True,
                         stdout=subprocess.PIPE).stdout
functions = dict(re.findall(r"^[0-9a-f]+ <(\w+)>:\n(.*?)(?=^$|\Z)", listing, re.M | re.S))
# A call of a static function names the section, and gives the number of the instruction before its target.
text = listing.partition("section .text:")[2].partition("Disassembly of")[0]
name_at = {int(address, 16) // 8: name for address, name in re.findall(r"^([0-9a-f]+) <(\w+)>:", text, re.M)}
callees = {name: {name_at[int(target, 0) + 1] if symbol == ".text" else symbol
                  for target, symbol in re.findall(r"call (\S+).*\n.*R_BPF_64_32\s+(\S+)", code)}
           for name, code in functions.items()}


def frame_bytes(name):
    code = functions[name]
    offsets = re.findall(r"r10 - (\w+)", code) + re.findall(r"= r10\n.*\+= -(\w+)", code)
    return -(-max([int(offset, 0) for offset in offsets] + [1]) // FRAME_ALIGNMENT) * FRAME_ALIGNMENT


@functools.cache
def deepest(name):
    return [name] + max((deepest(callee) for callee in callees[name]), key=len, default=[])


@functools.cache
def stack_bytes(name):
    return frame_bytes(name) + max((stack_bytes(callee) for callee in callees[name]), default=0)


def falls_into_loop(code):
    """Before Linux 6.7, a depth-first search may meet its own path again only through a jump. Otherwise the verifier
    says "back-edge". That happens when the compiler puts the end of a loop right before its head."""
    instructions = [(int(number), text) for number, text in re.findall(r"^ +(\d+):\t(.*)", code, re.M)]
    texts = dict(instructions)
    following = dict(zip(texts, list(texts)[1:]))
    is_on_path = {}

    def search(at):
        is_on_path[at] = True
        jump = re.search(r"goto ([-+]\w+)", texts[at])
        targets = [] if re.match("exit|goto", texts[at]) else [following[at]]
        for target in targets + ([at + 1 + int(jump[1], 0)] if jump else []):
            if search(target) if target not in is_on_path else is_on_path[target] and not jump:
                return True
        is_on_path[at] = False
        return False

    return search(instructions[0][0])


sys.setrecursionlimit(100000)
chain = max(map(deepest, functions), key=len)
print(len(chain), max(map(stack_bytes, functions)), ">".join(chain))
for function, body in functions.items():
    if falls_into_loop(body):
        print(function)
