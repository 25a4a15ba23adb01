"""Python arithmetic and zlib in turn, ten calls deep. For each slice it prints the turns a second."""

import random
import sys
import time
import zlib

TEXT = bytes(random.Random(1).choices(b"abcdefgh ", k=12_000))


def arithmetic() -> int:
    total = 0
    for number in range(15_000):
        total += number * number % 7
    return total


def turn(depth: int) -> int:
    return turn(depth - 1) if depth else arithmetic() + len(zlib.compress(TEXT))


def main() -> None:
    for line in sys.stdin:
        start = time.monotonic()
        turns = 0
        while time.monotonic() - start < float(line):
            turn(10)
            turns += 1
        print(turns / (time.monotonic() - start), flush=True)


if __name__ == "__main__":
    main()
