/* The extents, languages and source frames of this program's own functions. */
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "seeded.h"
#include "symbols/symbolizer.h"

/* Functions of known sizes, which never run. */
#define FUNCTION(name, size) \
	".globl " name "\n.type " name ", %function\n" name ": .zero " size "\n.size " name ", " size "\n"
__asm__(".pushsection .text\n" FUNCTION("_ZN5shape4areaEv", "48") FUNCTION("_ZN5shape4areaEv.cold", "16")
		FUNCTION("plain", "24") ".popsection");
extern const char mangled_code[] __asm__("_ZN5shape4areaEv"), plain_code[] __asm__("plain");

struct fixture {
	struct symbol_settings settings;
	struct object *object;
	struct symbolizer *symbolizer;
	uintptr_t load_bias;
};

static int note_load_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
	(void)size;
	*(uintptr_t *)bias = program->dlpi_addr;
	return 1;
}

static int open_self(void **state)
{
	struct fixture *fixture = *state = NEW(struct fixture);

	fixture->settings.wants_inlined = true;
	assert_null(object_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), &fixture->object));
	fixture->symbolizer = symbolizer_new(&fixture->settings, fixture->object, -1, "/self");
	dl_iterate_phdr(note_load_bias, &fixture->load_bias);
	return 0;
}

static int close_self(void **state)
{
	struct fixture *fixture = *state;

	symbolizer_free(fixture->symbolizer);
	object_free(fixture->object);
	free(fixture);
	return 0;
}

static struct symbol_chain look_up(struct fixture *fixture, uintptr_t runtime_addr)
{
	struct symbol_chain chain;

	assert_true(symbolizer_lookup(fixture->symbolizer, runtime_addr - fixture->load_bias, &chain));
	return chain;
}

static void each_part_of_a_function_has_its_own_extent(void **state)
{
	struct fixture *fixture = *state;
	uintptr_t start = (uintptr_t)mangled_code;
	struct symbol_chain chain = look_up(fixture, start + 47);

	assert_string_equal(chain.frames[0].name, "shape::area");
	assert_int_equal(chain.function_elf_addr, start - fixture->load_bias);
	assert_int_equal(chain.function_size, 48);
	chain = look_up(fixture, start + 48);
	assert_string_equal(chain.frames[0].name, "shape::area");
	assert_int_equal(chain.function_elf_addr, start + 48 - fixture->load_bias);
	assert_int_equal(chain.function_size, 16);
}

/* With an inlined call in it, a function has DWARF even in a build with line tables alone. */
static inline __attribute__((always_inline)) void assert_language(void **state, uintptr_t runtime_addr,
								  const char *expected)
{
	assert_string_equal(look_up(*state, runtime_addr).frames[0].language ?: "unknown", expected);
}

static void the_language_comes_from_mangling_or_dwarf_or_is_unknown(void **state)
{
	assert_language(state, (uintptr_t)mangled_code, "c++");
	assert_language(state, (uintptr_t)plain_code, "unknown");
	assert_language(state, (uintptr_t)the_language_comes_from_mangling_or_dwarf_or_is_unknown, "c");
}

static struct object *open_self_packed_with(const char *codec)
{
	char path[] = "/tmp/symbolizer_test.XXXXXX";
	struct object *object;

	assert_int_equal(close(mkstemp(path)), 0);
	AUTO_FREE char *command =
		xasprintf("objcopy --compress-debug-sections=%s /proc/%d/exe %s", codec, getpid(), path);

	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
	assert_null(object_open(open(path, O_RDONLY | O_CLOEXEC), &object));
	unlink(path);
	return object;
}

static void assert_same_after_shrinking(struct object *object)
{
	const struct symbol_settings settings = { .wants_inlined = true, .wants_lines = true };
	const struct section_header *text = object_section_header(object, ".text");
	struct symbolizer *kept = symbolizer_new(&settings, object, -1, "/self");
	struct symbolizer *shrunk = symbolizer_new(&settings, object, -1, "/self");
	uint64_t seed = 1;
	size_t inlined = 0;

	for (int i = 0; i < 300; i++) {
		uint64_t elf_addr = text->elf_addr + seeded_below(&seed, text->size);
		struct symbol_chain expected, found;

		if (!seeded_below(&seed, 3))
			symbolizer_shrink(shrunk);
		if (!symbolizer_lookup(kept, elf_addr, &expected))
			continue;
		assert_true(symbolizer_lookup(shrunk, elf_addr, &found));
		assert_int_equal(found.count, expected.count);
		for (size_t frame = 0; frame < found.count; frame++) {
			assert_string_equal(found.frames[frame].name, expected.frames[frame].name);
			assert_string_equal(found.frames[frame].file, expected.frames[frame].file);
			assert_int_equal(found.frames[frame].line, expected.frames[frame].line);
		}
		inlined += found.count - 1;
	}
	assert_true(inlined > 0);
	symbolizer_free(kept);
	symbolizer_free(shrunk);
	object_free(object);
}

static void shrinking_changes_no_frame(void **state)
{
	(void)state;
	assert_same_after_shrinking(open_self_packed_with("none"));
	assert_same_after_shrinking(open_self_packed_with("zlib"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_part_of_a_function_has_its_own_extent),
		cmocka_unit_test(the_language_comes_from_mangling_or_dwarf_or_is_unknown),
		cmocka_unit_test(shrinking_changes_no_frame),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
