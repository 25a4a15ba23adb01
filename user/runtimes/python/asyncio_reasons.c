/* Why a task waits, from its innermost functions. The first rule that matches holds. */
#include <fnmatch.h>

#include "runtimes/python/asyncio_parts.h"

static const struct reason_rule rules[] = {
	{ "*/asyncio/locks.py", "Lock.acquire", REASON_LOCK, false },
	{ "*/asyncio/locks.py", "Semaphore.acquire", REASON_LOCK, false },
	{ "*/asyncio/locks.py", "*", REASON_CONDITION, true },
	{ "*/asyncio/queues.py", "Queue.join", REASON_TASKS, false },
	{ "*/asyncio/queues.py", "*", REASON_QUEUE, true },
	{ "*/asyncio/tasks.py", "sleep", REASON_TIMER, false },
	{ "*/asyncio/tasks.py", "_wrap_awaitable", REASON_OTHER, true },
	{ "*/asyncio/tasks.py", "*", REASON_TASKS, true },
	{ "*/asyncio/taskgroups.py", "*", REASON_TASKS, false },
	{ "*/asyncio/threads.py", "*", REASON_THREAD, false },
	{ "*/asyncio/*subprocess.py", "*wait", REASON_OTHER, false },
	{ "*/asyncio/streams.py", "*", REASON_NETWORK, false },
	{ "*/asyncio/*_events.py", "*", REASON_NETWORK, false },
	{ "*/asyncio/staggered.py", "*", REASON_NETWORK, false },

	/* Libraries wait for a peer, or for a free connection of a pool, on plain futures and events. */
	{ "*/aiohttp/connector.py", "*._wait_for_available_connection", REASON_LOCK, false },
	{ "*/aiohttp/connector.py", "BaseConnector.connect", REASON_LOCK, false },
	{ "*/aiohttp/streams.py", "*", REASON_NETWORK, false },
	{ "*/aiohttp/base_protocol.py", "*", REASON_NETWORK, false },
	{ "*/aiohttp/web_protocol.py", "RequestHandler.start", REASON_NETWORK, false },
	{ "*aiohttp/_websocket/*", "*", REASON_NETWORK, false },
	{ "*/anyio/_backends/_asyncio.py", "*Socket*", REASON_NETWORK, false },
	{ "*/anyio/_backends/_asyncio.py", "Lock.acquire", REASON_LOCK, false },
	{ "*/anyio/_backends/_asyncio.py", "Semaphore.acquire", REASON_LOCK, false },
	{ "*/anyio/_backends/_asyncio.py", "CapacityLimiter.*", REASON_LOCK, false },
	{ "*/anyio/_backends/_asyncio.py", "*run_sync_in_worker_thread", REASON_THREAD, false },
	{ "*/anyio/_backends/_asyncio.py", "TaskGroup.*", REASON_TASKS, false },
	{ "*/anyio/_backends/_asyncio.py", "Event.wait", REASON_CONDITION, true },
	{ "*/anyio/streams/memory.py", "*", REASON_QUEUE, true },
	{ "*/starlette/middleware/base.py", "*", REASON_TASKS, false },
	{ "*/httpcore/_synchronization.py", "AsyncEvent.wait", REASON_LOCK, false },
	{ "*/uvicorn/protocols/*", "*", REASON_NETWORK, false },
	{ "*/asyncpg/pool.py", "*acquire*", REASON_LOCK, false },
	{ "*/asyncpg/*", "*", REASON_NETWORK, false },
	{ "*/psycopg/waiting.py", "*", REASON_NETWORK, false },
	{ "*/websockets/*", "*", REASON_NETWORK, false },
};

const struct reason_rule *asyncio_rule(const char *file, const char *function)
{
	for (size_t i = 0; i < ARRAY_LEN(rules); i++)
		if (!fnmatch(rules[i].function, function, 0) && !fnmatch(rules[i].file, file, 0))
			return &rules[i];
	return NULL;
}
