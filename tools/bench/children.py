"""Starting, measuring and ending the benchmark's own processes."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
EBPROF = os.path.abspath(os.environ.get("EBPROF", BUILD / "ebprof"))
# The benchmark is of BPF, so a fall back to perf events must be an error.
os.environ.setdefault("EBPROF_BACKEND", "bpf")
CPUS = sorted(os.sched_getaffinity(0))
WORKLOADS = ROOT / "tools/bench/workloads"
SYSTEM_PYTHON = shutil.which("python3", path="/usr/bin") or sys.executable
TIMEOUT_SECONDS = 60
MEGABYTE = 1 << 20

Command = list[str]


class Skipped(Exception):
    """The row cannot run on this host."""


class Failed(Exception):
    """The row ran, and its figures would mean nothing."""


def program(name: str) -> str:
    return str(BUILD / "bench" / name)


def require(*names: str) -> None:
    missing = [name for name in names if not shutil.which(name)]
    if missing:
        raise Skipped(f"{' and '.join(missing)} not in PATH")


def on_last_cpu(command: Command) -> Command:
    return ["taskset", "-c", str(CPUS[-1]), *command]


def off_last_cpu(command: Command) -> Command:
    return ["taskset", "-c", ",".join(map(str, CPUS[:-1] or CPUS)), *command]


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failed(f"{' '.join(command)}: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout


class Child(contextlib.AbstractContextManager["Child"]):
    """A process in a group of its own, all of which ends with the `with` block."""

    def __init__(self, command: Command, answers: bool = False) -> None:
        self.command = command
        self.errors = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if answers else subprocess.DEVNULL,
            stderr=self.errors,
            text=True,
            process_group=0,
        )
        self.pid = self.process.pid

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.communicate()
        self.errors.close()

    def failure(self) -> Failed:
        self.errors.seek(0)
        return Failed(f"{' '.join(self.command)}: {self.errors.read().strip()[-300:]}")

    def check(self) -> None:
        if self.process.poll() is not None:
            raise self.failure()

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise self.failure()
            time.sleep(0.02)

    def run_slice(self, seconds: float) -> list[float]:
        """Runs the workload for this long, and returns its figures."""
        assert self.process.stdin and self.process.stdout
        print(seconds, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise self.failure()
        return [float(word) for word in line.split()]

    def finish(self) -> None:
        """Ends it as Ctrl-C would."""
        self.process.send_signal(signal.SIGINT)
        if self.process.wait(TIMEOUT_SECONDS):
            raise self.failure()

    def descriptors(self, kind: str) -> list[int]:
        found = []
        for entry in os.scandir(f"/proc/{self.pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                if kind in os.readlink(entry.path):
                    found.append(int(entry.name))
        return found

    def cpu_seconds(self) -> float:
        """Of all its threads, by the clock that clock_getcpuclockid would name."""
        return time.clock_gettime(~self.pid << 3 | 2)


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float

    def then(self, other: "Cost") -> "Cost":
        return Cost(
            self.cpu_seconds + other.cpu_seconds,
            self.wall_seconds + other.wall_seconds,
            max(self.peak_megabytes, other.peak_megabytes),
        )


def cost_of(command: Command) -> Cost:
    """Runs it under GNU time, because a child's peak RSS starts from its parent's."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.monotonic()
        with Child(["time", "-f", "%M", "-o", peak.name, *command]) as child:
            _, child.process.returncode, usage = os.wait4(child.pid, 0)
            wall_seconds = time.monotonic() - start
            if child.process.returncode:
                raise child.failure()
        return Cost(usage.ru_utime + usage.ru_stime, wall_seconds, int(peak.read()) / 1024)


@contextlib.contextmanager
def own_cgroup() -> Iterator[Path]:
    """A new cgroup v2 below the benchmark's."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    tops = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not tops:
        raise Skipped("cgroup v2 is not mounted")
    current = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
    folder = Path(tops[0] + current, f"ebprof-bench-{os.getpid()}")
    folder.mkdir()
    try:
        yield folder
    finally:
        while (folder / "cgroup.procs").read_text():
            time.sleep(0.02)
        folder.rmdir()
