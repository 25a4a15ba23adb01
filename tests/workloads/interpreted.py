"""Python workloads whose right stacks are known. Usage: interpreted.py CASE CPU_SECONDS"""
import os
import sys
import threading
import time
import traceback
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
    import asyncio
    for _ in range(10):
        await asyncio.sleep(0)
        arithmetic(SECONDS / 10)


async def outer_task():
    await inner_task()


def tasks():
    import asyncio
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


def burn(rounds):
    total = 0
    for number in range(rounds):
        total = (total + number * number) % 1000003


def sixty(unit):
    burn(6 * unit)


def thirty(unit):
    burn(3 * unit)


def ten(unit):
    burn(unit)


def split():
    """It runs until it is killed. The length of a round varies, so that the timer cannot fall in step."""
    print("ready", flush=True)
    while True:
        unit = 1000 + 10 * os.urandom(1)[0]
        sixty(unit)
        thirty(unit)
        ten(unit)


def fib(number):
    return number if number < 2 else fib(number - 1) + fib(number - 2)


def numbers():
    for number in range(300):
        yield in_generator(number)


def in_generator(number):
    return number


def negate(number):
    return in_key(number)


def in_key(number):
    return -number


def throw():
    raise ValueError


class Thing:
    def __init__(self):
        in_constructor()

    def __add__(self, other):
        return in_operator()


def in_constructor():
    pass


def in_operator():
    pass


def churn():
    """The calls are so short that many samples fall in a frame that is being made or freed."""
    print("ready", flush=True)
    while True:
        fib(12)
        sum(numbers())
        sorted(range(200), key=negate)
        for _ in range(100):
            try:
                Thing() + throw()
            except ValueError:
                Thing() + 1


def report_stack():
    frames = traceback.extract_stack()[:-1]
    print(";".join(f"{frame.name}:{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames), flush=True)


def spin():
    while True:
        burn(100000)


def known_spot(_):
    for step in (report_stack, spin):
        step()


def climb(depth):
    if depth > 1:
        return climb(depth - 1)
    return sorted([1], key=known_spot)


def deep():
    """Prints its own backtrace, and stays there. On a second thread, a free-threaded build copies the bytecode."""
    sys.setrecursionlimit(2000)
    threading.Thread(target=climb, args=(1000,)).start()
    threading.Event().wait()


def hoard():
    """It keeps the GIL while it sleeps, so it is not the thread that runs the most."""
    import ctypes
    doze = ctypes.PyDLL(None).usleep
    print("ready", flush=True)
    # A waiter that woke every 5 ms would, on a busy machine, mostly wait for a CPU.
    sys.setswitchinterval(0.25)
    while True:
        doze(100000)


def serve():
    while True:
        time.sleep(0.001)


def convoy():
    server = threading.Thread(target=serve, name="server")
    vars(server)  # its attributes now live in a dict
    server.start()
    threading.Thread(target=hoard, name="the hoarder №1 of the pool").start()
    threading.Event().wait()


def relay(mine, next_one):
    while True:
        mine.acquire()
        arithmetic(0.1)
        next_one.release()


def turns():
    """The threads wait for each other all the time, but on locks of their own."""
    locks = [threading.Lock() for _ in range(3)]
    for number, lock in enumerate(locks):
        lock.acquire()
        threading.Thread(target=relay, args=(lock, locks[number - 1])).start()
    locks[0].release()
    print("ready", flush=True)
    threading.Event().wait()


def embed(function):
    """Has a function of python-states.c run arithmetic() in a fresh copy of this module."""
    import ctypes
    source = f"""
import sys
sys.argv = ["", "ready_to_call", "{SECONDS}"]
space = {{}}
exec(compile(open("{__file__}", encoding="utf-8").read(), "again.py", "exec"), space)
print("ready", flush=True)
eval("arithmetic(SECONDS)", space)
"""
    getattr(ctypes.PyDLL("./python-states.so"), function)(source.encode())


def ready_to_call():
    pass


def subinterpreter():
    embed("run_in_new_interpreter")


def lent_state():
    """The main thread makes a state for another, and then works beside it."""
    embed("run_on_other_thread")
    sys.setswitchinterval(0.0005)
    compress(SECONDS)


def start_thread_at(address, function, argument):
    """The thread's stack, and so its thread pointer, is at a chosen address."""
    import ctypes
    import mmap
    libc, pointer, size, fixed_noreplace = ctypes.CDLL(None), ctypes.c_void_p, 1 << 20, 0x100000
    libc.mmap.restype = pointer
    assert address == libc.mmap(pointer(address), size, mmap.PROT_READ | mmap.PROT_WRITE,
                                mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | fixed_noreplace, -1, 0)
    attributes = ctypes.create_string_buffer(128)
    assert libc.pthread_attr_init(attributes) == 0
    assert libc.pthread_attr_setstack(attributes, pointer(address), size) == 0
    assert libc.pthread_create(ctypes.byref(pointer()), attributes, function, pointer(argument)) == 0


def lent_to_twin():
    """A lender and a borrower on one CPU, whose thread pointers agree in the 38 bits that runtime_mix() makes a slot of."""
    import ctypes
    states, low = ctypes.PyDLL("./python-states.so"), 1 << 36
    states.lend_state.restype = ctypes.c_void_p

    @ctypes.CFUNCTYPE(None)
    def lender():
        state = states.lend_state(b"print('ready', flush=True); arithmetic(SECONDS)")
        start_thread_at(low + (1 << 38), states.borrow_state, state)
        compress(SECONDS)

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    sys.setswitchinterval(0.0005)
    start_thread_at(low, lender, None)
    threading.Event().wait()


def in_greenlet(others):
    while True:
        arithmetic(0.002)
        others.switch()


def launch(depth, runner, parent):
    return sorted([1], key=lambda _: launch(depth - 1, runner, parent)) if depth else runner.switch(parent)


def greenlets():
    """They start at different depths of the C stack, which is overwritten by the time that they go on."""
    from greenlet import getcurrent, greenlet
    runners = [greenlet(in_greenlet) for _ in range(4)]
    for depth, runner in enumerate(runners):
        launch(3 * depth, runner, getcurrent())
    print("ready", flush=True)
    while True:
        for runner in runners:
            runner.switch()
            compress(0.002)


globals()[sys.argv[1]]()
