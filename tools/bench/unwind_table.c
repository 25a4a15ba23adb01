/*
 * unwind_table FILE: the CPU time of building the file's table, beside that of libdw listing the same rows.
 */
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

#include "unwind/cfi_entry.h"
#include "unwind/unwinder.h"

#define ROUNDS 5

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static struct object *open_or_exit(const char *path)
{
	struct object *object;
	struct error *error = object_open(open(path, O_RDONLY | O_CLOEXEC), &object);

	if (error) {
		fprintf(stderr, "%s: %s\n", path, error->message);
		exit(1);
	}
	return object;
}

/* From opening the file on. */
static double time_table(const char *path, size_t *size)
{
	CLEANUP(buffer_free) struct buffer table = { 0 };
	double start = cpu_ms();
	struct object *object = open_or_exit(path);
	struct unwinder *unwinder = unwinder_new(object);

	unwinder_build_table(unwinder, &table);
	double spent = cpu_ms() - start;

	*size = table.len;
	unwinder_free(unwinder);
	object_free(object);
	return spent;
}

/* libdw is told where the functions are, and is asked for nothing but each row's extent. */
static double time_libdw(const char *path, const struct cfi_section *section, size_t *rows)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	double start = cpu_ms();
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct cie cie = { 0 };
	Dwarf_Frame *frame;
	struct fde fde;

	*rows = 0;
	for (uint64_t offset = 0, next; offset < section->data.size; offset = next) {
		if (!cfi_read_fde(section, offset, &cie, &fde, &next))
			continue;
		for (Dwarf_Addr at = fde.start;
		     at < fde.start + fde.size && !dwarf_cfi_addrframe(cfi, at, &frame); ++*rows) {
			dwarf_frame_info(frame, NULL, &at, NULL);
			free(frame);
		}
	}
	double spent = cpu_ms() - start;

	dwarf_cfi_end(cfi);
	elf_end(elf);
	return spent;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

int main(int argc, char **argv)
{
	double ours[ROUNDS], libdw[ROUNDS];
	struct cfi_section section = { 0 };
	size_t size, rows;

	if (argc != 2) {
		fputs("usage: unwind_table FILE\n", stderr);
		return 2;
	}
	struct object *object = open_or_exit(argv[1]);

	elf_version(EV_CURRENT);
	object_section(object, ".eh_frame", &section.data);
	for (int round = 0; round < ROUNDS; round++) {
		ours[round] = time_table(argv[1], &size);
		libdw[round] = time_libdw(argv[1], &section, &rows);
	}
	qsort(ours, ROUNDS, sizeof(*ours), compare_times);
	qsort(libdw, ROUNDS, sizeof(*libdw), compare_times);
	printf("ebprof %.1f ms (%.1f to %.1f), %zu bytes\n", ours[ROUNDS / 2], ours[0], ours[ROUNDS - 1],
	       size);
	printf("libdw  %.1f ms (%.1f to %.1f), %zu rows\n", libdw[ROUNDS / 2], libdw[0], libdw[ROUNDS - 1],
	       rows);
	printf("ratio  %.2f\n", ours[ROUNDS / 2] / libdw[ROUNDS / 2]);
	object_free(object);
	return 0;
}
