"""What a whole job costs, from typing the command to having named stacks."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from children import MEGABYTE, ROOT, SYSTEM_PYTHON, Child, Cost, Failed, cost_of, on_last_cpu, program, require
from downloads import jdk_with_debug_files, uncompressed
from profilers import (DWARF, OURS, PERF, PERF_STACKS, Target, attached, bpftrace, ebprof, perf_record, read_stats,
                       whole_share)
from results import Figures, Result, against, spread, within
from services import clang_loop, hotspot_compiler, redis

HERTZ = 999
STEADY_SECONDS = 5


@dataclass
class Run:
    cost: Cost
    saved_bytes: int = 0
    stats: dict[str, float] = field(default_factory=dict)


Profilers = dict[str, Callable[[], Run]]
Runs = dict[str, list[Run]]


def run_ebprof(target: Target, seconds: int, stem: str, *options: str) -> Run:
    saved, stats_path = f"{stem}.json.gz", f"{stem}.stats"
    cost = cost_of(ebprof(target, HERTZ, "-d", str(seconds), "-o", saved, "--stats", stats_path, *options))
    stats = read_stats(stats_path)
    if not stats["samples"]:
        raise Failed("ebprof took no samples")
    return Run(cost, os.path.getsize(saved), stats)


def run_perf(name: str, target: Target, seconds: int) -> Run:
    cost = cost_of([*perf_record(name, target, HERTZ, "perf.data"), "--", "sleep", str(seconds)])
    cost = cost.then(cost_of([*PERF, "script", "--no-inline", "-i", "perf.data"]))
    saved_bytes = os.path.getsize("perf.data")
    os.remove("perf.data")
    return Run(cost, saved_bytes)


def run_bpftrace(target: Target, seconds: int) -> Run:
    return Run(cost_of(bpftrace(f"profile:hz:{HERTZ}", target, f"interval:s:{seconds} {{ exit(); }}")))


def at_once(profilers: Profilers, rounds: int) -> Runs:
    """The profilers record the same seconds."""
    runs: Runs = defaultdict(list)
    with ThreadPoolExecutor() as pool:
        for _ in range(rounds):
            for name, future in {name: pool.submit(run) for name, run in profilers.items()}.items():
                runs[name].append(future.result())
    return runs


def figures(runs: Runs, read: Callable[[Run], float]) -> Figures:
    return {name: [read(run) for run in each] for name, each in runs.items()}


def cpu_seconds(run: Run) -> float:
    return run.cost.cpu_seconds


def peak_megabytes(run: Run) -> float:
    return run.cost.peak_megabytes


def whole_stacks(runs: list[Run]) -> str:
    return f"ebprof's whole stacks: {spread([whole_share(run.stats) for run in runs], '%')}"


def saved_file(job: str, runs: Runs) -> Result:
    sizes = figures({name: runs[name] for name in (OURS, DWARF)}, lambda run: run.saved_bytes / 1024)
    return against(f"Saved file, {job}", " KB", sizes, OURS, DWARF, 1 / 100)


def beside(measure: str, unit: str, values: Figures, limit: float, *notes: str) -> Result:
    """Judges ebprof's own figure, and lists the others."""
    result = within(measure, unit, values[OURS], limit)
    result.others = [*(f"{name}: {spread(each, unit)}" for name, each in values.items() if name != OURS), *notes]
    return result


def redis_job(rounds: int) -> Iterator[Result]:
    """One profiler at a time, since wall time counts. The others are slow to finish, and run once."""
    require("perf", "bpftrace", "time")
    seconds = 3
    job = f"Redis, {seconds} s"
    with redis() as target:
        runs = {OURS: [run_ebprof(target, seconds, "ours") for _ in range(rounds)]}
        runs |= {name: [run_perf(name, target, seconds)] * rounds for name in PERF_STACKS}
        runs["bpftrace"] = [run_bpftrace(target, seconds)] * rounds
    yield beside(f"CPU, {job}", " s", figures(runs, cpu_seconds), 0.12, whole_stacks(runs[OURS]))
    yield beside(f"Peak RSS, {job}", " MB", figures(runs, peak_megabytes), 18)
    yield within(f"BPF memory, {job}", " MB", [run.stats["bpf_bytes"] / MEGABYTE for run in runs[OURS]], 32)
    yield saved_file(job, runs)
    beyond = figures(runs, lambda run: run.cost.wall_seconds - seconds)
    yield against(f"Wall time beyond `-d`, {job}", " s", beyond, OURS, DWARF, 1 / 4)


def clang_job(rounds: int) -> Iterator[Result]:
    require("perf", "time")
    seconds = 30
    job = f"clang loop, {seconds} s"
    with clang_loop() as target:
        profilers: Profilers = {
            OURS: partial(run_ebprof, target, seconds, "ours"),
            DWARF: partial(run_perf, DWARF, target, seconds),
        }
        runs = at_once(profilers, rounds)
    cpu = against(f"CPU, {job}", " s", figures(runs, cpu_seconds), OURS, DWARF, 0.15)
    cpu.others.append(whole_stacks(runs[OURS]))
    yield cpu
    yield against(f"Peak RSS, {job}", " MB", figures(runs, peak_megabytes), OURS, DWARF, 1)
    yield saved_file(job, runs)


def large_job(rounds: int) -> Iterator[Result]:
    require("time")
    seconds = 5
    jdk, compressed = jdk_with_debug_files()
    plain = uncompressed(compressed)
    runs: Runs = defaultdict(list)
    for _ in range(rounds):
        for name, debug_file in (OURS, plain), ("ebprof, with the DWARF compressed", compressed):
            with hotspot_compiler(jdk) as target:
                runs[name].append(run_ebprof(target, seconds, "ours", "--debug-dir", str(debug_file.parents[2])))
    job = f"C++ with {plain.stat().st_size / MEGABYTE:.0f} MB of DWARF, {seconds} s"
    yield beside(f"CPU, {job}", " s", figures(runs, cpu_seconds), 1, whole_stacks(runs[OURS]))
    yield beside(f"Peak RSS, {job}", " MB", figures(runs, peak_megabytes), 165)


def pushed(rounds: int) -> Iterator[Result]:
    require("time")
    seconds, stacks, port = 5, 4000, Path("port")
    with (
        Child([SYSTEM_PYTHON, str(ROOT / "tests/lib/mock_pyroscope.py"), "."]) as server,
        Child(on_last_cpu([program("branches"), str(stacks), "1000000", "50"])) as busy,
    ):
        server.wait_until(lambda: port.exists() and port.read_text())
        record = partial(run_ebprof, Target(busy.pid), seconds)
        profilers: Profilers = {
            OURS: partial(record, "pushed", "--push", f"http://127.0.0.1:{port.read_text()}"),
            "only saved": partial(record, "saved"),
        }
        runs = at_once(profilers, rounds)
    if not all(run.stats["windows_pushed"] for run in runs[OURS]):
        raise Failed("a profile did not reach the server")
    yield against(f"CPU, {stacks:,} deep stacks, saved and pushed", " s", figures(runs, cpu_seconds), OURS, "only saved", 1.3)


def steady(rounds: int) -> Iterator[Result]:
    with (
        redis() as target,
        attached(ebprof(target, 99, "-o", "whole.json.gz")) as single,
        attached(ebprof(target, 99, "--every", "1", "--keep", "2", "-o", "window-%n.pb.gz")) as windowed,
    ):
        profilers = {"one profile": single, "1 s windows": windowed}
        shares: Figures = {name: [] for name in profilers}
        time.sleep(3)
        for _ in range(rounds):
            before = {name: profiler.cpu_seconds() for name, profiler in profilers.items()}
            time.sleep(STEADY_SECONDS)
            for name, profiler in profilers.items():
                shares[name].append(100 * (profiler.cpu_seconds() - before[name]) / STEADY_SECONDS)
    for name, values in shares.items():
        yield within(f"Share of a core at 99 Hz, {name}", "%", values, 0.2)
