"""What one sample costs the task that it interrupts.

An interrupt's length drifts by more than the profilers differ. So all stay attached, and their perf events are
switched on in turn, for a short slice each.
"""

import contextlib
import ctypes
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from children import CPUS, Child, Command, Failed, off_last_cpu, on_last_cpu, program, require
from profilers import FLOOR, OURS, Target, attached, ebprof, samplers
from results import Figures, Result, against

HERTZ = 4999
SLICE_SECONDS = 0.05
SLICES_PER_ROUND = 10
SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE = 0x2400
PERF_EVENT_IOC_DISABLE = 0x2401
BPF_PROG_TYPE_PERF_EVENT = "7"
BYSTANDER = "ebprof, on another task"
KERNEL_WALK = "`bpf_get_stack`"
LIBC = ctypes.CDLL(None)


def start_spinner(name: str) -> Child:
    return Child(on_last_cpu([program(name), str(HERTZ)]), answers=True)


def switch_events(profiler: Child, request: int) -> None:
    handle = os.pidfd_open(profiler.pid)
    for descriptor in profiler.descriptors("perf_event"):
        event = LIBC.syscall(SYS_PIDFD_GETFD, handle, descriptor, 0)
        if event >= 0:
            fcntl.ioctl(event, request, 0)
            os.close(event)
    os.close(handle)


@contextlib.contextmanager
def taking_turns(commands: dict[str, Command], spinner: Child) -> Iterator[dict[str, Child]]:
    with contextlib.ExitStack() as stack:
        profilers = {name: stack.enter_context(attached(off_last_cpu(command))) for name, command in commands.items()}
        time.sleep(0.5)
        spinner.run_slice(0.3)  # for ebprof to load its tables
        yield profilers


def sampled_slice(profilers: dict[str, Child], name: str, spinner: Child) -> list[float]:
    """The spinner's figures under that profiler alone, which is checked by the number of gaps."""
    for _ in range(20):
        for profiler in profilers.values():
            switch_events(profiler, PERF_EVENT_IOC_DISABLE)
        switch_events(profilers[name], PERF_EVENT_IOC_ENABLE)
        _, gaps, cpu_seconds = figures = spinner.run_slice(SLICE_SECONDS)
        if 0.25 < gaps / (cpu_seconds * HERTZ) < 1.1:
            return figures
    rate = gaps / cpu_seconds
    raise Failed(f"under {name}, the loop saw {rate:.0f} interrupts a second, not {HERTZ}: is the machine idle?")


def interrupt(rounds: int) -> Iterator[Result]:
    require("perf", "bpftrace")
    with start_spinner("gaps") as spinner, Child(["sleep", "inf"]) as sleeper:
        commands = samplers(Target(spinner.pid), HERTZ)
        commands[BYSTANDER] = ebprof(Target(sleeper.pid), HERTZ, "-o", "sleeper.json.gz")
        gaps: Figures = {name: [] for name in commands}
        with taking_turns(commands, spinner) as profilers:
            for _ in range(rounds * SLICES_PER_ROUND):
                for name in profilers:
                    gaps[name].append(sampled_slice(profilers, name, spinner)[0])
    aside = {BYSTANDER: gaps.pop(BYSTANDER), FLOOR: gaps[FLOOR]}
    yield against("Sampling interrupt, 32 frames", " µs", gaps, OURS, FLOOR, 1.10)
    yield against("Sampling interrupt, not the target", " µs", aside, BYSTANDER, FLOOR, 1.02)


def program_totals(profiler: Child) -> tuple[int, int]:
    """The nanoseconds and the runs of its sampling program so far."""
    for descriptor in profiler.descriptors("bpf-prog"):
        lines = Path(f"/proc/{profiler.pid}/fdinfo/{descriptor}").read_text().splitlines()
        facts = dict(line.split(":\t", 1) for line in lines)
        if facts["prog_type"] == BPF_PROG_TYPE_PERF_EVENT:
            return int(facts["run_time_ns"]), int(facts["run_cnt"])
    raise Failed(f"{' '.join(profiler.command)} holds no sampling program")


def bpf_time(rounds: int) -> Iterator[Result]:
    with (
        start_spinner("gaps") as plain,
        start_spinner("gaps_with_frame_pointers") as framed,
    ):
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
                    cpu_seconds = sampled_slice(profilers, name, spinners[name])[2]
                    ns, runs = program_totals(profiler)
                    # Runs that only rejected another task must not lower the figure.
                    times[name].append((ns - ns_before) / min(runs - runs_before, cpu_seconds * HERTZ))
    yield against("BPF run time per sample, 32 frames", " ns", times, OURS, KERNEL_WALK, 2)
