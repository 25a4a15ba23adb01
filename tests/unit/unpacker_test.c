/* Reading parts of a compressed stream. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <zlib.h>

#include "base/hash.h"
#include "object/unpacker.h"

enum {
	PLAIN_SIZE = 1000000,
	READ_SIZE = 9000
};

static void any_part_can_be_read_until_the_stream_is_cut(void **state)
{
	AUTO_FREE uint8_t *plain = xmalloc(PLAIN_SIZE), *packed = xmalloc(PLAIN_SIZE);
	uLongf packed_size = PLAIN_SIZE;
	struct object_file file;
	uint8_t part[READ_SIZE];

	(void)state;
	/* With repeats, so that a part depends on the bytes before it. */
	for (size_t i = 0; i < PLAIN_SIZE; i++)
		plain[i] = i > 20000 && i % 64 ? plain[i - 20000] : hash_word(i);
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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(any_part_can_be_read_until_the_stream_is_cut) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
