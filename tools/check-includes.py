#!/usr/bin/env python3
"""Checks that each C file given includes only user/base and what its folder's row in docs/architecture.md names."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
TABLE = "docs/architecture.md"
ROW = re.compile(r"\|\s*`(?:user/)?(\w+)/`\s*\|[^|]*\|([^|]*)\|")
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(bpf/[^>]+)>)')
LIBBPF_USERS = {"bpf", "include", "capture"}


def read_table() -> dict[str, set[str]]:
    """Maps each folder to those that it may include. "those above" stands for all the earlier rows."""
    allowed: dict[str, set[str]] = {}
    for line in (ROOT / TABLE).read_text(encoding="utf-8").splitlines():
        if row := ROW.match(line):
            folder, cell = row.groups()
            named = set(re.findall(r"`(?:user/)?(\w+)/?`", cell))
            allowed[folder] = named | {folder} | (set(allowed) if "above" in cell else set())
            if folder not in ("bpf", "include"):
                allowed[folder].add("base")
    return allowed


def folder_of(path: str) -> str:
    return path.removeprefix("user/").split("/")[0]


def violations(name: str, allowed: dict[str, set[str]]) -> Iterator[str]:
    folder = folder_of(name)
    if folder not in allowed:
        yield f"{name}: its folder has no row in {TABLE}"
        return
    for number, line in enumerate((ROOT / name).read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        if not include:
            continue
        ours, libbpf = include.groups()
        if libbpf and folder not in LIBBPF_USERS:
            yield f"{name}:{number}: only capture uses libbpf"
        elif ours and "/" in ours and folder_of(ours) not in allowed[folder]:
            yield f"{name}:{number}: {TABLE} does not let {folder} include {ours}"


def main() -> int:
    allowed = read_table()
    found = [text for name in sys.argv[1:] for text in violations(name, allowed)]
    for text in found:
        print(text, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
