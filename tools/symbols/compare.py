#!/usr/bin/env python3
"""Compares ebprof's function, inline chain, files and lines with llvm-symbolizer's, on seeded addresses.

Prints how many addresses fall into each class that docs/accuracy.md explains. Fails if any is unexplained.
"""

import argparse
import collections
import os
import random
import re
import subprocess
import sys
from typing import NamedTuple

SUFFIX = re.compile(r"(?<=.)(\.(cold|part|isra|constprop|llvm|lto_priv|localalias|__uniq)\b|@).*")


class Frame(NamedTuple):
    name: str
    file: str
    line: int


class Function(NamedTuple):
    start: int
    size: int
    name: str


def run(command: list[str], lines: list[str]) -> str:
    text = "".join(line + "\n" for line in lines)
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def demangle(names: set[str]) -> dict[str, str]:
    ordered = sorted(names)
    plain = run(["c++filt", "--no-params", "--no-verbose", "--no-recurse-limit"], [SUFFIX.sub("", n) for n in ordered])
    return dict(zip(ordered, plain.splitlines()))


def read_functions(path: str) -> list[Function]:
    rows = [line.split(maxsplit=3) for line in run(["llvm-nm", "-S", "--defined-only", path], []).splitlines()]
    rows = [row for row in rows if len(row) == 4 and row[2] in "tTwWi" and int(row[1], 16) and "$" != row[3][0]]
    plain = demangle({row[3] for row in rows})
    return sorted(Function(int(row[0], 16), int(row[1], 16), plain[row[3]]) for row in rows)


def parse_frame(name: str, place: str) -> Frame:
    match = re.fullmatch(r"(.*?):(\d+)(:\d+)?", place)
    if not match or match[2] == "0":
        return Frame(name, "", 0)
    return Frame(name, os.path.normpath(match[1]), int(match[2]))


def read_chains(command: list[str], addresses: list[int]) -> list[list[Frame]]:
    """Each chain has its innermost call first."""
    blocks = run(command, [hex(address) for address in addresses]).rstrip("\n").split("\n\n")
    if len(blocks) != len(addresses):
        sys.exit(f"{command[0]} answered {len(blocks)} of {len(addresses)} addresses")
    return [list(map(parse_frame, lines[::2], lines[1::2])) for lines in (block.split("\n") for block in blocks)]


def explain(ours: Frame, theirs: Frame, aliases: set[str]) -> set[str]:
    reasons = set()
    if ours.name != theirs.name:
        if ours.name in aliases:
            reasons.add("alias")
        else:
            reasons.add("assembler name" if theirs.name.startswith("__GI_") else "unexplained")
    if ours.file != theirs.file:
        is_doubled = not os.path.isabs(theirs.file) and ours.file and theirs.file.endswith("/" + ours.file)
        reasons.add("relative folder" if is_doubled else "unexplained")
    if ours.line != theirs.line:
        reasons.add("unexplained")
    return reasons


def classify(ours: list[Frame], theirs: list[Frame], aliases: set[str]) -> set[str]:
    if len(ours) != len(theirs):
        return {"unexplained"}
    reasons = explain(ours[-1], theirs[-1], aliases)
    for our_frame, their_frame in zip(ours[:-1], theirs[:-1]):
        reasons |= explain(our_frame, their_frame, aliases if their_frame.name in aliases else set())
    return reasons or {"equal"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--reference", help="the same code with its DWARF in a form that llvm-symbolizer reads")
    parser.add_argument("--symbolize", default="build/symbolize", help="made by `make build/symbolize`")
    parser.add_argument("--count", type=int, default=10000)
    options = parser.parse_args()
    reference = options.reference or options.file

    functions = read_functions(reference)
    aliases = collections.defaultdict(set)
    for function in functions:
        aliases[function.start].add(function.name)
    seeded = random.Random(1)
    chosen = seeded.choices(functions, [function.size for function in functions], k=options.count)
    addresses = [function.start + seeded.randrange(function.size) for function in chosen]

    ours = read_chains([options.symbolize, options.file], addresses)
    theirs = read_chains(["llvm-symbolizer", "--no-demangle", "--obj", reference], addresses)
    plain = demangle({frame.name for chain in theirs for frame in chain})
    classes: collections.Counter[str] = collections.Counter()
    for function, address, our_chain, raw_chain in zip(chosen, addresses, ours, theirs):
        their_chain = [frame._replace(name=plain[frame.name]) for frame in raw_chain]
        kinds = classify(our_chain, their_chain, aliases[function.start])
        classes.update(kinds)
        if "unexplained" in kinds and classes["unexplained"] <= 5:
            print(f"{address:#x}\n  ebprof: {our_chain}\n  llvm:   {their_chain}", file=sys.stderr)
    print(", ".join(f"{count} {kind}" for kind, count in classes.most_common()), end="; ")
    print(f"{sum(len(chain) > 1 for chain in ours)} with inlined calls")
    return 1 if classes["unexplained"] else 0


if __name__ == "__main__":
    sys.exit(main())
