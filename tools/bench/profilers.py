"""The command lines of ebprof and the other profilers. They write into the current folder."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from children import EBPROF, Child, Command

OURS = "ebprof"
FLOOR = "perf, no stacks"
FRAMED = "perf -g"
DWARF = "perf dwarf"
PERF_STACKS: dict[str, Command] = {FLOOR: [], FRAMED: ["-g"], DWARF: ["--call-graph", "dwarf"]}
PERF = ["perf", "--buildid-dir", "perf-cache"]


@dataclass
class Target:
    pid: int
    cgroup: Path | None = None  # holds its children too, which bpftrace cannot follow


def ebprof(target: Target, hertz: int, *options: str) -> Command:
    return [EBPROF, "-p", str(target.pid), "-F", str(hertz), *options]


def perf_record(name: str, target: Target, hertz: int, output: str) -> Command:
    return [*PERF, "record", "-e", "cpu-clock", "-F", str(hertz), "-p", str(target.pid), *PERF_STACKS[name], "-o", output]


def bpftrace(probe: str, target: Target, more: str = "") -> Command:
    test = f"cgroup == {target.cgroup.stat().st_ino}" if target.cgroup else f"pid == {target.pid}"
    return ["bpftrace", "-e", f"{probe} /{test}/ {{ @[comm, kstack, ustack] = count(); }} {more}"]


def samplers(target: Target, hertz: int) -> dict[str, Command]:
    """Every profiler, sampling until it is killed. ebprof comes last."""
    return {
        **{name: perf_record(name, target, hertz, f"{i}.data") for i, name in enumerate(PERF_STACKS)},
        "bpftrace": bpftrace(f"profile:hz:{hertz}", target),
        OURS: ebprof(target, hertz, "-o", "ours.json.gz", "--stats", "ours.stats"),
    }


@contextlib.contextmanager
def attached(command: Command, sign: str = "perf_event") -> Iterator[Child]:
    """Starts a profiler, and waits until it has a descriptor of the kind `sign`."""
    with Child(command) as child:
        child.wait_until(lambda: child.descriptors(sign))
        yield child
        if child.process.returncode is None:
            child.check()


def read_stats(path: str) -> dict[str, float]:
    """The plain numbers of an ebprof --stats file."""
    stats = json.loads(Path(path).read_text())
    return {key: value for key, value in stats.items() if isinstance(value, int | float)}


def whole_share(stats: dict[str, float]) -> float:
    """The percentage of all samples, lost ones too, that reach their root."""
    return 100 * stats["complete"] / (stats["samples"] + stats["lost"])


def program_facts(profiler: Child) -> Iterator[dict[str, str]]:
    """What the kernel says of each of its BPF programs."""
    for descriptor in profiler.descriptors("bpf-prog"):
        lines = Path(f"/proc/{profiler.pid}/fdinfo/{descriptor}").read_text().splitlines()
        yield dict(line.split(":\t", 1) for line in lines)
