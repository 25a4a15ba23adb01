"""What a whole job costs, from typing the command to having named stacks."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from children import Cost, Failed, cost_of, require
from profilers import DWARF, OURS, PERF, PERF_STACKS, Target, attached, bpftrace, ebprof, perf_record, read_stats
from results import Figures, Result, against, spread, within
from services import clang_loop, redis

HERTZ = 999
MEGABYTE = 1 << 20
WITH_INLINING = "ebprof with inlining"
JOBS = {"Redis": redis, "clang loop": clang_loop}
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


def with_whole_stacks(target: Target, seconds: int) -> Profilers:
    return {
        OURS: partial(run_ebprof, target, seconds, "plain", "--no-inline"),
        WITH_INLINING: partial(run_ebprof, target, seconds, "inlined"),
        DWARF: partial(run_perf, DWARF, target, seconds),
    }


def figures(runs: Runs, read: Callable[[Run], float]) -> Figures:
    return {name: [read(run) for run in each] for name, each in runs.items()}


def judge(job: str, runs: Runs, cpu_limit: float) -> Iterator[Result]:
    cpu = against(f"CPU, {job}", " s", figures(runs, lambda run: run.cost.cpu_seconds), OURS, DWARF, cpu_limit)
    whole = [100 * run.stats["complete"] / (run.stats["samples"] + run.stats["lost"]) for run in runs[OURS]]
    cpu.others.append(f"ebprof's whole stacks: {spread(whole, '%')}")
    yield cpu
    yield against(f"Peak RSS, {job}", " MB", figures(runs, lambda run: run.cost.peak_megabytes), OURS, DWARF, 1)
    sizes = figures({name: runs[name] for name in (OURS, WITH_INLINING, DWARF)}, lambda run: run.saved_bytes / 1024)
    yield against(f"Saved file, {job}", " KB", sizes, OURS, DWARF, 1 / 100)


def short_jobs(rounds: int) -> Iterator[Result]:
    """One profiler at a time, since wall time counts."""
    require("perf", "bpftrace", "time")
    seconds = 3
    for job, start in JOBS.items():
        runs: Runs = defaultdict(list)
        with start() as target:
            profilers = with_whole_stacks(target, seconds)
            profilers |= {name: partial(run_perf, name, target, seconds) for name in PERF_STACKS}
            profilers["bpftrace"] = partial(run_bpftrace, target, seconds)
            for _ in range(rounds):
                for name, run in profilers.items():
                    runs[name].append(run())
        yield from judge(f"{job}, {seconds} s", runs, 1 / 2)
        beyond = figures(runs, lambda run: run.cost.wall_seconds - seconds)
        yield against(f"Wall time beyond `-d`, {job}", " s", beyond, OURS, DWARF, 1 / 4)
        if start is redis:
            yield within("BPF memory, Redis", " MB", [run.stats["bpf_bytes"] / MEGABYTE for run in runs[OURS]], 32)


def long_jobs(rounds: int) -> Iterator[Result]:
    """The profilers record the same 30 seconds."""
    require("perf", "time")
    seconds = 30
    for job, start in JOBS.items():
        runs: Runs = defaultdict(list)
        with start() as target, ThreadPoolExecutor() as pool:
            for _ in range(rounds):
                started = {name: pool.submit(run) for name, run in with_whole_stacks(target, seconds).items()}
                for name, future in started.items():
                    runs[name].append(future.result())
        yield from judge(f"{job}, {seconds} s", runs, 1 / 4)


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
        yield within(f"Share of a core at 99 Hz, {name}", "%", values, 0.3)
