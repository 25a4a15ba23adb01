#include "record/tracker/interpreted.h"

#include <fcntl.h>

#include "host/procfs.h"
#include "record/stats.h"
#include "runtimes/asleep.h"

#define FORGET_CODE_AFTER_NS (4 * CODE_RESEND_NS)
#define MAX_KNOWN_CODES 65536

/* A larger step between two stack pointers is a change of stack. */
#define MAX_NATIVE_FRAME (1U << 24)

#define RECENT_LINES 7

struct known_code {
	struct interpreted_code code;
	uint64_t heard_ns;
	uint64_t window_serial; /* of `strings` */
	uint64_t strings;
	struct recent_line {
		uint32_t position; /* 0: none yet */
		uint32_t line;
	} recent_lines[RECENT_LINES];
};

/* What the steps of one merge share. */
struct merge {
	struct interpreted *interpreted;
	struct frames *frames;
	struct module *module; /* of the interpreter */
	struct string_home home;
	size_t next_entry;
	bool is_whole;
};

static void free_code(struct known_code *known)
{
	free(known->code.name);
	free(known->code.file);
	free(known->code.lines);
	free(known);
}

static void forget_codes(struct interpreted *interpreted, uint64_t before_ns)
{
	struct hashmap kept = { 0 };

	HASHMAP_EACH(entry, &interpreted->codes) {
		struct known_code *known = entry->pointer;

		if (known->heard_ns < before_ns)
			free_code(known);
		else
			hashmap_put_pointer(&kept, entry->key, known);
	}
	hashmap_free(&interpreted->codes);
	interpreted->codes = kept;
}

static void learn_codes(struct interpreted *interpreted, const struct runtime *runtime,
			struct cursor attachments, uint64_t time_ns)
{
	if (time_ns > interpreted->pruned_ns + FORGET_CODE_AFTER_NS) {
		forget_codes(interpreted, interpreted->pruned_ns);
		interpreted->pruned_ns = time_ns;
	}
	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_CODE));) {
		struct known_code *known = hashmap_get_pointer(&interpreted->codes, attachment->address);
		struct interpreted_code code;

		if (!known && interpreted->codes.len < MAX_KNOWN_CODES &&
		    runtime->parse_code(attachment + 1, attachment->size, &code)) {
			known = NEW(struct known_code);
			known->code = code;
			hashmap_put_pointer(&interpreted->codes, attachment->address, known);
		}
		if (known)
			known->heard_ns = time_ns;
	}
}

/* Those that BPF sent, then those of the frames that were walked here. None if some are missing. */
static void gather_stack_pointers(struct interpreted *interpreted, const struct frames *frames,
				  const struct sample *sample)
{
	struct cursor attachments = sample->attachments;
	size_t walked_in_kernel = frames->places.len - frames->stack_pointers.len;

	interpreted->stack_pointers.len = 0;
	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_STACK_POINTERS));)
		for (size_t i = 0; i < MIN(attachment->address, attachment->size / sizeof(uint32_t)); i++)
			VEC_PUSH(&interpreted->stack_pointers, ((const uint32_t *)(attachment + 1))[i]);
	if (interpreted->stack_pointers.len < walked_in_kernel) {
		interpreted->stack_pointers.len = 0;
		return;
	}
	interpreted->stack_pointers.len = walked_in_kernel;
	VEC_EACH(pointer, &frames->stack_pointers)
		VEC_PUSH(&interpreted->stack_pointers, *pointer);
}

static void gather_entries(struct interpreted *interpreted, struct cursor attachments)
{
	interpreted->entries.len = 0;
	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_INTERPRETED));)
		for (size_t i = 0; i < attachment->size / sizeof(struct runtime_entry); i++)
			VEC_PUSH(&interpreted->entries, ((const struct runtime_entry *)(attachment + 1))[i]);
}

static void add_unknown(struct merge *merge)
{
	string_id name =
		profile_string(merge->home.profile, merge->module->interpreter.runtime->unknown_frame);
	struct place place = { module_cache_fixed(merge->frames->modules, MODULE_INTERPRETED),
			       pack_pair(name, 0), UNKNOWN_FUNCTION };

	VEC_PUSH(&merge->interpreted->merged, place);
}

static void add_frame(struct merge *merge, const struct runtime_entry *entry)
{
	struct known_code *known = hashmap_get_pointer(&merge->interpreted->codes, entry->value);

	if (!known) {
		add_unknown(merge);
		return;
	}
	if (known->code.is_internal)
		return;
	if (known->window_serial != merge->home.window_serial) {
		known->window_serial = merge->home.window_serial;
		known->strings = pack_pair(profile_string(merge->home.profile, known->code.name),
					   profile_string(merge->home.profile, known->code.file));
	}

	struct recent_line *recent = &known->recent_lines[entry->position % RECENT_LINES];

	if (!recent->position || recent->position != entry->position)
		*recent = (struct recent_line){ entry->position, merge->module->interpreter.runtime->line_at(
									 &known->code, entry->position) };

	struct place place = { module_cache_fixed(merge->frames->modules, MODULE_INTERPRETED), known->strings,
			       recent->line };

	VEC_PUSH(&merge->interpreted->merged, place);
}

/* The position of the next anchor, or the end. */
static size_t end_of_group(const struct merge *merge)
{
	size_t at = merge->next_entry;

	while (at < merge->interpreted->entries.len &&
	       merge->interpreted->entries.items[at].type == ENTRY_FRAME)
		at++;
	return at;
}

/* Unless the instruction calls a function, what the interpreter runs for it is that instruction's own work.
 */
static void mark_bytecode_work(struct merge *merge, uint8_t operation)
{
	struct interpreted *interpreted = merge->interpreted;

	if (merge->module->interpreter.calling_operations[operation / 64] >> operation % 64 & 1)
		return;
	for (size_t i = interpreted->merged.len;
	     i > 0 && interpreted->merged.items[i - 1].module == merge->module; i--)
		interpreted->merged.items[i - 1].detail = BYTECODE_WORK;
}

static void add_group(struct merge *merge, size_t end)
{
	const struct runtime_entry *entries = merge->interpreted->entries.items;

	if (merge->next_entry < end)
		mark_bytecode_work(merge, entries[merge->next_entry].operation);
	for (; merge->next_entry < end; merge->next_entry++)
		add_frame(merge, &entries[merge->next_entry]);
	merge->next_entry++;
}

static bool is_anchored(const struct merge *merge, size_t end)
{
	return end < merge->interpreted->entries.len &&
	       merge->interpreted->entries.items[end].type == ENTRY_ANCHOR;
}

static bool holds(const struct merge *merge, size_t index, size_t anchor)
{
	const struct interpreted *interpreted = merge->interpreted;

	if (index + 1 >= interpreted->stack_pointers.len)
		return false;

	uint32_t bottom = interpreted->stack_pointers.items[index];
	uint32_t size = interpreted->stack_pointers.items[index + 1] - bottom;

	return size < MAX_NATIVE_FRAME && (uint32_t)interpreted->entries.items[anchor].value - bottom < size;
}

static void merge_places(struct merge *merge)
{
	const struct interpreter *interpreter = &merge->module->interpreter;
	const struct frames *frames = merge->frames;
	size_t end = end_of_group(merge);

	for (size_t i = 0; i < frames->places.len; i++) {
		struct place native = frames->places.items[i];
		bool is_loop = native.module == merge->module &&
			       native.addr - interpreter->loop_elf_addr < interpreter->loop_size;

		if (is_anchored(merge, end) && holds(merge, i, end)) {
			add_group(merge, end);
			end = end_of_group(merge);
			native.detail = native.module == merge->module ? BYTECODE_LOOP : native.detail;
		} else if (is_loop && !merge->is_whole && !is_anchored(merge, end)) {
			/* The walk ended in this call of the interpreter, or before it. */
			add_group(merge, end);
			add_unknown(merge);
			end = end_of_group(merge);
		}
		VEC_PUSH(&merge->interpreted->merged, native);
	}
	/* Under [incomplete], the callers that the native walk did not reach are still worth having. */
	for (; !stop_is_complete(frames->stop) && is_anchored(merge, end); end = end_of_group(merge))
		for (; merge->next_entry <= end; merge->next_entry++)
			if (merge->next_entry < end)
				add_frame(merge, &merge->interpreted->entries.items[merge->next_entry]);
}

void interpreted_merge(struct interpreted *interpreted, struct frames *frames, struct process *process,
		       const struct sample *sample, struct string_home home)
{
	const struct process_extras *extras = process->owner_data;

	if (!extras || !extras->interpreter || !frames->places.len ||
	    sample->record->stop == STOP_FRAME_POINTERS)
		return;

	CLEANUP(buffer_free) struct buffer own_attachments = { 0 };
	struct merge merge = { interpreted, frames, .module = extras->interpreter, .home = home };
	struct cursor attachments = sample->attachments;

	if (sample->record->flags & RECORD_SCANNED) {
		AUTO_CLOSE int fd = procfs_open(sample->record->tid, "mem", O_RDONLY);

		if (!interpreted->walker)
			interpreted->walker = NEW(struct asleep_walker);
		asleep_walk(interpreted->walker, merge.module->interpreter.runtime, &extras->runtime,
			    sample->record, fd, &own_attachments);
		attachments = cursor_over(own_attachments.data, own_attachments.len);
	}
	learn_codes(interpreted, merge.module->interpreter.runtime, attachments, sample->record->time_ns);
	gather_stack_pointers(interpreted, frames, sample);
	gather_entries(interpreted, interpreted->stack_pointers.len ? attachments : cursor_over(NULL, 0));
	merge.is_whole = interpreted->entries.len && VEC_LAST(&interpreted->entries).type == ENTRY_END;
	interpreted->merged.len = 0;
	merge_places(&merge);
	frames->places.len = 0;
	VEC_EACH(place, &interpreted->merged)
		VEC_PUSH(&frames->places, *place);
}

void interpreted_free(struct interpreted *interpreted)
{
	forget_codes(interpreted, UINT64_MAX);
	VEC_FREE(&interpreted->entries);
	VEC_FREE(&interpreted->stack_pointers);
	VEC_FREE(&interpreted->merged);
	free(interpreted->walker);
}
