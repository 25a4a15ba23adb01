"""The work that needs no recording: building an unwind table, drawing a flame graph, reading a large profile."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

import flame_speed
import read_memory
from children import EBPROF, MEGABYTE, Skipped, cost_of, output_of, program, require
from results import Figures, Result, against, spread


def unwind_table(rounds: int) -> Iterator[Result]:
    libraries = glob.glob("/usr/lib/*/libLLVM-14.so.1")
    if not libraries:
        raise Skipped("libLLVM-14 is not installed")
    times: Figures = {"ebprof": [], "libdw": []}
    for _ in range(rounds):
        medians = dict(re.findall(r"^(\w+) +([\d.]+)", output_of([program("unwind_table"), libraries[0]]), re.M))
        for name, values in times.items():
            values.append(float(medians[name]))
    yield against("Building the table of libLLVM-14", " ms", times, "ebprof", "libdw", 1 / 3)


def flame_graph(rounds: int) -> Iterator[Result]:
    require("perl", "time")
    if not os.path.exists(flame_speed.FLAMEGRAPH):
        raise Skipped("flamegraph.pl, of libdevel-nytprof-perl, is not installed")
    Path("stacks.folded").write_text(flame_speed.make_stacks())
    commands = {"ebprof": [EBPROF, "report", "-f", "svg"], "flamegraph.pl": ["perl", flame_speed.FLAMEGRAPH]}
    times: Figures = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            times[name].append(cost_of([*command, "stacks.folded"]).cpu_seconds)
    measure = f"CPU, {flame_speed.STACKS:,} folded stacks to SVG"
    yield against(measure, " s", times, "ebprof", "flamegraph.pl", 1 / flame_speed.TARGET)


def large_profile(rounds: int) -> Iterator[Result]:
    require("time")
    read_memory.write_profile(Path("large.json"))
    costs = [cost_of([EBPROF, "report", "-f", "firefox", "large.json"]) for _ in range(rounds)]
    folded = [cost_of([EBPROF, "report", "-f", "folded", "large.json"]) for _ in range(rounds)]
    sizes = {
        "ebprof": [cost.peak_megabytes for cost in costs],
        "its timeline": [read_memory.SAMPLES * read_memory.SAMPLE_BYTES / MEGABYTE] * rounds,
        "to folded stacks": [cost.peak_megabytes for cost in folded],
        "the JSON": [os.path.getsize("large.json") / MEGABYTE] * rounds,
    }
    result = against(f"Peak RSS, rewriting {read_memory.SAMPLES:,} samples", " MB", sizes, "ebprof", "its timeline", 1.5)
    result.others.append(f"CPU: {spread([cost.cpu_seconds for cost in costs], ' s')}")
    yield result
