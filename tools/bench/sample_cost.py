"""What one sample costs the task that it interrupts.

An interrupt's length drifts by more than the profilers differ. So all stay attached, and their perf events are
switched on in turn, for a short slice each.
"""

import bisect
import contextlib
import ctypes
import fcntl
import os
import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

from children import (CPUS, SYSTEM_PYTHON, WORKLOADS, Child, Command, Failed, off_last_cpu, on_last_cpu, output_of,
                      program, require)
from downloads import async_profiler
from profilers import DWARF, FLOOR, FRAMED, OURS, Target, attached, ebprof, program_facts, read_stats, samplers, whole_share
from results import Figures, Result, against, number

HERTZ = 4999
PERIOD_NS = 1e9 / HERTZ
JITTER_NS = 6000
LONGEST_GAP_NS = 150_000  # a longer one is another task's turn
SLICE_SECONDS = 0.05
SLICES_PER_ROUND = 10
SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE = 0x2400
PERF_EVENT_IOC_DISABLE = 0x2401
BPF_PROG_TYPE_PERF_EVENT = "7"
BYSTANDER = "ebprof, on another task"
KERNEL_WALK = "`bpf_get_stack`"
ASYNC_PROFILER = "async-profiler"
LIBC = ctypes.CDLL(None)


class Slice(NamedTuple):
    gaps_ns: list[float]  # the lengths of the sampler's gaps
    seconds: float  # for which the loop had its CPU


def start_spinner(*command: str) -> Child:
    return Child(on_last_cpu(list(command)), answers=True)


def run_slice(spinner: Child) -> Slice:
    """Only the sampler's gaps have another one a period before and after: ticks and the hypervisor's do not."""
    figures = spinner.run_slice(SLICE_SECONDS)
    starts, lengths = figures[::2], figures[1::2]

    def has_gap(earliest: float, latest: float) -> bool:
        return bisect.bisect_left(starts, earliest - JITTER_NS) < bisect.bisect_right(starts, latest + JITTER_NS)

    # async-profiler stops its timer for a part of each gap.
    periodic = [
        length
        for start, length in zip(starts, lengths)
        if length < LONGEST_GAP_NS
        and has_gap(start - PERIOD_NS - length, start - PERIOD_NS)
        and has_gap(start + PERIOD_NS, start + PERIOD_NS + length)
    ]
    away_ns = sum(min(length, SLICE_SECONDS * 1e9 - start) for start, length in zip(starts, lengths) if length >= LONGEST_GAP_NS)
    return Slice(periodic, max(SLICE_SECONDS - away_ns / 1e9, SLICE_SECONDS / 10))


def switch_events(profiler: Child, request: int) -> None:
    handle = os.pidfd_open(profiler.pid)
    for descriptor in profiler.descriptors("perf_event"):
        event = LIBC.syscall(SYS_PIDFD_GETFD, handle, descriptor, 0)
        if event >= 0:
            fcntl.ioctl(event, request, 0)
            os.close(event)
    os.close(handle)


def switch_to(profilers: dict[str, Child], name: str) -> None:
    for profiler in profilers.values():
        switch_events(profiler, PERF_EVENT_IOC_DISABLE)
    switch_events(profilers[name], PERF_EVENT_IOC_ENABLE)


@contextlib.contextmanager
def taking_turns(commands: dict[str, Command], spinner: Child) -> Iterator[dict[str, Child]]:
    spinner.run_slice(SLICE_SECONDS)  # it has started
    with contextlib.ExitStack() as stack:
        profilers = {name: stack.enter_context(attached(off_last_cpu(command))) for name, command in commands.items()}
        time.sleep(0.5)
        switch_to(profilers, OURS)
        spinner.run_slice(1)  # for ebprof to load its tables
        yield profilers


def sampled_slice(profilers: dict[str, Child], name: str, spinner: Child) -> Slice:
    """A slice under that profiler alone, which is checked by the number of gaps."""
    for _ in range(20):
        switch_to(profilers, name)
        taken = run_slice(spinner)
        rate = len(taken.gaps_ns) / taken.seconds
        if 0.25 < rate / HERTZ < 1.1:
            return taken
    raise Failed(f"under {name}, the loop saw {rate:.0f} interrupts a second, not {HERTZ}: is the machine idle?")


def some_samplers(spinner: Child, *names: str) -> dict[str, Command]:
    return {name: command for name, command in samplers(Target(spinner.pid), HERTZ).items() if name in (*names, OURS)}


def median_gaps(spinner: Child, commands: dict[str, Command], rounds: int, agent: str = "") -> tuple[Figures, str]:
    """In microseconds for each slice, and a note on ebprof's stacks. `agent` names a profiler inside the spinner."""
    require("perf")
    with taking_turns(commands, spinner) as profilers:
        if agent:
            profilers[agent] = spinner
        gaps: Figures = {name: [] for name in profilers}
        for _ in range(rounds * SLICES_PER_ROUND):
            for name in profilers:
                gaps[name].append(statistics.median(sampled_slice(profilers, name, spinner).gaps_ns) / 1000)
        profilers[OURS].finish()
    return gaps, f"ebprof's whole stacks: {number(whole_share(read_stats('ours.stats')))}%"


def judge(what: str, gaps: Figures, note: str, reference: str, limit: float) -> Result:
    result = against(f"Sampling interrupt, {what}", " µs", gaps, OURS, reference, limit)
    result.others.append(note)
    return result


def interrupt(rounds: int) -> Iterator[Result]:
    require("bpftrace")
    with start_spinner(program("gaps")) as spinner, Child(["sleep", "inf"]) as sleeper:
        commands = samplers(Target(spinner.pid), HERTZ)
        commands[BYSTANDER] = ebprof(Target(sleeper.pid), HERTZ, "-o", "sleeper.json.gz")
        gaps, note = median_gaps(spinner, commands, rounds)
    aside = {BYSTANDER: gaps.pop(BYSTANDER), FLOOR: gaps[FLOOR]}
    yield judge("32 frames", gaps, note, FRAMED, 1)
    yield against("Sampling interrupt, not the target", " µs", aside, BYSTANDER, FLOOR, 1.02)


def many_stacks(rounds: int) -> Iterator[Result]:
    with start_spinner(program("gaps"), "10000") as spinner:
        yield judge("10,000 different stacks", *median_gaps(spinner, some_samplers(spinner, FLOOR, DWARF), rounds), DWARF, 1)


def java(rounds: int) -> Iterator[Result]:
    require("java", "javac")
    output_of(["javac", "-d", ".", str(WORKLOADS / "Gaps.java")])
    agent = f"-agentpath:{async_profiler()}=start,quiet,event=cpu-clock,interval={PERIOD_NS:.0f},collapsed,file=peer.folded"
    with start_spinner("java", agent, "-XX:MaxInlineLevel=0", "Gaps") as spinner:
        gaps, note = median_gaps(spinner, some_samplers(spinner, FLOOR), rounds, ASYNC_PROFILER)
    peer = {OURS: gaps[OURS], ASYNC_PROFILER: gaps[ASYNC_PROFILER]}
    yield judge("Java", gaps, note, FLOOR, 1.6)
    yield against("Sampling interrupt, Java, beside async-profiler", " µs", peer, OURS, ASYNC_PROFILER, 1 / 2)


def node(rounds: int) -> Iterator[Result]:
    require("node")
    with start_spinner("node", "--no-turbo-inlining", str(WORKLOADS / "gaps.js")) as spinner:
        yield judge("Node", *median_gaps(spinner, some_samplers(spinner, FLOOR), rounds), FLOOR, 1.6)


def python(rounds: int) -> Iterator[Result]:
    with start_spinner(SYSTEM_PYTHON, str(WORKLOADS / "gaps.py")) as spinner:
        yield judge("Python", *median_gaps(spinner, some_samplers(spinner, FLOOR), rounds), FLOOR, 2.5)


def program_totals(profiler: Child) -> tuple[int, int]:
    """The nanoseconds and the runs of its sampling program so far."""
    for facts in program_facts(profiler):
        if facts["prog_type"] == BPF_PROG_TYPE_PERF_EVENT:
            return int(facts["run_time_ns"]), int(facts["run_cnt"])
    raise Failed(f"{' '.join(profiler.command)} holds no sampling program")


def bpf_time(rounds: int) -> Iterator[Result]:
    with start_spinner(program("gaps")) as plain, start_spinner(program("gaps_with_frame_pointers")) as framed:
        spinners = {KERNEL_WALK: framed, OURS: plain}
        commands = {
            KERNEL_WALK: [program("least_walk"), str(framed.pid), str(HERTZ)],
            OURS: ebprof(Target(plain.pid), HERTZ, "-C", str(CPUS[-1]), "-o", "ours.json.gz"),
        }
        times: Figures = {name: [] for name in commands}
        with taking_turns(commands, plain) as profilers:
            for _ in range(rounds * SLICES_PER_ROUND):
                for name, profiler in profilers.items():
                    ns_before, runs_before = program_totals(profiler)
                    seconds = sampled_slice(profilers, name, spinners[name]).seconds
                    ns, runs = program_totals(profiler)
                    # Runs that only rejected another task must not lower the figure.
                    times[name].append((ns - ns_before) / min(runs - runs_before, seconds * HERTZ))
    yield against("BPF run time per sample, 32 frames", " ns", times, OURS, KERNEL_WALK, 2)
