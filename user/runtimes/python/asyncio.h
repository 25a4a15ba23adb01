/* The tasks of asyncio in one process. docs/internals/asyncio.md gives the design. */
#pragma once

#include "runtimes/async.h"
#include "runtimes/python/layout.h"

#define UNKNOWN_AWAITABLE_LABEL "[unknown awaitable]"

struct asyncio;

NEVER_NULL struct asyncio *asyncio_new(const struct python_facts *facts);
void asyncio_free(struct asyncio *asyncio);

/* As in struct task_reader. */
struct task_list asyncio_list(struct asyncio *asyncio, struct runtime_host *host);
enum task_result asyncio_read(struct asyncio *asyncio, struct runtime_host *host, size_t slot,
			      struct async_task *task);
uint64_t asyncio_sketch(struct asyncio *asyncio, struct runtime_host *host, size_t slot);
