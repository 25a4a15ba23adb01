"""What `ebprof -a` costs on a host that runs every runtime. The host is a pid namespace, whose pid 1 is this script."""

import contextlib
import ctypes
import json
import os
import platform
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from children import EBPROF, MEGABYTE, ROOT, SYSTEM_PYTHON, Child, Command, Failed, output_of, require
from downloads import earlier_ebprof
from profilers import OURS, attached, program_facts, read_stats
from results import Figures, Result, against, spread, verdict, within
from services import redis

EARLIER = "6a7724e"
WARMING_SECONDS = 10
MEASURED_SECONDS = 25
SYS_BPF = 280 if platform.machine() == "aarch64" else 321
BPF_ENABLE_STATS = 32

# Each spends its time in a recursive function that has the name of its language.
SOURCES = {
    "python": ("py", "def in_python(n): return n if n < 2 else in_python(n - 1) + in_python(n - 2)\nin_python(90)"),
    "ruby": ("rb", "def in_ruby(n) n < 2 ? n : in_ruby(n - 1) + in_ruby(n - 2) end\nloop { in_ruby(30) }"),
    "php": ("php", "<?php function in_php($n) { return $n < 2 ? $n : in_php($n - 1) + in_php($n - 2); } for (;;) in_php(30);"),
    "perl": ("pl", "sub in_perl { my $n = shift; $n < 2 ? $n : in_perl($n - 1) + in_perl($n - 2) } in_perl(30) while 1"),
    "lua": ("lua", "function in_lua(n) return n < 2 and n or in_lua(n - 1) + in_lua(n - 2) end while true do in_lua(30) end"),
    "node": ("js", "function in_node(n) { return n < 2 ? n : in_node(n - 1) + in_node(n - 2); } for (;;) in_node(30);"),
    "erlang": ("erl", """#!/usr/bin/env escript
        -mode(compile).
        in_erlang(N) when N < 2 -> N; in_erlang(N) -> in_erlang(N - 1) + in_erlang(N - 2).
        main(A) -> in_erlang(30), main(A)."""),
    "java": ("java", """class Busy { static int in_java(int n) { return n < 2 ? n : in_java(n - 1) + in_java(n - 2); }
        public static void main(String[] a) { while (in_java(30) > 0); } }"""),
    "dotnet": ("cs", """class Busy { static int in_dotnet(int n) => n < 2 ? n : in_dotnet(n - 1) + in_dotnet(n - 2);
        static void Main() { while (in_dotnet(30) > 0) {} } }"""),
    "go": ("go", """package main
        func in_go(n int) int { if n < 2 { return n }; return in_go(n-1) + in_go(n-2) }
        func main() { for in_go(30) > 0 {} }"""),
}
INTERPRETERS = {"python": SYSTEM_PYTHON, "ruby": "ruby", "php": "php", "perl": "perl", "lua": "lua5.4", "node": "node",
                "erlang": "escript"}
BUILD_DOTNET = """conda_package() { "$0/tools/fetch-conda" "$1"; }; WORKLOADS=.; . "$0/tests/lib/dotnet.bash"
    use_dotnet 8; compile_csharp . busy >&2; echo "$DOTNET" """


def build_programs() -> list[Command]:
    for extension, source in SOURCES.values():
        Path(f"busy.{extension}").write_text(f"{source}\n")
    output_of(["javac", "busy.java"])
    output_of(["go", "build", "busy.go"])
    dotnet = output_of(["bash", "-ec", BUILD_DOTNET, str(ROOT)]).strip()
    return [
        *([interpreter, f"busy.{SOURCES[name][0]}"] for name, interpreter in INTERPRETERS.items()),
        ["java", "Busy"],
        ["env", "DOTNET_EnableDiagnostics=0", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", dotnet, "busy.dll"],
        ["./busy"],
    ]


def time_bpf_programs() -> None:
    """Until this process ends."""
    attributes = ctypes.c_uint32(0)
    if ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(attributes), ctypes.sizeof(attributes)) < 0:
        raise Failed("cannot time BPF programs")


def seconds_spent(profiler: Child) -> tuple[float, float]:
    """In its threads, and in its BPF programs."""
    return profiler.cpu_seconds(), sum(int(facts["run_time_ns"]) for facts in program_facts(profiler)) / 1e9


def measure(binaries: dict[str, str], programs: list[Command]) -> dict[str, dict[str, float]]:
    """Runs inside the namespace. The profilers record the same seconds."""
    found = {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(redis())
        running = [stack.enter_context(Child(command)) for command in programs]
        time.sleep(5)
        time_bpf_programs()
        profilers = {}
        for name, binary in binaries.items():
            options = ["-a", "-F", "20", "--every", "5s", "-o", f"{name}-%n.pb.gz", "--stats", f"{name}.stats"]
            profilers[name] = stack.enter_context(attached([binary, *options]))
        time.sleep(WARMING_SECONDS)
        before = {name: seconds_spent(profiler) for name, profiler in profilers.items()}
        time.sleep(MEASURED_SECONDS)
        after = {name: seconds_spent(profiler) for name, profiler in profilers.items()}
        for name, profiler in profilers.items():
            profiler.finish()
            user, bpf = (100 * (end - start) / MEASURED_SECONDS for start, end in zip(before[name], after[name]))
            found[name] = read_stats(f"{name}.stats") | {"start": before[name][0], "user": user, "bpf": bpf}
        for child in running:
            child.check()
    return found


def every_runtime(rounds: int) -> Iterator[Result]:
    require(*INTERPRETERS.values(), "java", "javac", "go", "micromamba", "jq", "unshare")
    arguments = json.dumps([{OURS: EBPROF, EARLIER: earlier_ebprof(EARLIER)}, build_programs()])
    inside = ["unshare", "-pf", "--mount-proc", "--kill-child", sys.executable, __file__, arguments]
    runs = [json.loads(output_of(inside)) for _ in range(rounds)]

    def total(*keys: str, unit: float = 1) -> Figures:
        return {name: [sum(run[name][key] for key in keys) / unit for run in runs] for name in (OURS, EARLIER)}

    def listed(label: str, values: Figures, unit: str) -> str:
        return f"{label}: {spread(values[OURS], unit)}, and for {EARLIER} {spread(values[EARLIER], unit)}"

    megabytes = total("peak_rss_bytes", "bpf_bytes", unit=MEGABYTE)
    memory = within("Peak RSS plus BPF memory, every runtime", " MB", megabytes[OURS], 45)
    memory.reference = f"{EARLIER}: {spread(megabytes[EARLIER], ' MB')}"
    memory.others.append(listed("BPF memory", total("bpf_bytes", unit=MEGABYTE), " MB"))
    yield memory

    cpu = against("Share of a core in ebprof and BPF, every runtime", "%", total("user", "bpf"), OURS, EARLIER, 1.1)
    cpu.others += [listed("in BPF", total("bpf"), "%"), listed(f"CPU in the first {WARMING_SECONDS} s", total("start"), " s")]
    stacks = output_of([EBPROF, "report", "-f", "folded", *map(str, Path().glob(f"{OURS}-*.pb.gz"))])
    unnamed = [name for name in SOURCES if f"in_{name}" not in stacks]
    if unnamed:
        cpu.verdict = f"{verdict(False)}: no names from {', '.join(unnamed)}"
    yield cpu


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("this is a part of `tools/bench/run host`, and runs only in a pid namespace of its own")
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
