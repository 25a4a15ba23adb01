#include "runtimes/beam/sift.h"

/* What the scheduler does for the process, by the native function that it has called. */
enum work {
	WORK_NONE,      /* a dirty scheduler is between two processes */
	WORK_GENERATED, /* it has called none */
	WORK_CALLED,    /* for the process's code, which waits at some instruction */
	WORK_RECEIVE,   /* the same, and shared code has noted that instruction in the process */
	WORK_NIF,
	WORK_BIF,
};

struct sifting {
	struct beam_modules *modules;
	struct target_memory *memory;
	const struct runtime_entry *next;
	const struct runtime_entry *end; /* of the candidates */
	uint8_t runtime;
	runtime_entry_list kept;
	bool is_whole;
};

enum finding {
	NOT_IN_FUNCTION,
	IN_FUNCTION,
	IN_UNKNOWN_MODULE,
};

static enum work find_work(const struct beam_file *file, struct native_stack native)
{
	size_t loop = 0;

	while (loop < native.count && !native.frames[loop].is_loop)
		loop++;
	if (loop == native.count)
		return WORK_NONE;

	bool is_dirty = native.frames[loop].elf_addr;

	if (!loop)
		return is_dirty ? WORK_NONE : WORK_GENERATED;

	uint64_t callee = native.frames[loop - 1].elf_addr;

	/* These name the NIF in the process before they call anything. */
	if (beam_extent_holds(file->symbols[BEAM_SYMBOL_CALL_NIF], callee) ||
	    beam_extent_holds(file->symbols[BEAM_SYMBOL_CALL_DIRTY_NIF], callee))
		return loop > 1 ? WORK_NIF : WORK_BIF;
	if (beam_extent_holds(file->symbols[BEAM_SYMBOL_RECEIVE], callee))
		return WORK_RECEIVE;
	if (!is_dirty || beam_extent_holds(file->symbols[BEAM_SYMBOL_DIRTY_TASK], callee))
		return WORK_CALLED;
	return beam_extent_holds(file->symbols[BEAM_SYMBOL_CALL_DIRTY_BIF], callee) ? WORK_BIF : WORK_NONE;
}

/* NULL after the last candidate. */
static const struct runtime_entry *peek(const struct sifting *sifting)
{
	return sifting->next < sifting->end ? sifting->next : NULL;
}

/* The next candidate if it is of that kind, or NULL. */
static const struct runtime_entry *take(struct sifting *sifting, enum beam_code_kind kind)
{
	return peek(sifting) && sifting->next->code_kind == kind ? sifting->next++ : NULL;
}

static enum finding find_place(const struct sifting *sifting, const struct runtime_entry *entry,
			       struct beam_place *place)
{
	if (!entry || entry->code_kind == BEAM_MARK)
		return NOT_IN_FUNCTION;
	if (entry->code_kind == BEAM_UNKNOWN)
		return IN_UNKNOWN_MODULE;

	struct beam_module *module = beam_modules_find(sifting->modules, entry, sifting->memory);

	if (!module)
		return IN_UNKNOWN_MODULE;
	return beam_place_find(module, entry->native_frame, place) ? IN_FUNCTION : NOT_IN_FUNCTION;
}

static struct runtime_entry *keep(struct sifting *sifting, enum beam_code_kind kind)
{
	VEC_PUSH(
		&sifting->kept,
		(struct runtime_entry){ .code_kind = kind, .type = ENTRY_HEAP, .runtime = sifting->runtime });
	sifting->is_whole &= kind != BEAM_UNKNOWN;
	return &VEC_LAST(&sifting->kept);
}

static void keep_function(struct sifting *sifting, struct beam_place place)
{
	struct beam_location location = beam_place_location(place);
	struct runtime_entry *entry = keep(sifting, BEAM_FUNCTION);

	entry->native_frame = place.module->functions.items[place.function].offset;
	entry->id = (place.module->image.start + entry->native_frame) | (uint64_t)location.file
										<< BEAM_FILE_SHIFT;
	entry->check = place.module->hash;
	entry->position = location.line;
}

/* False if the candidate is no frame. */
static bool keep_caller(struct sifting *sifting, const struct runtime_entry *entry)
{
	struct beam_place place;
	enum finding finding = find_place(sifting, entry, &place);

	if (finding == IN_FUNCTION)
		keep_function(sifting, place);
	else if (finding == IN_UNKNOWN_MODULE)
		keep(sifting, BEAM_UNKNOWN);
	return finding != NOT_IN_FUNCTION;
}

static bool is_aligned(const struct runtime_entry *entry)
{
	return (entry->id + 1) % 4 == 0;
}

/* Each frame but the innermost has set all its variables, so any return address in it is a true one. */
static void keep_callers(struct sifting *sifting, uint64_t last_addr)
{
	for (const struct runtime_entry *entry; (entry = peek(sifting)); sifting->next++)
		if ((entry->code_kind != BEAM_RETURN || (is_aligned(entry) && entry->id != last_addr)) &&
		    keep_caller(sifting, entry))
			last_addr = entry->id;
}

/* Passes the candidates in a frame that begins at the word `first`. False unless it ends as its code says. */
static bool pass_frame(struct sifting *sifting, const struct beam_frame_size *size, uint32_t first)
{
	if (BEAM_IS_ARM64 && !size->words)
		return true;

	uint32_t return_at = first + size->words - BEAM_IS_ARM64;

	while (peek(sifting) && sifting->next->code_kind != BEAM_UNKNOWN &&
	       sifting->next->position < return_at)
		sifting->next++;
	return !size->is_exact || (peek(sifting) && sifting->next->position == return_at);
}

/*
 * Keeps the function whose frame begins at the word `first`, and all its callers. False if they are missing.
 */
static bool keep_from(struct sifting *sifting, struct beam_place place, uint32_t first,
		      const struct runtime_entry *link)
{
	const struct beam_frame_size *size = beam_place_frame_size(place);
	uint64_t last_addr = place.module->image.start + place.offset;

	keep_function(sifting, place);
	if (!size || !pass_frame(sifting, size, first))
		return false;
	if (BEAM_IS_ARM64 && !size->words && keep_caller(sifting, link))
		last_addr = link->id;
	keep_callers(sifting, last_addr);
	return true;
}

/*
 * For shared code, which a function may have called or jumped to. A jump with no frame left is like a tail
 * call. But after a wait or an exception, the stack may begin with the variables of a function that nothing
 * names.
 */
static bool keep_from_stack(struct sifting *sifting)
{
	struct beam_place place;
	enum finding finding;

	while (!(finding = find_place(sifting, peek(sifting), &place)) && take(sifting, BEAM_RETURN))
		continue;

	const struct runtime_entry *entry = peek(sifting);

	if (finding == IN_UNKNOWN_MODULE)
		return false;
	if (entry && entry->position > sifting->modules->layout->has_frame_pointers &&
	    (!finding || is_aligned(entry)))
		keep(sifting, BEAM_UNKNOWN);
	if (!finding) {
		keep_callers(sifting, 0);
		return true;
	}
	sifting->next++;
	return keep_from(sifting, place, entry->position + 1, NULL);
}

/* False if the outer frames are missing. */
static bool keep_frames(struct sifting *sifting, enum work work)
{
	const struct runtime_entry *nif = take(sifting, BEAM_NIF);
	const struct runtime_entry *running = take(sifting, BEAM_RUNNING);
	const struct runtime_entry *link = take(sifting, BEAM_LINK);
	const struct runtime_entry *resume = take(sifting, BEAM_RESUME);
	struct beam_place place;

	if (work == WORK_NONE)
		return true;
	if (work == WORK_NIF && nif)
		VEC_PUSH(&sifting->kept, *nif);
	if (work == WORK_NIF || work == WORK_BIF) {
		keep_callers(sifting, 0);
		return true;
	}

	enum finding finding = find_place(sifting, work == WORK_RECEIVE && resume ? resume : running, &place);

	if (finding == IN_FUNCTION && work == WORK_GENERATED && beam_place_is_stub(place))
		finding = NOT_IN_FUNCTION;
	if (finding)
		return finding == IN_FUNCTION && keep_from(sifting, place, 0, link);
	if (work == WORK_GENERATED)
		keep(sifting, BEAM_STUB);
	/* The link register may still hold what the last function has pushed. */
	if (link && !(peek(sifting) && sifting->next->id == link->id))
		finding = find_place(sifting, link, &place);
	if (finding)
		return finding == IN_FUNCTION && keep_from(sifting, place, 0, NULL);
	return keep_from_stack(sifting);
}

bool beam_sift(struct beam_modules *modules, const struct beam_file *file, runtime_entry_list *entries,
	       struct native_stack native, struct target_memory *memory)
{
	size_t count = 0;

	while (count < entries->len && entries->items[count].type == ENTRY_HEAP)
		count++;
	if (!count)
		return true;
	/* A scan that has not reached the stack's end may have read something else. */
	if (count == entries->len) {
		entries->len = 0;
		return false;
	}

	struct sifting sifting = {
		modules,         memory, entries->items, entries->items + count, entries->items->runtime,
		.is_whole = true
	};

	beam_modules_prune(modules);
	/* Without their markers, the frames count as cut. */
	if (keep_frames(&sifting, find_work(file, native)))
		VEC_APPEND(&sifting.kept, sifting.end, entries->len - count);
	else
		sifting.is_whole = false;
	VEC_FREE(entries);
	*entries = sifting.kept;
	return sifting.is_whole;
}
