#include "symbols/jitdump.h"

#include "base/clock.h"
#include "symbols/jit_name.h"

#define MAGIC 0x4a695444
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define FLAG_CPU_TIMESTAMPS 1
#define MOST_LINES (4u << 20)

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

	cursor_take(&in, 20); /* the machine, padding, the pid, and a time that V8 takes from the calendar */
	dump->has_times = !(cursor_u64(&in) & FLAG_CPU_TIMESTAMPS);
	dump->has_header = true;
	dump->is_broken = magic != MAGIC || size < FILE_HEADER_SIZE;
	return size;
}

static void read_lines(struct jitdump *dump, struct jit_codes *codes, struct cursor in)
{
	uint32_t file = 0;

	dump->lines_runtime_addr = cursor_u64(&in);
	dump->first_line = codes->lines.len;
	dump->line_count = 0;
	for (uint64_t left = cursor_u64(&in); left && codes->lines.len < MOST_LINES; left--) {
		uint64_t offset = cursor_u64(&in) - dump->lines_runtime_addr;
		uint32_t line = cursor_u32(&in);

		cursor_u32(&in); /* the column */
		const char *name = cursor_string(&in);

		if (in.failed || (dump->line_count && offset < VEC_LAST(&codes->lines).offset))
			break;
		/* 0xff stands for the name before. */
		if (!dump->line_count || strcmp(name, "\xff") != 0)
			file = jit_codes_keep_string(codes, name, strlen(name));
		VEC_PUSH(&codes->lines, (struct jit_line){ offset, line, file });
		dump->line_count++;
	}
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
		struct jit_line *lines = codes->lines.items + dump->first_line;

		code.first_line = dump->first_line;
		code.line_count = dump->line_count;
		dump->line_count = 0;
		if (jit_name_is_v8(name) && lines[0].offset >= V8_LINE_BIAS)
			for (size_t i = 0; i < code.line_count; i++)
				lines[i].offset -= V8_LINE_BIAS;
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
		/* What has been written cannot lie in the future: it is on another clock. */
		if (!dump->has_times || time_ns > now_ns)
			time_ns = 0;
		if (kind == RECORD_LOAD)
			read_load(dump, codes, record, time_ns);
		else if (kind == RECORD_MOVE)
			read_move(dump, codes, record, time_ns);
		else if (kind == RECORD_LINES)
			read_lines(dump, codes, record);
	}
	return used;
}

void jitdump_free(struct jitdump *dump)
{
	hashmap_free(&dump->by_index);
	*dump = (struct jitdump){ 0 };
}
