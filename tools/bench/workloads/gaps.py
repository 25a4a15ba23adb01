"""gaps.c in Python, with one stack of 32 functions."""

import sys
import types
from collections.abc import Callable
from time import perf_counter_ns

DEPTH = 32
SHORTEST_GAP_NS = 1000

Level = Callable[[int], list[int]]


def watch(length_ns: int) -> list[int]:
    gaps = []
    start = before = perf_counter_ns()
    end = start + length_ns
    while before < end:
        now = perf_counter_ns()
        if now - before > SHORTEST_GAP_NS:
            gaps += [before - start, now - before]
        before = now
    return gaps


def caller_of(callee: Level, name: str) -> Level:
    def level(length_ns: int) -> list[int]:
        return callee(length_ns)

    code = level.__code__.replace(co_name=name, co_qualname=name)
    return types.FunctionType(code, globals(), closure=level.__closure__)


def main() -> None:
    outermost: Level = watch
    for number in range(1, DEPTH):
        outermost = caller_of(outermost, f"level_{number}")
    for line in sys.stdin:
        print(*outermost(int(float(line) * 1e9)), flush=True)


if __name__ == "__main__":
    main()
