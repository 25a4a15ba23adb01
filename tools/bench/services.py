"""The real jobs that the benchmark profiles: Redis under load, a loop of compilations, and HotSpot's compiler."""

import contextlib
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from children import ROOT, WORKLOADS, Child, off_last_cpu, on_last_cpu, own_cgroup, require
from profilers import Target

REQUESTS = "2000000000"
COMPILED = ROOT / "user/reports/flame/svg.c"


@dataclass
class Redis(Target):
    port: int = 0
    client_pid: int = 0

    def commands_served(self) -> int:
        """0 while the server is starting."""
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall(b"INFO stats\r\n")
            with link.makefile() as lines:
                return next(int(line.split(":")[1]) for line in lines if line.startswith("total_commands_processed"))
        return 0

    def throughput(self, seconds: float) -> float:
        before, start = self.commands_served(), time.monotonic()
        time.sleep(seconds)
        return (self.commands_served() - before) / (time.monotonic() - start)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def redis() -> Iterator[Redis]:
    """The server has a CPU to itself, and pipelining makes it, not the client, the bottleneck."""
    require("redis-server", "redis-benchmark")
    port = free_port()
    server_command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = ["-P", "8", "-r", "100000", "-n", REQUESTS, "zadd", "scores", "__rand_int__", "member:__rand_int__"]
    with Child(on_last_cpu(server_command)) as server:
        service = Redis(server.pid, port=port)
        server.wait_until(service.commands_served)
        with Child(off_last_cpu(["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-q", *load])) as client:
            client.wait_until(lambda: service.commands_served() > 300_000)
            service.client_pid = client.pid
            yield service
            client.check()


@contextlib.contextmanager
def clang_loop() -> Iterator[Target]:
    require("clang")
    compiler = ["clang", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/user", "-c", str(COMPILED), "-o", "compiled.o"]
    loop = 'echo $$ >"$0/cgroup.procs"; while "$@"; do :; done'
    with own_cgroup() as cgroup, Child(["sh", "-ec", loop, str(cgroup), *compiler]) as shell:
        time.sleep(0.5)
        shell.check()
        yield Target(shell.pid, cgroup)
        shell.check()


@contextlib.contextmanager
def hotspot_compiler(jdk: Path) -> Iterator[Target]:
    """-Xcomp compiles each method before it runs, so nearly all the time goes to the C++ code of libjvm.so."""
    javac = [str(jdk / "bin/javac"), "-J-Xcomp", "-J-XX:-TieredCompilation", "-d", ".", str(WORKLOADS / "Gaps.java")]
    with Child(on_last_cpu(javac)) as jvm:
        time.sleep(0.5)
        yield Target(jvm.pid)
        jvm.check()
