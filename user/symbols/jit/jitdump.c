#include "symbols/jit/jitdump.h"

#include "base/clock.h"
#include "symbols/jit/name.h"

#define MAGIC 0x4a695444
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define RECORD_ALIGNMENT 8
#define LINE_ENTRY_SIZE 16 /* without its name */
#define FLAG_CPU_TIMESTAMPS 1
#define MAX_LINES (4u << 20)

/* V8 adds to each line's address the size of the ELF header that `perf inject` will put before the code. */
#define V8_LINE_BIAS 64

enum {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES
};

static uint64_t read_header(struct jitdump *dump, struct cursor in)
{
	if (cursor_left(&in) < FILE_HEADER_SIZE)
		return 0;
	uint32_t magic = cursor_u32(&in);

	cursor_u32(&in); /* the version */
	uint32_t size = cursor_u32(&in);

	cursor_take(&in,
		    20); /* the machine, padding, the pid, and a time that V8 takes from the wall clock */
	dump->has_times = !(cursor_u64(&in) & FLAG_CPU_TIMESTAMPS);
	dump->has_header = true;
	dump->is_broken = magic != MAGIC || size < FILE_HEADER_SIZE;
	return size;
}

/*
 * `name_size` is 0 for names that end at their NUL, as they should. False unless the entries fill the record.
 */
static bool read_line_entries(struct jitdump *dump, struct jit_codes *codes, struct cursor in, uint64_t count,
			      size_t name_size)
{
	uint32_t file = 0;

	codes->lines.len = dump->first_line;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t offset = cursor_u64(&in) - dump->lines_runtime_addr;
		uint32_t line = cursor_u32(&in);

		cursor_u32(&in); /* the column */
		bool is_stray = name_size && (cursor_left(&in) < 2 || memcmp(in.at, "\xff", 2) != 0);
		const char *name = is_stray && cursor_take(&in, name_size) ? "" : cursor_string(&in);

		if (in.failed || offset > UINT32_MAX || (i && offset < VEC_LAST(&codes->lines).offset))
			return false;
		/* 0xff stands for the name before. */
		if (!i || strcmp(name, "\xff") != 0)
			file = jit_codes_keep_string(codes, name, strlen(name));
		VEC_PUSH(&codes->lines, (struct jit_line){ offset, line, file });
	}
	return cursor_left(&in) < RECORD_ALIGNMENT;
}

static void read_lines(struct jitdump *dump, struct jit_codes *codes, struct cursor in)
{
	dump->lines_runtime_addr = cursor_u64(&in);
	dump->first_line = codes->lines.len;
	dump->line_count = 0;
	uint64_t count = cursor_u64(&in);

	if (!count || count > MAX_LINES - codes->lines.len)
		return;
	bool is_read = read_line_entries(dump, codes, in, count, 0);

	/*
	 * Node 20 writes unrelated memory, with NULs, in place of a script's name. It has the same length in
	 * each entry.
	 */
	for (size_t each = cursor_left(&in) / count;
	     !is_read && each > LINE_ENTRY_SIZE && cursor_left(&in) - each * count < RECORD_ALIGNMENT; each--)
		is_read = read_line_entries(dump, codes, in, count, each - LINE_ENTRY_SIZE);
	/* Node 18 does so in the first entry only, and repeats it in the others. */
	size_t rest = count * (LINE_ENTRY_SIZE + 2) - 2;

	for (size_t padding = 0; !is_read && padding < RECORD_ALIGNMENT && rest + padding < cursor_left(&in);
	     padding++)
		is_read = read_line_entries(dump, codes, in, count, cursor_left(&in) - rest - padding);
	dump->line_count = is_read ? count : 0;
	codes->lines.len = dump->first_line + dump->line_count;
}

/*
 * V8's file names cannot be relied on, so only the lines in the function's own script are kept, without one.
 */
static void fix_v8_lines(struct jit_codes *codes, struct jit_line *lines, size_t count)
{
	uint64_t bias = lines[0].offset >= V8_LINE_BIAS ? V8_LINE_BIAS : 0;
	uint32_t own_file = lines[0].file, no_file = jit_codes_keep_string(codes, "", 0);

	for (size_t i = 0; i < count; i++)
		lines[i] = (struct jit_line){ lines[i].offset - bias,
					      lines[i].file == own_file ? lines[i].line : 0, no_file };
}

static void add_code(struct jitdump *dump, struct jit_codes *codes, struct jit_code code, uint64_t index)
{
	if (jit_codes_add(codes, code))
		hashmap_put(&dump->by_index, index, codes->all.len);
}

static void read_load(struct jitdump *dump, struct jit_codes *codes, struct cursor in, uint64_t time_ns)
{
	cursor_take(&in, 16); /* the pid, the tid, and the address once more */
	struct jit_code code = { .runtime_addr = cursor_u64(&in),
				 .from_ns = time_ns,
				 .until_ns = UINT64_MAX };
	uint64_t size = cursor_u64(&in), index = cursor_u64(&in);
	const char *name = cursor_string(&in);

	if (!*name || size > UINT32_MAX)
		return;
	code.size = size;
	code.name = jit_codes_keep_string(codes, name, strlen(name));
	if (dump->line_count && dump->lines_runtime_addr == code.runtime_addr) {
		code.first_line = dump->first_line;
		code.line_count = dump->line_count;
		dump->line_count = 0;
		if (jit_name_is_v8(name))
			fix_v8_lines(codes, codes->lines.items + code.first_line, code.line_count);
	}
	add_code(dump, codes, code, index);
}

static void read_move(struct jitdump *dump, struct jit_codes *codes, struct cursor in, uint64_t time_ns)
{
	cursor_take(&in, 16); /* the pid, the tid, and the new address once more */
	uint64_t old_addr = cursor_u64(&in), new_addr = cursor_u64(&in);

	cursor_u64(&in); /* the size, which cannot change */
	uint64_t index = cursor_u64(&in), position = hashmap_get(&dump->by_index, index);

	if (in.failed || !position || codes->all.items[position - 1].runtime_addr != old_addr)
		return;
	struct jit_code moved = codes->all.items[position - 1];

	if (time_ns)
		codes->all.items[position - 1].until_ns = time_ns;
	moved.runtime_addr = new_addr;
	moved.from_ns = time_ns;
	add_code(dump, codes, moved, index);
}

/* Loads and moves begin with the pid. */
static bool is_parents(const struct jitdump_reader *reader, struct cursor record, uint64_t time_ns)
{
	return reader->forked_ns && (!time_ns || time_ns > reader->forked_ns) &&
	       cursor_u32(&record) != reader->pid;
}

uint64_t jitdump_parse(struct jitdump *dump, struct jit_codes *codes, struct cursor in, uint64_t file_left)
{
	uint64_t used = 0, now_ns = monotonic_ns();

	if (!dump->has_header)
		return read_header(dump, in);
	while (!dump->is_broken && cursor_left(&in) >= RECORD_HEADER_SIZE) {
		struct cursor head = in;
		uint32_t kind = cursor_u32(&head), size = cursor_u32(&head);
		uint64_t time_ns = cursor_u64(&head);

		/* A size of 0 is room that a writer through mmap has not filled yet. */
		dump->is_broken = size && size < RECORD_HEADER_SIZE;
		if (size < RECORD_HEADER_SIZE || size > file_left - used || (size > cursor_left(&in) && used))
			break;
		struct cursor record = cursor_split(&in, MIN(size, cursor_left(&in)));

		cursor_take(&record, RECORD_HEADER_SIZE);
		used += size;
		time_ns -= time_ns ? dump->reader.clock_offset_ns : 0;
		/* A time in the future shows that the file uses another clock. */
		if (!dump->has_times || time_ns > now_ns)
			time_ns = 0;
		if (kind != RECORD_LINES && is_parents(&dump->reader, record, time_ns))
			continue;
		if (kind == RECORD_LOAD)
			read_load(dump, codes, record, time_ns);
		else if (kind == RECORD_MOVE)
			read_move(dump, codes, record, time_ns);
		else if (kind == RECORD_LINES)
			read_lines(dump, codes, record);
	}
	return used;
}

void jitdump_restart(struct jitdump *dump)
{
	struct jitdump_reader reader = dump->reader;

	jitdump_free(dump);
	dump->reader = reader;
}

void jitdump_free(struct jitdump *dump)
{
	hashmap_free(&dump->by_index);
	*dump = (struct jitdump){ 0 };
}
