/* Names are read after the sample, while one Lua chunk may take the place of another. */
#include <string.h>

#include "runtimes/lua/names.h"
#include "tests/unit/seeded.h"

/* A chunk's parts, each on a page of its own. */
enum {
	PAGE = 4096,
	TOP_LEVEL = PAGE,
	FUNCTION = 2 * PAGE,
	FUNCTION_NAME = 3 * PAGE,
};

enum chunk {
	SAMPLED,
	OTHER
};

struct fake {
	struct host host;
	enum chunk first;
	unsigned int reads_before_swap;
	unsigned int reads;
};

static uint64_t read_clock(const struct host *host __attribute__((unused)),
			   clockid_t clock __attribute__((unused)))
{
	return 1;
}

/* A prototype holds only its key: its address plus its chunk. */
static size_t read_memory(const struct host *host, uint32_t tid __attribute__((unused)),
			  uint64_t runtime_addr, void *bytes, size_t size)
{
	struct fake *fake = (struct fake *)host;
	enum chunk chunk = fake->first ^ (fake->reads++ >= fake->reads_before_swap);
	uint64_t key = runtime_addr + chunk;

	memset(bytes, 0, size);
	if (runtime_addr == FUNCTION_NAME)
		memcpy(bytes, chunk == SAMPLED ? "right" : "wrong", sizeof("right"));
	else
		memcpy(bytes, &key, sizeof(key));
	return size;
}

static bool read_prototype(runtime_host *host, uint64_t prototype)
{
	lua_frames(host)->current = (struct lua_function){ .kind = LUA_SCRIPT_FUNCTION,
							   .prototype = prototype,
							   .key = runtime_word(host, prototype) };
	return true;
}

static void read_lines(runtime_host *host __attribute__((unused)), uint64_t prototype __attribute__((unused)),
		       number_list *lines __attribute__((unused)))
{
}

static struct lua_name name_call(runtime_host *host,
				 const struct lua_function *caller __attribute__((unused)))
{
	return lua_read_name(host, FUNCTION_NAME, strlen("right"), LUA_VARIABLE);
}

static void list_roots(runtime_host *host __attribute__((unused)), uint64_t thread __attribute__((unused)),
		       lua_member_list *members __attribute__((unused)))
{
}

static void list_inner(runtime_host *host, const struct lua_function *function, lua_member_list *members)
{
	if (function->prototype != TOP_LEVEL)
		return;
	read_prototype(host, FUNCTION);
	VEC_PUSH(members, (struct lua_member){
				  .name = lua_read_name(host, FUNCTION_NAME, strlen("right"), LUA_DEFINITION),
				  .function = lua_frames(host)->current });
}

static const struct lua_dialect dialect = {
	.read_prototype = read_prototype,
	.read_lines = read_lines,
	.name_call = name_call,
	.list_roots = list_roots,
	.list_inner = list_inner,
};

static char *describe(const struct runtime_instance *instance, struct target_memory *memory,
		      const struct lua_code *sent)
{
	struct runtime_code code;

	assert_true(lua_describe(instance, NULL, cursor_over(sent, sizeof(*sent)), memory, &code));
	free(code.file);
	return code.name;
}

/* Without a caller, the name can come only from the definition. */
static char *name_function(struct fake *fake, bool has_caller)
{
	const struct lua_function top_level = { .kind = LUA_SCRIPT_FUNCTION,
						.prototype = TOP_LEVEL,
						.key = TOP_LEVEL };
	struct lua_code sent = { .function = top_level };
	struct target_memory memory = { .host = &fake->host };
	struct runtime_instance instance = { 0 };

	fake->host = (struct host){ .clock_ns = read_clock, .read_memory = read_memory };
	target_memory_select(&memory, 1, 1, 1);
	lua_attach_names(&instance, &dialect);
	free(describe(&instance, &memory, &sent));
	sent.function = (struct lua_function){
		.kind = LUA_SCRIPT_FUNCTION, .prototype = FUNCTION, .key = FUNCTION, .first_line = 1
	};
	if (has_caller)
		sent.caller = top_level;

	char *name = describe(&instance, &memory, &sent);

	lua_detach_names(&instance);
	target_memory_free(&memory);
	return name;
}

static void a_chunk_that_comes_or_goes_at_any_read_lends_no_name(void **state)
{
	(void)state;
	for (int has_caller = 0; has_caller < 2; has_caller++) {
		struct fake steady = { .first = SAMPLED, .reads_before_swap = UINT32_MAX };
		AUTO_FREE char *steady_name = name_function(&steady, has_caller);

		assert_string_equal(steady_name, "right ?:1");
		for (unsigned int i = 0; i < 2 * steady.reads; i++) {
			struct fake changing = { .first = i % 2, .reads_before_swap = i / 2 };
			AUTO_FREE char *name = name_function(&changing, has_caller);

			if (strcmp(name, steady_name) != 0)
				assert_string_equal(name, "(anonymous) ?:1");
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_chunk_that_comes_or_goes_at_any_read_lends_no_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
