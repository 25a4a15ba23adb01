/* Deadlines, paths below a root, and ELF files that change or lie. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/deadline.h"
#include "base/root_path.h"
#include "fake_root.h"
#include "object/elf_symbols.h"
#include "object/object.h"
#include "symbols/background.h"
#include "symbols/symbolizer.h"

#define AUTO_ROOT CLEANUP(fake_root_free) char *

struct gate {
	sem_t may_return;
	sem_t was_discarded;
};

static void wait_at_gate(void *gate)
{
	sem_wait(&((struct gate *)gate)->may_return);
}

static void note_discard(void *gate)
{
	sem_post(&((struct gate *)gate)->was_discarded);
}

static void a_stalled_call_is_abandoned_and_later_discarded(void **state)
{
	static struct gate stalled, open;

	(void)state;
	sem_init(&stalled.may_return, 0, 0);
	sem_init(&stalled.was_discarded, 0, 0);
	sem_init(&open.may_return, 0, 1);
	sem_init(&open.was_discarded, 0, 0);
	uint64_t patience_ns = deadline_file_timeout_ns();
	uint64_t began_ns = monotonic_ns();

	assert_false(deadline_run(wait_at_gate, note_discard, &stalled, NS_PER_MS));
	assert_true(deadline_file_timeout_at(began_ns + NS_PER_SECOND) < patience_ns);
	assert_true(deadline_run(wait_at_gate, note_discard, &open, 60 * NS_PER_SECOND));
	assert_int_equal(sem_trywait(&open.was_discarded), -1);
	assert_int_equal(sem_trywait(&stalled.was_discarded), -1);
	sem_post(&stalled.may_return);
	assert_int_equal(sem_wait(&stalled.was_discarded), 0);
}

struct batch {
	struct gate open, stalled;
	int finished_calls;
};

static void pass_two_gates(void *argument)
{
	struct batch *batch = argument;

	batch->finished_calls += deadline_run(wait_at_gate, note_discard, &batch->open, 60 * NS_PER_SECOND);
	deadline_run(wait_at_gate, note_discard, &batch->stalled, NS_PER_MS);
	batch->finished_calls++;
}

static void a_batch_is_cut_off_at_the_call_that_stalls(void **state)
{
	static struct batch batch;

	(void)state;
	sem_init(&batch.open.may_return, 0, 1);
	sem_init(&batch.stalled.may_return, 0, 0);
	sem_init(&batch.stalled.was_discarded, 0, 0);
	assert_false(deadline_batch(pass_two_gates, &batch));
	sem_post(&batch.stalled.may_return);
	assert_int_equal(sem_wait(&batch.stalled.was_discarded), 0);
	assert_int_equal(batch.finished_calls, 1);
}

static void background_work_is_collected_or_left_to_end_by_itself(void **state)
{
	static struct gate collected, left;

	(void)state;
	sem_init(&collected.may_return, 0, 0);
	sem_init(&collected.was_discarded, 0, 0);
	sem_init(&left.may_return, 0, 0);
	sem_init(&left.was_discarded, 0, 0);
	struct background *work = background_start(wait_at_gate, note_discard, &collected);

	assert_null(background_wait(work, monotonic_ns() + NS_PER_MS));
	sem_post(&collected.may_return);
	assert_ptr_equal(background_wait(work, UINT64_MAX), &collected);
	background_free(work);
	assert_int_equal(sem_trywait(&collected.was_discarded), 0);

	background_free(background_start(wait_at_gate, note_discard, &left));
	assert_int_equal(sem_trywait(&left.was_discarded), -1);
	sem_post(&left.may_return);
	assert_int_equal(sem_wait(&left.was_discarded), 0);
}

static void the_timeout_recovers_from_any_number_of_stalls(void **state)
{
	uint64_t whole_ns = deadline_file_timeout_at(UINT64_MAX);

	(void)state;
	for (int i = 0; i < 100; i++)
		deadline_note_stall();

	uint64_t now_ns = monotonic_ns();

	assert_in_range(deadline_file_timeout_at(now_ns), whole_ns / 16, whole_ns / 2);
	assert_int_equal(deadline_file_timeout_at(now_ns + 20 * NS_PER_SECOND), whole_ns);
}

static char first_byte_below(int root_fd, const char *path)
{
	AUTO_CLOSE int fd = root_path_open(root_fd, path);
	char byte = 0;

	assert_int_equal(deadline_pread(fd, &byte, 1, 0), 1);
	return byte;
}

static void no_path_leads_out_of_the_root(void **state)
{
	AUTO_ROOT host = fake_root_new();
	AUTO_FREE char *root = xasprintf("%s/root", host);
	AUTO_FREE char *outside = xasprintf("%s/file", host);

	(void)state;
	fake_root_write(host, "/file", "outside");
	fake_root_write(host, "/root/file", "inside");
	AUTO_CLOSE int root_fd = open(root, O_PATH);

	assert_int_equal(symlinkat("../file", root_fd, "up"), 0);
	assert_int_equal(symlinkat("/file", root_fd, "top"), 0);
	assert_int_equal(symlinkat(outside, root_fd, "out"), 0);
	assert_int_equal(first_byte_below(root_fd, "/../file"), 'i');
	assert_int_equal(first_byte_below(root_fd, "/up"), 'i');
	assert_int_equal(first_byte_below(root_fd, "/top"), 'i');
	assert_int_equal(root_path_open(root_fd, "/out"), -ENOENT);
}

static void only_regular_files_are_opened(void **state)
{
	AUTO_ROOT root = fake_root_new();
	AUTO_CLOSE int root_fd = open(root, O_PATH);
	AUTO_CLOSE int host_fd = open("/", O_PATH);

	(void)state;
	assert_int_equal(mkfifoat(root_fd, "fifo", 0600), 0);
	assert_int_equal(root_path_open(root_fd, "/fifo"), -EINVAL);
	assert_int_equal(root_path_open(root_fd, "/"), -EINVAL);
	assert_int_equal(root_path_open_host("/dev/null"), -EINVAL);
	assert_int_equal(root_path_open_host("/proc/self/status"), -EINVAL);
	assert_int_equal(root_path_open(host_fd, "/proc/self/exe"), -ELOOP);
}

static struct buffer own_program(void)
{
	struct buffer bytes = { 0 };

	assert_int_equal(buffer_read_path(&bytes, "/proc/self/exe", SIZE_MAX / 2), 0);
	return bytes;
}

/* Returns a descriptor that can also write. */
static int save(const char *root, const struct buffer *bytes)
{
	AUTO_FREE char *path = xasprintf("%s/XXXXXX", root);
	int fd = mkstemp(path);

	assert_int_equal(write(fd, bytes->data, bytes->len), bytes->len);
	return fd;
}

static struct object *open_copy(int fd)
{
	struct object *object = NULL;

	assert_null(object_open(dup(fd), &object));
	return object;
}

static void identity_follows_the_content(void **state)
{
	AUTO_ROOT root = fake_root_new();
	CLEANUP(buffer_free) struct buffer bytes = own_program();
	AUTO_CLOSE int first_fd = save(root, &bytes), copy_fd = save(root, &bytes);

	(void)state;
	bytes.data[EI_PAD] ^= 1;
	AUTO_CLOSE int patched_fd = save(root, &bytes);
	struct object *first = open_copy(first_fd), *copy = open_copy(copy_fd),
		      *patched = open_copy(patched_fd);

	assert_int_equal(strlen(object_facts(first)->build_id), 40);
	assert_string_equal(object_facts(first)->build_id, object_facts(patched)->build_id);
	assert_int_equal(object_facts(first)->identity, object_facts(copy)->identity);
	assert_int_not_equal(object_facts(first)->identity, object_facts(patched)->identity);
	object_free(first);
	object_free(copy);
	object_free(patched);
}

static void a_file_may_shrink_be_released_and_come_back(void **state)
{
	AUTO_ROOT root = fake_root_new();
	CLEANUP(buffer_free) struct buffer bytes = own_program();
	AUTO_CLOSE int fd = save(root, &bytes), reopened_fd = save(root, &bytes);
	struct object *object = open_copy(fd), *reopened = open_copy(reopened_fd);
	struct object_section section;

	(void)state;
	assert_true(object_section(object, ".dynstr", &section));
	assert_int_equal(ftruncate(fd, 100), 0);
	assert_false(object_section(object, ".text", &section));
	object_release_file(object);
	assert_false(object_is_readable(object));
	assert_true(object_section(object, ".dynstr", &section));
	object_adopt_file(object, reopened);
	object_free(reopened);
	assert_true(object_section(object, ".text", &section));
	assert_memory_equal(section.bytes, bytes.data + object_section_header(object, ".text")->file_offset,
			    section.size);
	object_free(object);
}

static void a_change_is_noticed_though_size_and_mtime_stay(void **state)
{
	AUTO_ROOT root = fake_root_new();
	CLEANUP(buffer_free) struct buffer bytes = own_program();
	AUTO_CLOSE int fd = save(root, &bytes);
	struct object *object = open_copy(fd);
	struct stat status;
	char byte;

	(void)state;
	assert_int_equal(fstat(fd, &status), 0);
	assert_int_equal(fchmod(fd, 0700), 0);
	assert_true(object_read_file(object, 0, &byte, 1));
	assert_int_equal(pwrite(fd, "x", 1, EI_PAD), 1);
	assert_int_equal(futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim }), 0);
	assert_false(object_read_file(object, 0, &byte, 1));
	assert_int_equal(object_fault(object), ESTALE);
	assert_false(object_is_readable(object));
	object_free(object);
}

static void a_very_small_file_outlives_its_truncation(void **state)
{
	AUTO_ROOT root = fake_root_new();
	CLEANUP(buffer_free) struct buffer bytes = own_program();
	char byte;

	(void)state;
	buffer_truncate(&bytes, 20000);
	AUTO_CLOSE int fd = save(root, &bytes);
	struct object *object = open_copy(fd);

	assert_int_equal(ftruncate(fd, 0), 0);
	assert_true(object_read_file(object, 19999, &byte, 1));
	assert_int_equal(byte, bytes.data[19999]);
	object_free(object);
}

static void whole_seconds_leave_more_doubt_than_fractions(void **state)
{
	const uint64_t second_ns = 1700000000 * NS_PER_SECOND;
	struct timespec tick;

	(void)state;
	assert_int_equal(clock_getres(CLOCK_REALTIME_COARSE, &tick), 0);
	assert_in_range(file_stamp_latest_ns(second_ns + 1) - second_ns, 7 * tick.tv_nsec, 100 * NS_PER_MS);
	assert_true(file_stamp_latest_ns(second_ns) - second_ns > 2 * NS_PER_SECOND);
}

static void program_headers_stand_in_for_section_headers(void **state)
{
	CLEANUP(buffer_free) struct buffer bytes = own_program();
	static const char *const names[] = { ".eh_frame_hdr", ".dynsym", ".dynstr", ".eh_frame" };
	struct object *whole, *bare;

	(void)state;
	assert_null(object_open_image(bytes.data, bytes.len, &whole));
	((Elf64_Ehdr *)bytes.data)->e_shoff = 0;
	assert_null(object_open_image(bytes.data, bytes.len, &bare));
	assert_string_equal(object_facts(bare)->build_id, object_facts(whole)->build_id);
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		struct object_section listed, inferred;

		assert_true(object_section(whole, names[i], &listed));
		assert_true(object_section(bare, names[i], &inferred));
		assert_int_equal(inferred.elf_addr, listed.elf_addr);
		assert_in_range(inferred.size, listed.size,
				strcmp(names[i], ".eh_frame") ? listed.size : SIZE_MAX);
	}
	object_free(whole);
	object_free(bare);
}

static void a_huge_section_is_read_only_in_parts(void **state)
{
	AUTO_ROOT root = fake_root_new();
	CLEANUP(buffer_free) struct buffer bytes = own_program();
	const Elf64_Ehdr *file = (Elf64_Ehdr *)bytes.data;
	Elf64_Shdr *headers = (Elf64_Shdr *)(bytes.data + file->e_shoff);
	const uint64_t size = 8ULL << 30;
	struct object_section section;

	(void)state;
	for (size_t i = 0; i < file->e_shnum; i++)
		if (headers[i].sh_type == SHT_SYMTAB)
			headers[i] = (Elf64_Shdr){ .sh_name = headers[i].sh_name,
						   .sh_type = SHT_SYMTAB,
						   .sh_size = size };
	AUTO_CLOSE int fd = save(root, &bytes);

	assert_int_equal(pwrite(fd, "end", 4, (off_t)size - 4), 4);
	struct object *object = open_copy(fd);
	struct lazy_section *lazy = object_open_section(object, ".symtab");

	assert_false(object_section(object, ".symtab", &section));
	assert_false(elf_symbols_each_entry(object, ".symtab", NULL, NULL));
	assert_string_equal(lazy_section_string(lazy, size - 4), "end");
	assert_null(lazy_section_string(lazy, size));
	lazy_section_free(lazy);
	object_free(object);
}

static void note_this_function(void *elf_addr, const struct elf_symbol *symbol)
{
	if (!strcmp(symbol->name, __func__))
		*(uint64_t *)elf_addr = symbol->elf_addr;
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void names_outlive_a_release_and_lines_come_back_with_the_file(void **state)
{
	const struct symbol_settings settings = { .wants_lines = true };
	int descriptors = count_descriptors();
	int root_fd = open("/", O_PATH);
	struct object *object, *reopened;
	struct symbol_chain chain;
	uint64_t elf_addr = 0;

	(void)state;
	assert_null(object_open(root_path_open_host("/proc/self/exe"), &object));
	elf_symbols_each(object, note_this_function, &elf_addr);
	struct symbolizer *symbolizer = symbolizer_new(&settings, object, root_fd, "/app");

	close(root_fd);
	symbolizer_release(symbolizer);
	object_release_file(object);
	assert_int_equal(count_descriptors(), descriptors);
	assert_true(symbolizer_lookup(symbolizer, elf_addr, &chain));
	assert_string_equal(chain.frames[0].name, "note_this_function");
	assert_int_equal(chain.frames[0].line, 0);

	assert_null(object_open(root_path_open_host("/proc/self/exe"), &reopened));
	object_adopt_file(object, reopened);
	object_free(reopened);
	symbolizer_set_root(symbolizer, -1, "/app");
	assert_true(symbolizer_lookup(symbolizer, elf_addr, &chain));
	assert_non_null(strstr(chain.frames[0].file, __FILE__));
	symbolizer_free(symbolizer);
	object_free(object);
}

static void a_mapping_goes_through_its_executable_segment(void **state)
{
	/* As lld lays them out: both segments begin in the first page of the file. */
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segments[2];
	} image = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
			  .e_phoff = sizeof(Elf64_Ehdr),
			  .e_phnum = 2 },
		.segments = { { PT_LOAD, PF_R, .p_offset = 0, .p_vaddr = 0, .p_filesz = 0xe00 },
			      { PT_LOAD, PF_R | PF_X, .p_offset = 0xe00, .p_vaddr = 0x1e00,
				.p_filesz = 0x100 } },
	};
	struct object *object;
	uint64_t elf_addr = 0;

	(void)state;
	assert_null(object_open_image(&image, sizeof(image), &object));
	assert_true(object_mapping_elf_addr(object, 0, 0x1000, &elf_addr));
	assert_int_equal(elf_addr, 0x1000);
	assert_false(object_mapping_elf_addr(object, 0x1000, 0x1000, &elf_addr));
	object_free(object);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_path_leads_out_of_the_root),
		cmocka_unit_test(only_regular_files_are_opened),
		cmocka_unit_test(identity_follows_the_content),
		cmocka_unit_test(a_file_may_shrink_be_released_and_come_back),
		cmocka_unit_test(a_change_is_noticed_though_size_and_mtime_stay),
		cmocka_unit_test(a_very_small_file_outlives_its_truncation),
		cmocka_unit_test(whole_seconds_leave_more_doubt_than_fractions),
		cmocka_unit_test(program_headers_stand_in_for_section_headers),
		cmocka_unit_test(a_huge_section_is_read_only_in_parts),
		cmocka_unit_test(names_outlive_a_release_and_lines_come_back_with_the_file),
		cmocka_unit_test(a_mapping_goes_through_its_executable_segment),
		cmocka_unit_test(a_stalled_call_is_abandoned_and_later_discarded),
		cmocka_unit_test(a_batch_is_cut_off_at_the_call_that_stalls),
		cmocka_unit_test(background_work_is_collected_or_left_to_end_by_itself),
		cmocka_unit_test(the_timeout_recovers_from_any_number_of_stalls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
