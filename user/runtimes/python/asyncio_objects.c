/* The objects that tasks are made of. */
#include "runtimes/python/asyncio_parts.h"

#define MAX_BASES 16
#define MAX_ATTRIBUTES 64
#define FUTURE_PENDING 0

uint64_t asyncio_number(struct asyncio *asyncio, uint64_t runtime_addr, size_t size)
{
	return witness_number(&asyncio->witness, asyncio->host->memory, runtime_addr, size);
}

uint64_t asyncio_word(struct asyncio *asyncio, uint64_t runtime_addr)
{
	return asyncio_number(asyncio, runtime_addr, WORD);
}

static enum object_kind kind_of_type(struct asyncio *asyncio, uint64_t type)
{
	static const struct {
		const char *name;
		enum object_kind kind;
	} types[] = {
		{ "_asyncio.Task", OBJECT_TASK },
		{ "_asyncio.Future", OBJECT_FUTURE },
		{ "_asyncio.FutureIter", OBJECT_FUTURE_ITERATOR },
		{ "coroutine", OBJECT_COROUTINE },
		{ "generator", OBJECT_GENERATOR },
		{ "async_generator", OBJECT_GENERATOR },
		{ "coroutine_wrapper", OBJECT_WRAPPER },
		{ "async_generator_asend", OBJECT_WRAPPER },
		{ "async_generator_athrow", OBJECT_WRAPPER },
		{ "anext_awaitable", OBJECT_WRAPPER },
		{ "function", OBJECT_FUNCTION },
		{ "method", OBJECT_METHOD },
		{ "builtin_function_or_method", OBJECT_BUILTIN },
		{ "functools.partial", OBJECT_PARTIAL },
		{ "set", OBJECT_SET },
	};
	runtime_host *host = asyncio->host;
	char name[32];

	for (size_t depth = 0; type && depth < MAX_BASES; depth++) {
		target_memory_string(host->memory, runtime_word(host, type + asyncio->awaits->type_name),
				     name, sizeof(name));
		for (size_t i = 0; i < ARRAY_LEN(types); i++)
			if (!strcmp(name, types[i].name))
				return types[i].kind;
		type = runtime_word(host, type + asyncio->awaits->type_base);
	}
	return OBJECT_OTHER;
}

enum object_kind asyncio_kind(struct asyncio *asyncio, uint64_t object)
{
	uint64_t type = object ? asyncio_word(asyncio, object + asyncio->layout.object_type) : 0;
	enum object_kind kind = type ? hashmap_get(&asyncio->kinds, type) : OBJECT_OTHER;

	if (!kind) {
		kind = kind_of_type(asyncio, type);
		hashmap_put(&asyncio->kinds, type, kind);
	}
	return kind;
}

uint64_t asyncio_attribute(struct asyncio *asyncio, uint64_t object, const char *name)
{
	struct python_reader reader = { &asyncio->layout, asyncio->host->memory, MAX_ATTRIBUTES,
					&asyncio->witness };

	return object ? python_attribute(&reader, object, name) : 0;
}

bool asyncio_is_pending(struct asyncio *asyncio, uint64_t object)
{
	enum object_kind kind = asyncio_kind(asyncio, object);

	return (kind == OBJECT_TASK || kind == OBJECT_FUTURE) &&
	       asyncio_number(asyncio, object + asyncio->tasks.state, sizeof(int32_t)) == FUTURE_PENDING;
}
