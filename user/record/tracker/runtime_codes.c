#include "record/tracker/runtime_codes.h"

/* A function that no sample has had for this long is forgotten, and named again if it returns. */
#define FORGET_AFTER_NS (5 * NS_PER_SECOND)
#define MAX_KNOWN_CODES 65536
#define MAX_LINES_BYTES (32U << 20)
#define MAX_KNOWN_POSITIONS 131072
#define RECENT_FRAMES 7

struct known_position {
	runtime_call_list inlined;
	uint32_t line;

	uint64_t window_serial; /* of the frames */
	frame_id_list frames;
};

struct known_code {
	const struct runtime *runtime;
	struct runtime_code code;
	struct hashmap positions; /* plus one */
	uint64_t used_ns;
	uint64_t since_ns; /* the earliest moment at which it is known to have existed */

	uint64_t window_serial; /* of the rest */
	function_id function;
	struct recent_frame {
		uint32_t position; /* plus one; 0 for none */
		frame_id frame;
	} recent_frames[RECENT_FRAMES];
};

static void forget_positions(struct runtime_codes *codes, struct known_code *known)
{
	HASHMAP_EACH(entry, &known->positions) {
		struct known_position *position = entry->pointer;

		VEC_EACH(call, &position->inlined) {
			free(call->name);
			free(call->file);
		}
		VEC_FREE(&position->inlined);
		VEC_FREE(&position->frames);
		free(position);
	}
	codes->position_count -= known->positions.len;
	hashmap_free(&known->positions);
}

static void forget_codes(struct runtime_codes *codes, uint64_t before_ns)
{
	struct hashmap kept = { 0 };

	HASHMAP_EACH(entry, &codes->by_key) {
		struct known_code *known = entry->pointer;

		if (known->used_ns >= before_ns) {
			hashmap_put_pointer(&kept, entry->key, known);
			continue;
		}
		forget_positions(codes, known);
		free(known->code.name);
		free(known->code.file);
		free(known->code.module);
		free(known->code.lines);
		codes->lines_bytes -= known->code.lines_size;
		free(known);
	}
	hashmap_free(&codes->by_key);
	codes->by_key = kept;
}

void runtime_codes_begin(struct runtime_codes *codes, const struct sample_record *record,
			 struct cursor attachments)
{
	if (record->time_ns > codes->pruned_ns + FORGET_AFTER_NS) {
		forget_codes(codes, codes->pruned_ns);
		codes->pruned_ns = record->time_ns;
	}
	codes->process_key = runtime_process_key(record);
	codes->time_ns = record->time_ns;
	codes->attachments = attachments;
	hashmap_free(&codes->sent);
	for (const struct attachment_record *sent; (sent = attachment_next(&attachments, ATTACHMENT_CODE));)
		hashmap_put_pointer(&codes->sent, sent->address, sent);
}

/* False for an entry of a walk over a copied stack, which has read the code later. */
static bool shows_the_sample(const struct runtime_codes *codes, const struct runtime_entry *entry)
{
	return (uintptr_t)entry >= (uintptr_t)codes->attachments.at &&
	       (uintptr_t)entry < (uintptr_t)codes->attachments.end;
}

struct known_code *runtime_codes_find(struct runtime_codes *codes, const struct runtime_instance *instance,
				      const struct runtime_entry *entry, struct target_memory *memory)
{
	uint64_t key = runtime_code_key(codes->process_key, entry);
	struct known_code *known = hashmap_get_pointer(&codes->by_key, key);

	if (!known) {
		const struct attachment_record *sent = hashmap_get_pointer(&codes->sent, entry->id);
		struct known_code fresh = { .runtime = instance->file->runtime };

		if (codes->by_key.len >= MAX_KNOWN_CODES || codes->lines_bytes >= MAX_LINES_BYTES ||
		    !fresh.runtime->describe(instance, entry,
					     sent ? cursor_over(sent + 1, sent->size) : cursor_over(NULL, 0),
					     memory, &fresh.code))
			return NULL;
		fresh.since_ns = host_now_ns(memory->host);
		known = xmemdup(&fresh, sizeof(fresh));
		codes->lines_bytes += known->code.lines_size;
		hashmap_put_pointer(&codes->by_key, key, known);
	}
	known->used_ns = codes->time_ns;
	if (shows_the_sample(codes, entry))
		known->since_ns = MIN(known->since_ns, codes->time_ns);
	return known->code.may_be_replaced && known->since_ns > codes->time_ns ? NULL : known;
}

enum generated_code runtime_code_generated(const struct known_code *known)
{
	return known->code.generated;
}

/* A script is its functions' module. Code without a file is in the module of all generated code. */
static function_id add_function(const struct known_code *known, const char *name, const char *path,
				struct profile *profile)
{
	string_id file = profile_string(profile, path);
	const char *module_path = known->code.module ?: path;
	const char *fileless = known->code.is_native ? known->runtime->unknown_frame : JIT_MODULE_NAME;
	struct profile_module module = {
		.name = profile_string(profile, module_path ? basename(module_path) : fileless),
		.path = profile_string(profile, module_path),
	};
	struct profile_function function = {
		.name = profile_string(profile, name),
		.module = profile_module(profile, module),
		.file = file,
		.kind = known->code.is_compiled ? KIND_JIT : KIND_INTERPRETED,
		.flags = known->code.is_dispatch ? FUNCTION_DISPATCH : 0,
		.language = profile_string(profile, known->runtime->language),
	};

	if (known->code.is_label)
		function = (struct profile_function){ .name = function.name, .kind = KIND_LABEL };
	return profile_function(profile, function);
}

static function_id add_unknown_function(const struct runtime *runtime, enum code_kind kind,
					struct profile *profile)
{
	struct profile_function function = {
		.name = profile_string(profile, runtime->unknown_frame),
		.kind = kind,
		.flags = FUNCTION_UNNAMED,
		.language = profile_string(profile, runtime->language),
	};

	return profile_function(profile, function);
}

static frame_id add_frame(struct profile *profile, function_id function, uint32_t line, uint32_t inline_depth)
{
	return profile_frame(profile, (struct profile_frame){ .address = NO_ADDRESS,
							      .function = function,
							      .line = line,
							      .inline_depth = inline_depth });
}

static void enter_window(struct known_code *known, struct window *window)
{
	if (known->window_serial == window->serial)
		return;
	known->window_serial = window->serial;
	known->function = add_function(known, known->code.name, known->code.file, window->profile);
	memset(known->recent_frames, 0, sizeof(known->recent_frames));
}

bool runtime_code_frame(struct known_code *known, uint32_t position, struct window *window, frame_id *frame)
{
	if (known->code.is_internal)
		return false;
	enter_window(known, window);

	struct recent_frame *recent = &known->recent_frames[position % RECENT_FRAMES];

	if (!recent->position || recent->position != position + 1) {
		uint32_t line = known->runtime->line_at ? known->runtime->line_at(&known->code, position) : 0;

		*recent = (struct recent_frame){ position + 1,
						 add_frame(window->profile, known->function, line, 0) };
	}
	*frame = recent->frame;
	return true;
}

static void add_frames(struct known_code *known, struct known_position *position, struct window *window)
{
	struct profile *profile = window->profile;
	uint32_t depth = position->inlined.len;

	enter_window(known, window);
	position->window_serial = window->serial;
	position->frames.len = 0;
	VEC_EACH(call, &position->inlined) {
		function_id function = call->name ? add_function(known, call->name, call->file, profile)
						  : add_unknown_function(known->runtime, KIND_JIT, profile);

		VEC_PUSH(&position->frames, add_frame(profile, function, call->line, depth--));
	}
	VEC_PUSH(&position->frames, add_frame(profile, known->function, position->line, 0));
}

const frame_id_list *runtime_code_expand(struct runtime_codes *codes, struct known_code *known,
					 const struct runtime_instance *instance,
					 const struct runtime_entry *entry, struct target_memory *memory,
					 struct window *window)
{
	frame_id frame;

	if (!known->runtime->expand || known->code.is_internal) {
		codes->plain.len = 0;
		if (runtime_code_frame(known, entry->position, window, &frame))
			VEC_PUSH(&codes->plain, frame);
		return &codes->plain;
	}

	struct known_position *position = hashmap_get_pointer(&known->positions, entry->position + 1ULL);

	if (!position) {
		if (codes->position_count >= MAX_KNOWN_POSITIONS)
			HASHMAP_EACH(other, &codes->by_key)
				forget_positions(codes, other->pointer);
		position = NEW(struct known_position);
		position->line =
			known->runtime->expand(instance, entry, &known->code, memory, &position->inlined);
		hashmap_put_pointer(&known->positions, entry->position + 1ULL, position);
		codes->position_count++;
	}
	if (position->window_serial != window->serial)
		add_frames(known, position, window);
	return &position->frames;
}

frame_id runtime_unknown_frame(const struct runtime *runtime, struct window *window)
{
	return add_frame(window->profile, add_unknown_function(runtime, KIND_INTERPRETED, window->profile), 0,
			 0);
}

void runtime_codes_free(struct runtime_codes *codes)
{
	forget_codes(codes, UINT64_MAX);
	VEC_FREE(&codes->plain);
	hashmap_free(&codes->sent);
}
