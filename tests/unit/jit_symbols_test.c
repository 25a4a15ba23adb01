/* perf maps, jitdumps and the tidying of their names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "fake_root.h"
#include "symbols/jit/jit.h"
#include "symbols/jit/perf_map.h"

#define MAP "tmp/perf-7.map"
#define DUMP "tmp/jit-7.dump"

struct fixture {
	char *root;
	int root_fd;
	struct jit_symbols *symbols;
	struct jit_symbol found;
};

/* Begins a program that is alive until the test says otherwise. */
static void start(struct fixture *fixture, uint64_t earlier_jit_ns, bool is_dump_inherited)
{
	struct jit_writer writer = { .inner_pid = 7,
				     .owner = getuid(),
				     .start_ns = monotonic_ns(),
				     .earlier_jit_ns = earlier_jit_ns,
				     .alive_ns = UINT64_MAX };
	struct jit_settings settings = { .root_fd = fixture->root_fd,
					 .dump_path = "/" DUMP,
					 .is_dump_inherited = is_dump_inherited };

	jit_symbols_free(fixture->symbols);
	fixture->symbols = jit_symbols_new(&writer, &settings);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = NEW(struct fixture);

	fixture->root = fake_root_new();
	fixture->root_fd = open(fixture->root, O_PATH);
	start(fixture, 0, false);
	return mkdirat(fixture->root_fd, "tmp", 0700);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	jit_symbols_free(fixture->symbols);
	close(fixture->root_fd);
	fake_root_free(&fixture->root);
	free(fixture);
	return 0;
}

static void append(struct fixture *fixture, const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = openat(fixture->root_fd, path, O_WRONLY | O_APPEND | O_CREAT, 0600);

	assert_int_equal(write(fd, bytes, size), size);
}

static bool extend_map(struct fixture *fixture, const char *text)
{
	append(fixture, MAP, text, strlen(text));
	return jit_symbols_refresh(fixture->symbols);
}

static const char *name_during(struct fixture *fixture, uint64_t runtime_addr, uint64_t from_ns,
			       uint64_t to_ns)
{
	return jit_symbols_lookup(fixture->symbols, runtime_addr, from_ns, to_ns, &fixture->found)
		       ? fixture->found.frame.name
		       : "none";
}

static const char *name_at(struct fixture *fixture, uint64_t runtime_addr)
{
	return name_during(fixture, runtime_addr, monotonic_ns(), monotonic_ns());
}

static bool rewrite_map(struct fixture *fixture, const char *text)
{
	fake_root_write(fixture->root, "/" MAP, "%s", text);
	return jit_symbols_refresh(fixture->symbols);
}

static void a_map_is_read_as_it_grows(void **state)
{
	struct fixture *fixture = *state;

	assert_false(jit_symbols_refresh(fixture->symbols));
	assert_non_null(strstr(jit_symbols_note(fixture->symbols, "node").fix, "--perf-basic-prof"));
	assert_true(extend_map(fixture, "\xef\xbb\xbf"
					"1000 100 old\r\n\nrubbish\n0x2000\t0X1A  two words \n"
					"4000 0 empty\nffffffffffffffff 10 wraps\n3000 10 hal"));
	assert_string_equal(name_at(fixture, 0x10ff), "old");
	assert_string_equal(name_at(fixture, 0x1100), "none");
	assert_string_equal(name_at(fixture, 0x2019), "two words");
	assert_string_equal(name_at(fixture, 0x3000), "none");
	assert_string_equal(name_at(fixture, 0x4000), "none");
	assert_string_equal(name_at(fixture, 1), "none");
	assert_true(extend_map(fixture, "f written\n1000 80 new\n"));
	assert_false(jit_symbols_refresh(fixture->symbols));
	jit_symbols_release(fixture->symbols);
	assert_string_equal(name_at(fixture, 0x3000), "half written");
	assert_string_equal(name_at(fixture, 0x1000), "new");
}

static void a_map_may_be_written_anew(void **state)
{
	struct fixture *fixture = *state;

	extend_map(fixture, "1000 100 first\n");
	fake_root_write(fixture->root, "/" MAP, "1000 100 again\n2000 10 more\n");
	assert_true(jit_symbols_refresh(fixture->symbols));
	assert_string_equal(name_at(fixture, 0x1000), "again");
	fake_root_remove(fixture->root, "/" MAP);
	assert_true(extend_map(fixture, "1000 100 third\n"));
	assert_string_equal(name_at(fixture, 0x1000), "third");
}

static void an_endless_line_is_skipped(void **state)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_printf(&text, "1000 10 %0*d 10 tail\n2000 10 next\n", 600000, 3000);
	extend_map(*state, text.data);
	assert_string_equal(name_at(*state, 0x3000), "none");
	assert_string_equal(name_at(*state, 0x2000), "next");
}

static void the_map_of_an_earlier_process_is_ignored(void **state)
{
	struct fixture *fixture = *state;
	const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };

	fake_root_write(fixture->root, "/" MAP, "1000 100 stale\n");
	assert_int_equal(utimensat(fixture->root_fd, MAP, long_ago, 0), 0);
	assert_false(jit_symbols_refresh(fixture->symbols));
	assert_non_null(strstr(jit_symbols_note(fixture->symbols, "java").problem, "earlier"));
}

static void only_what_a_program_appends_to_a_stale_map_is_its_own(void **state)
{
	struct fixture *fixture = *state;

	the_map_of_an_earlier_process_is_ignored(state);
	extend_map(fixture, "2000 100 own\n");
	assert_string_equal(name_at(fixture, 0x1000), "none");
	assert_string_equal(name_at(fixture, 0x2000), "own");
}

static void a_map_written_just_before_an_exec_is_ignored(void **state)
{
	struct fixture *fixture = *state;

	fake_root_write(fixture->root, "/" MAP, "1000 100 stale\n");
	start(fixture, monotonic_ns(), false);
	jit_symbols_refresh(fixture->symbols);
	assert_string_equal(name_at(fixture, 0x1000), "none");
}

static void a_later_program_names_nothing_of_this_one(void **state)
{
	struct fixture *fixture = *state;
	struct jit_writer *writer = jit_symbols_writer(fixture->symbols);

	extend_map(fixture, "1000 100 own\n");

	uint64_t sampled_ns = monotonic_ns();

	jit_symbols_refresh(fixture->symbols);
	writer->alive_ns = monotonic_ns();
	rewrite_map(fixture, "1000 100 new\n2000 100 new\n");
	assert_string_equal(name_during(fixture, 0x1000, sampled_ns, sampled_ns), "none");
	assert_string_equal(name_during(fixture, 0x2000, sampled_ns, sampled_ns), "none");
	writer->replaced_ns = writer->alive_ns;
	assert_string_equal(name_during(fixture, 0x1000, sampled_ns, sampled_ns), "own");
	assert_string_equal(name_during(fixture, 0x2000, sampled_ns, sampled_ns), "none");
}

static void a_reused_address_has_the_name_of_the_moment(void **state)
{
	struct fixture *fixture = *state;

	extend_map(fixture, "1000 100 first\n");

	uint64_t early_ns = monotonic_ns();

	jit_symbols_refresh(fixture->symbols);

	uint64_t between_ns = monotonic_ns();

	extend_map(fixture, "1000 80 second\n2000 80 third\n");
	assert_string_equal(name_during(fixture, 0x1000, early_ns, early_ns), "first");
	assert_string_equal(name_during(fixture, 0x2000, early_ns, early_ns), "none");
	assert_string_equal(name_during(fixture, 0x1000, between_ns, between_ns), "none");
	assert_string_equal(name_at(fixture, 0x1000), "second");
}

static void a_map_written_anew_keeps_only_the_names_that_it_confirms(void **state)
{
	struct fixture *fixture = *state;

	extend_map(fixture, "1000 100 same\n2000 100 old\n3000 100 gone\n");

	uint64_t early_ns = monotonic_ns();

	jit_symbols_refresh(fixture->symbols);
	rewrite_map(fixture, "2000 100 new\n1000 100 same\n");
	assert_string_equal(name_during(fixture, 0x1000, early_ns, monotonic_ns()), "same");
	assert_string_equal(name_during(fixture, 0x2000, early_ns, early_ns), "none");
	assert_string_equal(name_during(fixture, 0x3000, early_ns, early_ns), "gone");
	assert_string_equal(name_at(fixture, 0x3000), "none");
	rewrite_map(fixture, "2000 100 old\n");
	assert_string_equal(name_at(fixture, 0x2000), "old");
	rewrite_map(fixture, "");
	assert_string_equal(name_at(fixture, 0x2000), "none");
}

static void rewriting_a_map_does_not_add_up(void **state)
{
	enum {
		ENTRIES = 20000
	};
	CLEANUP(jit_codes_free) struct jit_codes codes = { 0 };

	(void)state;
	for (int round = 0; round < 10; round++) {
		CLEANUP(buffer_free) struct buffer text = { 0 };

		for (int i = 0; i < ENTRIES; i++)
			buffer_printf(&text, "%x 200 f%d_%d\n", i * 0x200, i, round < 3 ? 0 : round);
		jit_codes_withdraw(&codes, round);
		perf_map_parse(&codes, cursor_over(text.data, text.len));
		assert_in_range(codes.all.len, ENTRIES, round < 3 ? ENTRIES : 3 * ENTRIES);
		assert_in_range(codes.strings.strings.len, ENTRIES, 3 * ENTRIES + 1);
	}
}

static void each_time_lies_in_its_slot(void **state)
{
	const struct fixture *fixture = *state;
	struct jit_settings settings = { .root_fd = fixture->root_fd, .first_sample_ns = NS_PER_SECOND };
	struct jit_symbols *symbols = jit_symbols_new(&(struct jit_writer){ 0 }, &settings);

	for (uint64_t time_ns = 1; time_ns < 1000000 * NS_PER_SECOND; time_ns += time_ns / 64 + 1) {
		uint32_t slot = jit_symbols_time_slot(symbols, time_ns);

		assert_in_range(time_ns, jit_symbols_slot_start_ns(symbols, slot),
				jit_symbols_slot_start_ns(symbols, slot + 1) - 1);
	}
	assert_in_range(jit_symbols_time_slot(symbols, 31 * NS_PER_SECOND), 30, 60);
	jit_symbols_free(symbols);
}

static void the_last_entry_wins_among_random_ones(void **state)
{
	enum {
		SPACE = 40000,
		ENTRIES = 300
	};
	AUTO_FREE int *owners = xcalloc(SPACE, sizeof(int));
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (int i = 1; i <= ENTRIES; i++) {
		size_t start = hash_word(i) % SPACE, size = hash_word(-i) % (i < 4 ? SPACE : 200);

		buffer_printf(&text, "%zx %zx %d\n", start, size, i);
		for (size_t at = start; at < MIN(start + size, SPACE); at++)
			owners[at] = i;
	}
	extend_map(*state, text.data);
	for (size_t at = 0; at < SPACE; at += 3)
		assert_int_equal(strtol(name_at(*state, at), NULL, 10), owners[at]);
}

/* A record of 64-bit words, then raw bytes. */
#define RECORD(dump, kind, time_ns, tail, ...)                                                            \
	add_record(dump, kind, time_ns, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }), \
		   tail, sizeof(tail) - 1)
#define LOAD(dump, time_ns, addr, index, name) \
	RECORD(dump, 0, time_ns, name "\0code", 0, addr, addr, 0x100, index)

static void add_record(struct buffer *dump, uint64_t kind, uint64_t time_ns, const uint64_t *words,
		       size_t size, const char *tail, size_t tail_size)
{
	const uint64_t file_header[] = { 1ULL << 32 | 0x4a695444, 40, 0, 0, 0 };
	const uint64_t header[] = { (16 + size + tail_size) << 32 | kind, time_ns };

	if (!dump->len)
		buffer_append(dump, file_header, sizeof(file_header));
	buffer_append(dump, header, sizeof(header));
	buffer_append(dump, words, size);
	buffer_append(dump, tail, tail_size);
}

static void a_dump_names_the_code_of_the_moment(void **state)
{
	struct fixture *fixture = *state;
	CLEANUP(buffer_free) struct buffer dump = { 0 };

	LOAD(&dump, 10, 0x1000, 1, "mover");
	RECORD(&dump, 1, 20, "", 0, 0x2000, 0x1000, 0x2000, 0x100, 1);
	LOAD(&dump, 30, 0x1000, 2, "JS:^fib /a/hot.js:1:13");
	LOAD(&dump, 40, 0x1000, 3, "JS:*fib /a/hot.js:1:13");
	for (size_t at = 0; at < dump.len; at += 7) {
		append(fixture, DUMP, dump.data + at, MIN(dump.len - at, 7));
		jit_symbols_refresh(fixture->symbols);
	}
	assert_string_equal(name_during(fixture, 0x1000, 1, 9), "none");
	assert_string_equal(name_during(fixture, 0x1000, 11, 19), "mover");
	assert_string_equal(name_during(fixture, 0x1000, 21, 29), "none");
	assert_string_equal(name_during(fixture, 0x2010, 21, 50), "mover");
	assert_string_equal(name_during(fixture, 0x1000, 31, 50), "fib hot.js:1");
	extend_map(fixture, "1000 100 from the map\n");
	assert_string_equal(name_during(fixture, 0x1000, 11, 50), "none");
	assert_int_equal(jit_dump_path_pid("/srv/jit-7.dump"), 7);
	assert_int_equal(jit_dump_path_pid("/srv/jit-.dump"), 0);
}

static void a_parents_dump_names_only_the_code_from_before_the_fork(void **state)
{
	struct fixture *fixture = *state;
	CLEANUP(buffer_free) struct buffer dump = { 0 };

	start(fixture, 0, true);
	LOAD(&dump, 10, 0x1000, 1, "inherited");
	LOAD(&dump, monotonic_ns(), 0x1000, 2, "the parent's");
	append(fixture, DUMP, dump.data, dump.len);
	jit_symbols_refresh(fixture->symbols);
	assert_string_equal(name_at(fixture, 0x1000), "inherited");
}

/* The low bytes of an entry's address and line, then its name. */
#define LINE(addr, line, name) addr "\0\0\0\0\0\0" line "\0\0\0\0\0\0\0" name "\0"

static void a_dump_gives_lines(void **state)
{
	struct fixture *fixture = *state;
	CLEANUP(buffer_free) struct buffer dump = { 0 };

	RECORD(&dump, 2, 1, LINE("\x00\x10", "\x05", "Hot.java") LINE("\x20\x10", "\x06", "\xff"), 0x1000, 2);
	LOAD(&dump, 1, 0x1000, 1, "int Hot.fib(int)");
	/* As Node 20 writes them: 64 bytes too high, and with stray bytes for a name. */
	RECORD(&dump, 2, 1, LINE("\x40\x20", "\x02", "\xc5\0\0x") LINE("\x60\x20", "\x03", "\xc5\0\0x"),
	       0x2000, 2);
	LOAD(&dump, 1, 0x2000, 2, "JS:*fib /a/hot.js:1:13");
	append(fixture, DUMP, dump.data, dump.len);
	assert_true(jit_symbols_refresh(fixture->symbols));
	assert_string_equal(name_at(fixture, 0x101f), "Hot.fib");
	assert_int_equal(fixture->found.frame.line, 5);
	assert_string_equal(name_at(fixture, 0x1020), "Hot.fib");
	assert_int_equal(fixture->found.frame.line, 6);
	assert_string_equal(fixture->found.frame.file, "Hot.java");
	assert_string_equal(name_at(fixture, 0x2020), "fib hot.js:1");
	assert_int_equal(fixture->found.frame.line, 3);
	assert_string_equal(fixture->found.frame.file, "/a/hot.js");
}

static void names_are_tidied(void **state)
{
	static const struct {
		const char *raw, *name;
		bool is_interpreted;
		const char *language;
	} cases[] = {
		{ "JS:~fib /a/hot.js:1:13", "fib hot.js:1", true, "javascript" },
		{ "LazyCompile:*fib /a/hot.js:1", "fib hot.js:1", false, "javascript" },
		{ "JS:+get size file:///my app/b.mjs:20:3", "get size b.mjs:20", false, "javascript" },
		{ "JS:^ node:internal/timers:5:1", "(anonymous) node:internal/timers:5", false,
		  "javascript" },
		{ "JS:wasm-function[3]-3-turbofan", "wasm-function[3]-3-turbofan", false, "javascript" },
		{ "BytecodeHandler:Add", "BytecodeHandler:Add", true, "" },
		{ "RegExp:a+ (b)", "RegExp:a+ (b)", false, "" },
		{ "int[] a.b.Hot$Inner.fib(int, java.lang.String)", "a.b.Hot$Inner.fib", false, "java" },
		{ "Ljava/lang/String;::hashCode", "java.lang.String.hashCode", false, "java" },
		{ "LHot;fib(I)I", "Hot.fib", false, "java" },
		{ "Interpreter", "Interpreter", true, "" },
		{ "StubRoutines (2)", "StubRoutines (2)", false, "" },
		{ "_ZN4shop5price17h0123456789abcdefE", "shop::price", false, "rust" },
		{ "wasm[0]::function[3]::_ZN4shop5priceEi", "wasm[0]::function[3]::shop::price", false,
		  "c++" },
		{ "JS:_RNvCs1234_4shop5price-3-turbofan", "shop::price-3-turbofan", false, "rust" },
		{ "_D4shop5priceFiZi", "shop.price", false, "d" },
		{ "_Reset.part.1@2", "_Reset.part.1@2", false, "" },
		{ "py::Shape.area:/a/shapes.py", "Shape.area", true, "python" },
	};
	CLEANUP(interner_free) struct interner strings = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct jit_symbol symbol = { 0 };

		jit_name_tidy(cases[i].raw, &(struct demangler){ .strings = &strings }, &symbol);
		assert_string_equal(symbol.frame.name, cases[i].name);
		assert_int_equal(symbol.is_interpreted, cases[i].is_interpreted);
		assert_string_equal(symbol.frame.language ?: "", cases[i].language);
	}
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FIXTURE(a_map_is_read_as_it_grows),
		WITH_FIXTURE(a_map_may_be_written_anew),
		WITH_FIXTURE(an_endless_line_is_skipped),
		WITH_FIXTURE(the_map_of_an_earlier_process_is_ignored),
		WITH_FIXTURE(only_what_a_program_appends_to_a_stale_map_is_its_own),
		WITH_FIXTURE(a_map_written_just_before_an_exec_is_ignored),
		WITH_FIXTURE(a_later_program_names_nothing_of_this_one),
		WITH_FIXTURE(a_reused_address_has_the_name_of_the_moment),
		WITH_FIXTURE(a_map_written_anew_keeps_only_the_names_that_it_confirms),
		WITH_FIXTURE(rewriting_a_map_does_not_add_up),
		WITH_FIXTURE(each_time_lies_in_its_slot),
		WITH_FIXTURE(a_parents_dump_names_only_the_code_from_before_the_fork),
		WITH_FIXTURE(the_last_entry_wins_among_random_ones),
		WITH_FIXTURE(a_dump_names_the_code_of_the_moment),
		WITH_FIXTURE(a_dump_gives_lines),
		cmocka_unit_test(names_are_tidied),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
