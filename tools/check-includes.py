#!/usr/bin/env python3
"""Checks the C files given against the rules of docs/internals/folders.md."""

import graphlib
import re
import sys
from pathlib import Path, PurePosixPath
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
TABLE = "docs/internals/folders.md"
ROW = re.compile(r"\|\s*`(?:user/)?([\w/*]+)/`\s*\|[^|]*\|([^|]*)\|")
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(bpf/[^>]+)>)')
LIBBPF_USERS = {"bpf", "capture/bpf"}
MAX_FILES = 32

Table = dict[str, list[str]]


def read_table() -> Table:
    """Maps each row's pattern to the patterns of the folders that it may include."""
    table: Table = {}
    for line in (ROOT / TABLE).read_text(encoding="utf-8").splitlines():
        if row := ROW.match(line):
            table[row[1]] = re.findall(r"`([\w/*]+)`", row[2]) + ([] if row[1] in ("bpf", "include") else ["base"])
    return table


def folder_of(path: str) -> str:
    return str(PurePosixPath(path.removeprefix("user/")).parent)


def matches(folder: str, pattern: str) -> bool:
    return PurePosixPath("/", folder).match("/" + pattern)


def includes_of(name: str) -> Iterator[tuple[int, str | None]]:
    """The line and the path of each include of the project's; None in place of one of libbpf's."""
    for number, line in enumerate((ROOT / name).read_text(encoding="utf-8").splitlines(), 1):
        if include := INCLUDE.match(line):
            yield number, include[1]


def forbidden_includes(name: str, table: Table) -> Iterator[str]:
    folder = folder_of(name)
    allowed = next((table[pattern] for pattern in table if matches(folder, pattern)), None)
    if allowed is None:
        yield f"{name}: its folder has no row in {TABLE}"
        return
    for number, path in includes_of(name):
        if not path:
            if folder not in LIBBPF_USERS:
                yield f"{name}:{number}: only {' and '.join(sorted(LIBBPF_USERS))} use libbpf"
        elif not any(matches(folder_of(path), pattern) for pattern in [folder, *allowed]):
            yield f"{name}:{number}: {TABLE} does not let {folder} include {path}"


def circles(names: list[str]) -> Iterator[str]:
    """A header and the C file of the same name count as one."""
    graph: dict[str, set[str]] = {}
    for name in names:
        unit = name.removeprefix("user/")[:-2]
        graph.setdefault(unit, set()).update({path[:-2] for _, path in includes_of(name) if path} - {unit})
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield f"these include each other in a circle: {' -> '.join(circle)}"
            graph[circle[0]].remove(circle[1])


def crowded_folders(names: list[str]) -> Iterator[str]:
    for folder in sorted({Path(name).parent for name in names if name.startswith("user/")}):
        count = sum(path.is_file() for path in (ROOT / folder).iterdir())
        if count > MAX_FILES:
            yield f"{folder} holds {count} files, more than {MAX_FILES}: give one of its jobs a folder"


def main() -> int:
    names = sys.argv[1:]
    table = read_table()
    found = [text for name in names for text in forbidden_includes(name, table)]
    found += [*circles(names), *crowded_folders(names)]
    for text in found:
        print(text, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
