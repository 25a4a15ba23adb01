"""How ebprof's cost grows with the machine and with the job."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from children import EBPROF, MEGABYTE, Child, Command, Failed, output_of, program
from profilers import Target, ebprof, read_stats
from results import Figures, Result, against, number, spread, verdict, within
from services import redis
from slowdown import INTERPRETED

REPLAY_CPUS = 256
REPLAY_HERTZ = 999
REPLAY_SECONDS = 3
GROWTH = 10
FLAT = 1.05  # peak RSS varies by a few percent from run to run

Stats = dict[str, float]


def pipeline(rounds: int) -> Iterator[Result]:
    rates, losses = [], []
    with redis() as service, Child(INTERPRETED) as script:
        print("inf", file=script.process.stdin, flush=True)
        arguments = REPLAY_CPUS, REPLAY_HERTZ, REPLAY_SECONDS, service.pid, service.client_pid, script.pid
        for _ in range(rounds):
            _, played, lost, cpu_seconds = map(float, output_of([program("replay"), *map(str, arguments)]).split())
            if not played:
                raise Failed("no samples were recorded for the replay")
            rates.append((played - lost) / cpu_seconds)
            losses.append(lost)
    cores = [REPLAY_CPUS * REPLAY_HERTZ / rate for rate in rates]
    result = within(f"Pipeline, {REPLAY_CPUS} CPUs at {REPLAY_HERTZ} Hz", " cores", cores, 0.5)
    result.others.append(f"{spread([rate / 1e6 for rate in rates], ' million')} samples per CPU-second")
    if any(losses):
        result.verdict = f"{verdict(False)}: {sum(losses):,.0f} samples lost"
    yield result


def record_command(workload: Callable[[int], Command], size: int) -> Stats:
    output_of([EBPROF, "--as-root", "-F", "4999", "-o", "grown.json.gz", "--stats", "grown.stats", "--", *workload(size)])
    return read_stats("grown.stats")


def record_for(target: Target, extension: str, seconds: int) -> Stats:
    stats_path = f"{extension}.stats"
    output_of(ebprof(target, 4999, "-d", str(seconds), "-o", f"timed.{extension}", "--stats", stats_path))
    return read_stats(stats_path)


def growth(what: str, record: Callable[[int], Stats], size: int, rounds: int, memory_limit: float) -> list[Result]:
    small, large = f"{size:,} {what}", f"{size * GROWTH:,} {what}"
    cpu: Figures = defaultdict(list)
    memory: Figures = defaultdict(list)
    for _ in range(rounds):
        for name, count in (small, size), (large, size * GROWTH):
            stats = record(count)
            if stats["lost"] * 100 > stats["samples"]:
                raise Failed(f"{name}: {number(stats['lost'])} samples were lost")
            cpu[name].append(stats["cpu_seconds"])
            memory[name].append(stats["peak_rss_bytes"] / MEGABYTE)
    return [
        against(f"CPU, {large}", " s", cpu, large, small, GROWTH),
        against(f"Peak RSS, {large}", " MB", memory, large, small, memory_limit),
    ]


def tenfold(rounds: int) -> Iterator[Result]:
    with Child([program("branches"), "100", "1000000"]) as busy, ThreadPoolExecutor() as pool:
        durations = [
            pool.submit(growth, f"s to `.{extension}`", partial(record_for, Target(busy.pid), extension), 1, rounds, limit)
            for extension, limit in (("json.gz", GROWTH), ("folded", FLAT))
        ]
        for future in durations:
            yield from future.result()
    crowds: list[tuple[str, int, Callable[[int], Command]]] = [
        ("processes", 500, lambda count: [program("crowd"), "forks", str(count), "400"]),
        ("threads", 500, lambda count: [program("crowd"), "threads", str(count), "400"]),
        ("distinct stacks", 1000, lambda count: [program("branches"), str(count)]),
    ]
    for what, size, workload in crowds:
        yield from growth(what, partial(record_command, workload), size, rounds, GROWTH)
