"""usage: awaits.py CASE [uvloop]. Tasks of asyncio that wait in known places. Prints a line once they do."""
import asyncio
import contextlib
import ctypes
import json
import os
import random
import socket
import sys
import threading
import time
import types

kept = []


def start(coroutine):
    kept.append(asyncio.ensure_future(coroutine))
    return kept[-1]


async def forever():
    await asyncio.get_running_loop().create_future()


async def announce():
    for _ in range(20):
        await asyncio.sleep(0)
    print("ready", flush=True)
    await forever()


# Each kind of wait.

async def at_lock(lock):
    async with lock:
        pass


async def at_semaphore():
    await asyncio.Semaphore(0).acquire()


async def at_queue():
    await asyncio.Queue().get()


async def at_event():
    await asyncio.Event().wait()


async def at_sleep():
    await asyncio.sleep(3600)


async def at_stream():
    kept.append(socket.socketpair())
    reader, writer = await asyncio.open_connection(sock=kept[-1][0])
    await reader.read(1)


async def at_thread():
    await asyncio.get_running_loop().run_in_executor(None, time.sleep, 3600)


async def items():
    yield await at_sleep()


async def in_generator():
    async for _ in items():
        pass


@contextlib.asynccontextmanager
async def slow_to_enter():
    await at_sleep()
    yield


async def in_context():
    async with slow_to_enter():
        pass


class Awaitable:
    def __await__(self):
        yield from at_sleep().__await__()


async def in_awaitable():
    await Awaitable()


@types.coroutine
def bare_yield(future, decoy):
    future._asyncio_future_blocking = True
    # The decoy is on top of the stack, but is not awaited.
    return [decoy, (yield future)]


async def in_bare_yield():
    await bare_yield(asyncio.get_running_loop().create_future(), items())


async def in_other_thread(started):
    started.set()
    await at_sleep()


# Each way to await other tasks.

async def child():
    await asyncio.sleep(3600)


async def by_await():
    await start(child())


async def by_gather():
    await asyncio.gather(child(), child(), child(), asyncio.sleep(0))


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(child())
        group.create_task(child())


async def by_wait_for():
    await asyncio.wait_for(start(child()), 3600)


async def by_wait():
    await asyncio.wait([start(child()), start(child())])


async def by_shield():
    await asyncio.shield(child())


async def by_nesting():
    await asyncio.wait_for(asyncio.shield(asyncio.gather(by_group())), 3600)


async def unawaited():
    await asyncio.sleep(3600)


async def in_group_body():
    async with asyncio.TaskGroup() as group:
        group.create_task(unawaited())
        await at_sleep()


async def shared():
    await asyncio.sleep(3600)


async def sharer(task):
    await task


async def deadlocked(pair, other):
    await pair[other]


def chain_of(task):
    """The task's own frames, as Python sees them."""
    frames = task.get_stack()
    awaited = task.get_coro().cr_await
    while hasattr(awaited, "cr_frame"):
        frames.append(awaited.cr_frame)
        awaited = awaited.cr_await
    return [f"{frame.f_code.co_qualname}:{frame.f_lineno}" for frame in frames]


async def places():
    lock = asyncio.Lock()
    await lock.acquire()
    plain = [start(coroutine) for coroutine in
             (at_lock(lock), at_semaphore(), at_queue(), at_event(), at_sleep(), at_stream(), at_thread())]
    for function in (in_generator, in_context, in_awaitable, in_bare_yield, by_await, by_gather, by_group,
                     by_wait_for, by_wait, by_shield, by_nesting, in_group_body):
        start(function())
    task = start(shared())
    for _ in range(4):
        start(sharer(task))
    pair = []
    pair += [start(deadlocked(pair, 1)), start(deadlocked(pair, 0))]
    started = threading.Event()
    threading.Thread(target=run, args=[in_other_thread(started)], daemon=True).start()
    started.wait()
    while chain_of(plain[5])[-1].split(":")[0] != "StreamReader._wait_for_data":
        await asyncio.sleep(0.01)
    with open("chains.json", "w") as file:
        json.dump([chain_of(task) for task in plain], file)
    await announce()


async def sixty(seconds):
    await asyncio.sleep(6 * seconds)


async def thirty(seconds):
    await asyncio.sleep(3 * seconds)


async def ten(seconds):
    await asyncio.sleep(seconds)


async def in_turn():
    while True:
        seconds = random.uniform(0.02, 0.06)
        for step in random.sample([sixty, thirty, ten], 3):
            await step(seconds)


async def split():
    for _ in range(200):
        start(in_turn())
    await asyncio.sleep(0.5)
    await announce()


async def crowd():
    """Too many to read. Those of each place lie together."""
    for step, count in ((sixty, 30000), (thirty, 15000), (ten, 5000)):
        for _ in range(count):
            start(step(3600))
    await announce()


async def brief():
    pass


async def wide_gather():
    await asyncio.gather(child(), *[brief() for _ in range(1100)])


async def wide_group():
    async with asyncio.TaskGroup() as group:
        for _ in range(10000):
            group.create_task(brief())
        group.create_task(child())


async def burst():
    """Few tasks are left, in tables and lists that were made for many."""
    start(wide_gather())
    start(wide_group())
    await announce()


async def nested(depth):
    await (nested(depth - 1) if depth else forever())


async def costly():
    for _ in range(100):
        start(nested(900))
    await announce()


async def second_runtime():
    """Loads a library in Go once the file `load` exists."""
    start(announce())
    while not os.path.exists("load"):
        await asyncio.sleep(0.02)
    ctypes.CDLL("./library.so")
    await forever()


def family(name):
    """Functions that call only each other, and whose objects have the sizes of the other families'."""
    scope = {"asyncio": asyncio, "random": random}
    exec("""
async def NAME_leaf():
    await asyncio.sleep(random.choice([0, 0, 1e-4, 1e-3]))

async def NAME_middle():
    way = random.randrange(4)
    if way == 0:
        await asyncio.gather(NAME_leaf(), NAME_leaf())
    elif way == 1:
        async with asyncio.TaskGroup() as group:
            group.create_task(NAME_leaf())
    elif way == 2:
        await asyncio.shield(NAME_leaf())
    else:
        await NAME_leaf()

async def NAME_root():
    await asyncio.create_task(NAME_middle())
""".replace("NAME", name), scope)
    return scope[name + "_root"]


async def churner():
    while True:
        root = family(random.choice(["red", "tan", "sky"]))
        for _ in range(20):
            await root()


async def churn():
    for _ in range(16):
        start(churner())
    await announce()


async def leaked():
    await asyncio.Event().wait()


async def leak():
    start(announce())
    began = time.monotonic()
    while True:
        while len(kept) < 100 * (time.monotonic() - began):
            start(leaked())
        await asyncio.sleep(0.02)


def blocking_call():
    print("ready", flush=True)
    time.sleep(3600)


async def blocker():
    blocking_call()


async def block():
    await asyncio.gather(blocker(), child())


async def python_tasks():
    kept.append(asyncio.tasks._PyTask(announce()))
    await forever()


async def alone():
    loop = asyncio.get_running_loop()
    print("ready", flush=True)
    while True:
        first, second = loop.create_future(), loop.create_future()
        loop.call_later(0.02, first.set_result, None)
        loop.call_later(0.04, second.set_result, None)
        await first
        await second


def run(coroutine):
    if sys.argv[2:] == ["uvloop"]:
        import uvloop
        uvloop.new_event_loop().run_until_complete(coroutine)
    else:
        asyncio.run(coroutine)


run(globals()[sys.argv[1]]())
