#include "tasks/copied_text.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "host/task_stat.h"
#include "object/object.h"

/* Segments are aligned to at most a huge page, and each may begin in the middle of one. */
#define MAX_SEGMENT_DISTANCE (4ULL << 20)
#define MAX_LINES_BETWEEN 8
#define PROBES 4
#define PROBE_BYTES 256

struct search {
	const struct host *host;
	uint32_t tid;
	const struct mapping_report *copy;
	struct mapping_report *original;
};

static bool is_file(const struct maps_line *line)
{
	return line->report.inode && !mapping_path_is_anonymous(line->report.path);
}

static bool is_of_other_file(const struct maps_line *line, const struct maps_line *copy)
{
	return is_file(line) && line->report.inode != copy->report.inode;
}

/* The part of a file that comes after its code. A mapping from a file's start on is that of another image. */
static const struct maps_line *later_part(const maps_lines *lines, const struct maps_line *copy)
{
	for (const struct maps_line *line = copy + 1;
	     line <= &VEC_LAST(lines) && line <= copy + MAX_LINES_BETWEEN; line++) {
		if (line->report.start - line[-1].report.end > MAX_SEGMENT_DISTANCE)
			break;
		if (is_of_other_file(line, copy) && line->report.file_offset)
			return line;
		if (is_of_other_file(line, copy) && !mapping_path_is_scratch(line->report.path))
			break;
	}
	return NULL;
}

/* The part before its code. An image ends with writable data, so what follows that is not its own. */
static const struct maps_line *earlier_part(const maps_lines *lines, const struct maps_line *copy)
{
	const struct maps_line *line = copy - (copy > lines->items);

	return is_of_other_file(line, copy) && !line->is_writable && line->report.end == copy->report.start
		       ? line
		       : NULL;
}

static bool has_lost_program(const maps_lines *lines, const char *program)
{
	VEC_EACH(line, lines)
		if (program && !strcmp(line->report.path, program))
			return false;
	return program;
}

void copied_text_suspect(maps_lines *lines, const char *program)
{
	bool has_no_program = has_lost_program(lines, program);

	VEC_EACH(line, lines)
		line->report.may_be_copied_text =
			line->is_executable && mapping_path_is_scratch(line->report.path) &&
			(has_no_program || later_part(lines, line) || earlier_part(lines, line));
}

/* One probe may differ, since a debugger or a uprobe changes code. */
static bool has_same_bytes(const struct search *search, struct object *object, uint64_t bias, uint64_t start,
			   uint64_t end)
{
	size_t size = MIN(end - start, PROBE_BYTES);
	int equal = 0;

	for (int i = 0; i < PROBES; i++) {
		uint64_t runtime_addr = start + (end - start - size) / (PROBES - 1) * i;
		uint8_t in_file[PROBE_BYTES];
		uint8_t in_memory[PROBE_BYTES];

		equal += object_read(object, runtime_addr - bias, in_file, size) == size &&
			 search->host->read_memory(search->host, search->tid, runtime_addr, in_memory,
						   size) == size &&
			 !memcmp(in_file, in_memory, size);
	}
	return equal >= PROBES - 1;
}

static bool try_bias(const struct search *search, struct object *object, uint64_t bias)
{
	const struct object_facts *facts = object_facts(object);

	for (size_t i = 0; i < facts->segment_count; i++) {
		const struct object_segment *segment = &facts->segments[i];
		uint64_t start = MAX(search->copy->start, bias + segment->elf_addr);
		uint64_t end = MIN(search->copy->end, bias + segment->elf_addr + segment->file_size);

		if (!segment->is_executable || start >= end ||
		    !has_same_bytes(search, object, bias, start, end))
			continue;
		search->original->start = start;
		search->original->end = end;
		search->original->file_offset = start - bias - segment->elf_addr + segment->file_offset;
		return true;
	}
	return false;
}

/* NULL if the link leads to no ELF file. */
static struct object *open_link(const struct search *search, const char *name)
{
	int fd = search->host->open_task_link(search->host, search->tid, name);
	struct object *object = NULL;
	struct stat status;

	if (fd < 0 || deadline_fstat(fd, &status)) {
		deadline_close(&fd);
		return NULL;
	}
	search->original->inode = status.st_ino;
	error_free(object_open(fd, &object));
	return object;
}

/* Segments share pages of the file, so `part` may belong to any of several. */
static bool try_part(const struct search *search, const struct maps_line *part, const char *program)
{
	if (!part)
		return false;

	const struct mapping_report *mapped = &part->report;
	AUTO_FREE char *range = xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapped->start, mapped->end);
	bool is_program = program && !strcmp(mapped->path, program);
	struct object *object = open_link(search, is_program ? "exe" : range);
	size_t count = object ? MIN(object_facts(object)->segment_count, MAX_LINES_BETWEEN) : 0;
	bool is_found = false;

	for (size_t i = 0; i < count && !is_found; i++) {
		const struct object_segment *segment = &object_facts(object)->segments[i];

		is_found = try_bias(search, object,
				    mapped->start - mapped->file_offset -
					    (segment->elf_addr - segment->file_offset));
	}
	object_free(object);
	search->original->path = mapped->path;
	search->original->inode = mapped->inode;
	search->original->is_program = is_program;
	return is_found;
}

/* Where exec put the program's first executable segment, or 0. */
static uint64_t start_of_code(const struct search *search)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	search->host->read_task_file(search->host, search->tid, "stat", &text);

	uint64_t runtime_addr = 0;

	task_stat_field(buffer_text(&text), STAT_START_CODE, &runtime_addr);
	return runtime_addr;
}

/* For a program that has had all its segments copied. */
static bool try_program(const struct search *search, const char *program)
{
	struct object *object = open_link(search, "exe");
	size_t count = object ? object_facts(object)->segment_count : 0;
	size_t code = 0;

	while (code < count && !object_facts(object)->segments[code].is_executable)
		code++;

	bool is_found = code < count &&
			try_bias(search, object,
				 start_of_code(search) - object_facts(object)->segments[code].elf_addr);

	object_free(object);
	search->original->path = program;
	search->original->is_program = true;
	return is_found;
}

bool copied_text_find(const struct host *host, uint32_t tid, const maps_lines *lines, const char *program,
		      uint64_t runtime_addr, struct mapping_report *original)
{
	const struct maps_line *copy = proc_maps_find(lines, runtime_addr);

	*original = (struct mapping_report){ 0 };
	if (!copy || !mapping_path_is_scratch(copy->report.path))
		return false;

	struct search search = { host, tid, &copy->report, original };

	return try_part(&search, later_part(lines, copy), program) ||
	       try_part(&search, earlier_part(lines, copy), program) ||
	       (has_lost_program(lines, program) && try_program(&search, program));
}
