"""Python workloads whose right stacks are known. Usage: interpreted.py CASE CPU_SECONDS"""
import asyncio
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[2])
# Two letters make deflate search long chains, so setting it up costs little beside it.
DATA = bytes(97 + byte % 2 for byte in os.urandom(6000))


def arithmetic(seconds):
    end = time.thread_time() + seconds
    total = 0
    while time.thread_time() < end:
        for number in range(20000):
            total = (total + number * number) % 1000003  # the hot line


def compress(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.compress(DATA, 9)


def halves():
    spent = {arithmetic: 0.0, compress: 0.0}
    while sum(spent.values()) < SECONDS:
        behind = min(spent, key=spent.get)
        before = time.thread_time()
        behind(0.01)
        # A longer turn was paused by a hypervisor: that is charged as CPU time, but has no samples.
        spent[behind] += min(time.thread_time() - before, 0.02)


class Worker(threading.Thread):
    def run(self):
        compress(SECONDS / 3)


def threads():
    workers = [Worker(), Worker()]
    for worker in workers:
        worker.start()
    arithmetic(SECONDS / 3)
    for worker in workers:
        worker.join()


def inner_generator():
    for _ in range(10):
        yield arithmetic(SECONDS / 10)


def outer_generator():
    yield from inner_generator()


def generators():
    list(outer_generator())


async def inner_task():
    for _ in range(10):
        await asyncio.sleep(0)
        arithmetic(SECONDS / 10)


async def outer_task():
    await inner_task()


def tasks():
    asyncio.run(outer_task())


def descend(depth):
    return descend(depth - 1) if depth > 1 else arithmetic(SECONDS)


def recursion():
    descend(300)


def too_deep():
    sys.setrecursionlimit(6000)
    descend(5000)


def sort_key(item):
    compress(SECONDS / 10)
    return item


def callback():
    sorted(range(10), key=sort_key)


def replaced():
    """Each function is freed before the next takes its memory. The file's name says which one it must be."""
    end = time.thread_time() + SECONDS
    number = 0
    while time.thread_time() < end:
        number += 1
        name = "even" if number % 2 == 0 else "odds"
        space = {"run_even": run_even, "run_odds": run_odds}
        exec(compile(f"def made_{name}():\n    run_{name}()\n", "made.py", "exec"), space)
        space[f"made_{name}"]()
        space.clear()


def run_even():
    arithmetic(0.001)


def run_odds():
    arithmetic(0.001)


class Größe:
    def __init__(self):
        self.测量()

    def 测量(self):
        arithmetic(SECONDS / 100)


def names():
    for _ in range(100):
        Größe()


def nap():
    time.sleep(600)


def asleep():
    threading.Thread(target=nap).start()
    print("ready", flush=True)
    threading.Event().wait()


def forked():
    arithmetic(0.1)
    if os.fork() == 0:
        compress(SECONDS)
        os._exit(0)
    os.wait()


def workers():
    """The parent only waits, as that of a pre-forking server does. Each worker runs after the one before."""
    for _ in range(3):
        if os.fork() == 0:
            compress(SECONDS)
            os._exit(0)
        os.wait()


globals()[sys.argv[1]]()
