"""How much a profiler slows a workload: its speed while profiled, compared with just before and just after."""

import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator

from children import EBPROF, SYSTEM_PYTHON, WORKLOADS, Child, Command, off_last_cpu, on_last_cpu, program, require
from profilers import OURS, Target, attached, bpftrace, ebprof, samplers
from results import Figures, Result, interval, verdict
from services import redis

SLICE_SECONDS = 0.3
WARMING_SECONDS = 0.3
WIDEST_INTERVAL = 10  # points; a wider one could hide a real slowdown
INTERPRETED = [SYSTEM_PYTHON, str(WORKLOADS / "interpreted.py")]

Speedometer = Callable[[float], float]  # runs the workload for so many seconds, and returns its work a second
Profilers = dict[str, tuple[Command, str]]  # with the kind of descriptor that shows that it has started


def slowdowns(speed: Speedometer, profilers: Profilers, rounds: int) -> Figures:
    """In percent of the time that a piece of work takes."""
    found: Figures = {name: [] for name in profilers}
    speed(WARMING_SECONDS)
    before = speed(SLICE_SECONDS)
    for _ in range(rounds):
        for name, (command, sign) in profilers.items():
            with attached(off_last_cpu(command), sign):
                speed(WARMING_SECONDS)
                during = speed(SLICE_SECONDS)
            after = speed(SLICE_SECONDS)
            found[name].append(100 * ((before + after) / 2 / during - 1))
            before = after
    return found


def percentages(values: list[float]) -> str:
    return f"{statistics.median(values):+.1f}% ({min(values):+.1f} to {max(values):+.1f})"


def mean_with_interval(values: list[float]) -> str:
    low, high = interval(values)
    return f"{statistics.mean(values):+.1f}% (95% interval {low:+.1f} to {high:+.1f})"


def redis_throughput(rounds: int) -> Iterator[Result]:
    require("perf", "bpftrace")
    with redis() as service:
        profilers = {name: (command, "perf_event") for name, command in samplers(service, 99).items()}
        found = slowdowns(service.throughput, profilers, rounds)
    ours = found.pop(OURS)
    low, high = interval(ours)
    yield Result(
        "Slowdown of Redis at 99 Hz",
        mean_with_interval(ours),
        target="none significant",
        verdict="inconclusive" if low <= 0 and high - low > WIDEST_INTERVAL else verdict(low <= 0),
        others=[f"{name}: {mean_with_interval(values)}" for name, values in found.items()],
    )


def beside_peer(measure: str, found: Figures, peer: str, limit: float | None) -> Result:
    """With no limit, ebprof must do better than the peer."""
    ours, theirs = statistics.median(found[OURS]), statistics.median(found[peer])
    return Result(
        measure,
        percentages(found[OURS]),
        f"{peer}: {percentages(found[peer])}",
        target="below the reference" if limit is None else f"at most {limit:g}%",
        verdict=verdict(ours < theirs if limit is None else ours <= limit),
    )


def off_cpu_peer(pid: int) -> tuple[str, Command, str]:
    command = ["offcputime", "-p", str(pid)]
    if shutil.which(command[0]) and not subprocess.run([*command, "1"], capture_output=True, check=False).returncode:
        return "offcputime", command, "bpf_link"
    require("bpftrace")
    return "bpftrace", bpftrace("software:context-switches:1", Target(pid)), "perf_event"


def ping_pong(rounds: int) -> Iterator[Result]:
    with Child(on_last_cpu([program("ping_pong")]), answers=True) as players, Child(["sleep", "inf"]) as sleeper:
        for role, pid, limit in ("the target", players.pid, 10), ("a bystander", sleeper.pid, 3):
            peer, command, sign = off_cpu_peer(pid)
            profilers = {
                OURS: ([EBPROF, "--off-cpu", "-p", str(pid), "-o", "waits.json.gz"], "perf_event"),
                peer: (command, sign),
            }
            found = slowdowns(lambda seconds: players.run_slice(seconds)[0], profilers, rounds)
            yield beside_peer(f"Slowdown of a pipe ping-pong as {role}", found, peer, limit)


def python(rounds: int) -> Iterator[Result]:
    require("py-spy")
    peer = "`py-spy --native`"
    with Child(on_last_cpu(INTERPRETED), answers=True) as script:
        spy = ["py-spy", "record", "--native", "-r", "999", "-p", str(script.pid), "-f", "raw", "-o", "spy.folded"]
        profilers = {OURS: (ebprof(Target(script.pid), 999, "-o", "ours.json.gz"), "perf_event"), peer: (spy, "")}
        found = slowdowns(lambda seconds: script.run_slice(seconds)[0], profilers, rounds)
    yield beside_peer("Slowdown of Python at 999 Hz", found, peer, None)
