"""A service of aiohttp on loopback, its downstream, and its clients. The servers print their ports.

usage: aiohttp_shop.py downstream | serve DOWNSTREAM_PORT | load PORT PATH CLIENTS PAUSE_SECONDS
"""
import asyncio
import socket
import sys

import aiohttp
from aiohttp import web


async def reserve_stock(app):
    async with app["lock"]:
        await asyncio.sleep(0.02)


async def fetch_price(app, delay):
    async with app["session"].get(f"{app['downstream']}/{delay}") as response:
        return await response.text()


async def checkout(request):
    await reserve_stock(request.app)
    return web.Response(text="done")


async def quote(request):
    return web.Response(text=await fetch_price(request.app, 0.5))


async def healthy(request):
    async with request.app["lock"]:
        request.app["seen"].add(request.path)
    return web.Response(text=await fetch_price(request.app, 0))


async def worker(jobs):
    while True:
        await jobs.get()


async def listen(app):
    listener = socket.create_server(("127.0.0.1", 0))
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    print(listener.getsockname()[1], flush=True)
    await asyncio.Event().wait()


async def serve(port):
    app = web.Application()
    app.update(lock=asyncio.Lock(), session=aiohttp.ClientSession(), downstream=f"http://127.0.0.1:{port}", seen=set())
    app.add_routes([web.get("/checkout", checkout), web.get("/quote", quote), web.get("/healthy", healthy)])
    jobs = asyncio.Queue()
    app["workers"] = [asyncio.create_task(worker(jobs)) for _ in range(100)]
    await listen(app)


async def downstream():
    async def price(request):
        await asyncio.sleep(float(request.match_info["delay"]))
        return web.Response(text="42")

    app = web.Application()
    app.add_routes([web.get("/{delay}", price)])
    await listen(app)


async def load(port, path, clients, pause):
    """Prints a line when each client has had an answer."""
    answered = set()

    async def client(session, number):
        while True:
            async with session.get(f"http://127.0.0.1:{port}/{path}", raise_for_status=True) as response:
                await response.read()
            if number not in answered and len(answered) == int(clients) - 1:
                print("ready", flush=True)
            answered.add(number)
            await asyncio.sleep(float(pause))

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(client(session, number) for number in range(int(clients))))


asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))
