/* A safepoint gives a return address its exit, and the exit has a translation, which lists the frames. */
#include "runtimes/v8/maglev.h"

#include "base/cursor.h"

#define SAFEPOINT_HEADER_SIZE 16
#define MAX_SAFEPOINTS 8192
#define MAX_FRAMES 32768
#define MAX_OPERATIONS (1 << 20)

/* The opcodes of a translation start with these. */
enum {
	INTERPRETED_FRAME_WITH_RETURN,
	INTERPRETED_FRAME,
	LAST_JAVASCRIPT_FRAME = 3,
};

struct translations {
	const char *operand_counts; /* a digit for each opcode */
	size_t opcode_count;
	struct buffer bytes;
	uint32_t operations_left;
};

struct operation {
	uint8_t opcode;
	uint64_t operands[3]; /* the first ones */
};

/*
 * The last opcode repeats a number of operations. Any higher byte is short for it, and has the number in it.
 */
static struct operation next_operation(struct translations *all, struct cursor *cursor)
{
	struct operation operation = { .opcode = cursor_u8(cursor) };

	if (!all->operations_left)
		cursor_fail(cursor);
	all->operations_left -= all->operations_left != 0;
	if (operation.opcode >= all->opcode_count)
		return (struct operation){ all->opcode_count - 1, { operation.opcode - all->opcode_count } };
	for (size_t i = 0; i < (size_t)all->operand_counts[operation.opcode] - '0'; i++) {
		uint64_t operand = cursor_uleb(cursor);

		if (i < ARRAY_LEN(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

/* The sign is the lowest bit. */
static int32_t signed_operand(uint64_t bits)
{
	int32_t size = (int32_t)(bits >> 1 & INT32_MAX);

	return bits & 1 ? -size : size;
}

static struct cursor translation_at(const struct translations *all, uint64_t index)
{
	struct cursor cursor = cursor_over(all->bytes.data, all->bytes.len);

	cursor_take(&cursor, index);
	return cursor;
}

/* Its first operation says how far back its model is, whose operations it may repeat, and how many frames of
 * JavaScript it has. */
static bool add_frames(struct translations *all, uint32_t index, struct v8_maglev_calls *found)
{
	struct cursor own = translation_at(all, index);
	struct operation begin = next_operation(all, &own);
	struct cursor model = translation_at(all, index - begin.operands[0]);
	uint64_t repeats = 0;

	next_operation(all, &model);
	for (int32_t left = signed_operand(begin.operands[2]); left > 0 && !own.failed;) {
		struct operation repeated = next_operation(all, &model);
		struct operation operation = repeats ? repeated : next_operation(all, &own);

		if (!repeats && operation.opcode == all->opcode_count - 1) {
			repeats = operation.operands[0];
			operation = repeated;
		}
		if ((repeats && model.failed) || found->frames.len >= MAX_FRAMES)
			return false;
		repeats -= repeats != 0;
		left -= operation.opcode <= LAST_JAVASCRIPT_FRAME;
		if (operation.opcode <= INTERPRETED_FRAME)
			VEC_PUSH(&found->frames,
				 (struct v8_maglev_frame){ signed_operand(operation.operands[1]),
							   signed_operand(operation.operands[0]) });
	}
	return !own.failed;
}

static int compare_calls(const void *a, const void *b)
{
	return COMPARE(((const struct v8_maglev_call *)a)->return_offset,
		       ((const struct v8_maglev_call *)b)->return_offset);
}

/* The safepoints follow the instructions. */
void v8_maglev_read(struct v8_heap *heap, uint64_t stream, uint64_t code, struct v8_maglev_calls *found)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t deopt_data = v8_heap_field(heap, code, layout->code_data);
	uint64_t table = layout->stream_size + v8_heap_int(heap, code, layout->code_size);
	uint64_t header = v8_heap_field(heap, stream, table + layout->safepoint_count);
	uint32_t count = header;
	uint32_t format = header >> 32;
	size_t pc_size = format >> 4 & 7, exit_size = format >> 7 & 7;
	size_t entry_size = 2 * pc_size + exit_size + 1 + (format >> 1 & 7);
	struct translations all = { layout->operand_counts, strlen(layout->operand_counts),
				    .operations_left = MAX_OPERATIONS };
	CLEANUP(buffer_free) struct buffer entries = { 0 };

	if (!(format & 1) || !all.opcode_count || count > MAX_SAFEPOINTS)
		return;
	v8_heap_copy(heap, stream, table + SAFEPOINT_HEADER_SIZE, count * entry_size, &entries);
	v8_heap_bytes(heap, v8_heap_field(heap, deopt_data, V8_ARRAY_DATA), V8_ARRAY_DATA, &all.bytes);
	for (struct cursor cursor = cursor_over(entries.data, entries.len);
	     cursor_left(&cursor) && !heap->failed;) {
		struct cursor entry = cursor_split(&cursor, entry_size);
		struct v8_maglev_call call = { cursor_unsigned(&entry, pc_size), found->frames.len, 0 };
		uint32_t exit =
			cursor_unsigned(&entry, exit_size); /* these two are one higher, so that 0 is none */
		uint32_t exit_offset = cursor_unsigned(&entry, pc_size);

		if (!exit || !add_frames(&all,
					 v8_heap_deopt_number(heap, deopt_data,
							      V8_EXIT_FIELD(exit - 1, V8_EXIT_TRANSLATION)),
					 found))
			continue;
		call.frame_count = found->frames.len - call.first_frame;
		VEC_PUSH(&found->calls, call);
		call.return_offset = exit_offset - 1;
		if (exit_offset)
			VEC_PUSH(&found->calls, call);
	}
	VEC_SORT(&found->calls, compare_calls);
	buffer_free(&all.bytes);
}

void v8_maglev_free(struct v8_maglev_calls *found)
{
	VEC_FREE(&found->calls);
	VEC_FREE(&found->frames);
}
