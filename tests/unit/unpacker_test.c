/* Reading parts of a compressed stream. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <elf.h>
#include <zlib.h>

#include "base/hash.h"
#include "object/lazy_section.h"
#include "object/unpacker.h"

enum {
	PLAIN_SIZE = 1000000,
	READ_SIZE = 9000
};

/* With repeats, so that a part depends on the bytes before it. */
static uint8_t *make_plain(void)
{
	uint8_t *plain = xmalloc(PLAIN_SIZE);

	for (size_t i = 0; i < PLAIN_SIZE; i++)
		plain[i] = i > 20000 && i % 64 ? plain[i - 20000] : hash_word(i);
	return plain;
}

static void any_part_can_be_read_until_the_stream_is_cut(void **state)
{
	AUTO_FREE uint8_t *plain = make_plain(), *packed = xmalloc(PLAIN_SIZE);
	uLongf packed_size = PLAIN_SIZE;
	struct object_file file;
	uint8_t part[READ_SIZE];

	(void)state;
	assert_int_equal(compress(packed, &packed_size, plain, PLAIN_SIZE), Z_OK);
	object_file_open_image(&file, packed, packed_size);

	struct packed_stream stream = { &file, CODEC_ZLIB, .file_end = packed_size, .can_go_back = true };
	struct unpacker *unpacker = unpacker_new(&stream);

	for (size_t i = 1; i < 100; i++) {
		uint64_t offset = i % 10 ? hash_word(i) % (PLAIN_SIZE - READ_SIZE) : (i % 7 << 17);

		assert_true(unpacker_read(unpacker, offset, part, READ_SIZE));
		assert_memory_equal(part, plain + offset, READ_SIZE);
	}
	assert_false(unpacker_read(unpacker, PLAIN_SIZE - 1, part, 2));
	unpacker_free(unpacker);

	stream.file_end /= 2;
	unpacker = unpacker_new(&stream);
	assert_false(unpacker_read(unpacker, PLAIN_SIZE - 1, part, 1));
	unpacker_free(unpacker);
	object_file_close(&file);
}

static void shrinking_frees_a_section_only_if_it_can_go_back(void **state)
{
	const Elf64_Chdr head = { .ch_type = ELFCOMPRESS_ZLIB, .ch_size = PLAIN_SIZE };
	static const uint8_t zeros[READ_SIZE];
	AUTO_FREE uint8_t *plain = make_plain(), *packed = xmalloc(sizeof(head) + PLAIN_SIZE);
	uLongf packed_size = PLAIN_SIZE;
	struct object_file file;

	(void)state;
	memcpy(packed, &head, sizeof(head));
	assert_int_equal(compress(packed + sizeof(head), &packed_size, plain, PLAIN_SIZE), Z_OK);
	const struct section_header header = { .size = sizeof(head) + packed_size,
					       .packing = SECTION_ELF_COMPRESSED };

	object_file_open_image(&file, packed, header.size);
	for (int can_go_back = 0; can_go_back < 2; can_go_back++) {
		struct lazy_section *section = lazy_section_open(&file, &header, true);

		if (can_go_back)
			lazy_section_expect_few_reads(section);
		for (size_t i = 1; i < 20; i++) {
			uint64_t offset = hash_word(i) % (PLAIN_SIZE - READ_SIZE);

			/* A section that is read whole drops its checkpoints. */
			if (i == 10)
				assert_memory_equal(lazy_section_load(section, 0, PLAIN_SIZE), plain,
						    PLAIN_SIZE);
			assert_memory_equal(lazy_section_load(section, offset, READ_SIZE), plain + offset,
					    READ_SIZE);
			lazy_section_shrink(section);
			assert_memory_equal(lazy_section_bytes(section) + offset,
					    can_go_back ? zeros : plain + offset, READ_SIZE);
		}
		lazy_section_free(section);
	}
	object_file_close(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_part_can_be_read_until_the_stream_is_cut),
		cmocka_unit_test(shrinking_frees_a_section_only_if_it_can_go_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
