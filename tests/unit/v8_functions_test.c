/* The name of a V8 function, from a heap that the test lays out. */
#include "runtimes/v8/functions.h"
#include "tests/fuzz/image.h"
#include "tests/unit/seeded.h"

#define ONE_BYTE_STRING_TYPE 8
#define SHARED_BYTES 56
#define SCRIPT_NAME 16
#define SCOPE_HAS_NAME (1ULL << 12)

/* Node 20's. */
static const struct v8_layout layout = {
	.shared_name = 16,
	.shared_script = 32,
	.shared_literal_id = 52,
	.scope_locals = 32,
	.shared_type = 130,
	.oddball_type = 131,
	.scope_type = 132,
	.script_type = 133,
	.debug_info_type = 134,
};

/* Returns the object's address, without the tag. */
static uint64_t add_object(struct image *image, uint16_t type, size_t size, size_t offset)
{
	uint64_t map = image_allocate(image, 16);

	image_put(image, map + V8_MAP_TYPE, type);
	image->used = MAX(image->used, offset);

	uint64_t object = image_allocate(image, size);

	image_put(image, object, map + V8_POINTER_TAG);
	return object;
}

static uint64_t add_string(struct image *image, const char *text)
{
	uint64_t string = add_object(image, ONE_BYTE_STRING_TYPE, 64, 0);

	image_put(image, string + V8_STRING_HASH, strlen(text) << 32);
	image_put_text(image, string + V8_ARRAY_DATA, text);
	return string + V8_POINTER_TAG;
}

static void the_last_object_before_unmapped_memory_has_its_name(void **state)
{
	static const char source[] = "function work() {}";
	static const v8_bytecode_sizes sizes = { 0 };
	struct image image = EMPTY_IMAGE;
	uint64_t scope = add_object(&image, layout.scope_type, 64, 0);
	uint64_t script = add_object(&image, layout.script_type, 128, 0);

	(void)state;
	image_put(&image, scope + V8_SCOPE_FLAGS, SCOPE_HAS_NAME << V8_SMI_SHIFT);
	image_put(&image, scope + layout.scope_locals, add_string(&image, "work"));
	image_put(&image, script + V8_SCRIPT_SOURCE, add_string(&image, source));
	image_put(&image, script + SCRIPT_NAME, add_string(&image, "/app.js"));

	uint64_t shared = add_object(&image, layout.shared_type, SHARED_BYTES, IMAGE_BYTES - SHARED_BYTES);

	image_put(&image, shared + layout.shared_name, scope + V8_POINTER_TAG);
	image_put(&image, shared + layout.shared_script, script + V8_POINTER_TAG);
	image_put(&image, shared + layout.shared_literal_id, 7);

	CLEANUP(target_memory_free) struct target_memory memory = { .host = &image.host };
	CLEANUP(v8_scripts_free) struct v8_scripts scripts = { 0 };
	struct v8_reader reader = { &layout, &sizes, &scripts, &memory };
	struct runtime_entry entry = {
		.id = shared + V8_POINTER_TAG,
		.check = v8_function_check(0, 7, (strlen("work") << 32) + strlen(source)),
		.code_kind = V8_COMPILED,
	};
	struct runtime_code code = { 0 };
	runtime_call_list inlined = { 0 };

	assert_true(v8_describe(&reader, &entry, &code));
	assert_string_equal(code.name, "work app.js:1");
	free_names(&code, &inlined);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_object_before_unmapped_memory_has_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
