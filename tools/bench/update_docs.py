#!/usr/bin/env python3
"""Puts the figures of a full benchmark run into the table in docs/performance.md.

usage: sudo make bench | tee bench.txt && tools/bench/update_docs.py <bench.txt
"""

import re
import sys

from children import ROOT
from results import table

PAGE = ROOT / "docs/performance.md"
# The `tenfold` rows mean something only as a check.
LEFT_OUT = re.compile(r"^(CPU|Peak RSS), [\d,]+ (s to|processes|threads|distinct stacks)")
RANGE_OR_RATIO = re.compile(r" \([\d.,]+ to [\d.,]+\)|, [\d.,]+x")


def rows_under(heading: str, output: str) -> list[list[str]]:
    found = re.search(rf"^\| Measure \| {heading} \|.*\n.*\n((?:\|.*\n)+)", output, re.M)
    if not found:
        sys.exit(f"the input has no table with the column '{heading}': give it the output of tools/bench/run")
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in found[1].splitlines()]


def compact_table(output: str) -> str:
    others = dict(rows_under("In the same run", output))
    lines = []
    for measure, ours, reference, _, _, verdict in rows_under("ebprof", output):
        if not ours:
            sys.exit(f"there is no figure for {measure}: {verdict}")
        if not LEFT_OUT.search(measure):
            compared = "; ".join(filter(None, [reference, others.get(measure)]))
            lines.append([RANGE_OR_RATIO.sub("", cell) for cell in (measure, ours, compared)])
    return table(["Measure", "ebprof", "In the same run"], lines)


def main() -> None:
    figures = compact_table(sys.stdin.read())
    PAGE.write_text(re.sub(r"^\| Measure \|.*\n(?:\|.*\n)*", lambda _: figures, PAGE.read_text(), count=1, flags=re.M))
    print(f"Updated {PAGE}. Check the machine that it describes, and the figures that README.md repeats.")


if __name__ == "__main__":
    main()
