/* The frames of one task. */
#include "runtimes/python/asyncio_parts.h"
#include "runtimes/python/walk.h"

#define MAX_KNOWN_RULES 65536
#define NO_RULE 1
#define MAX_SEARCHED_FRAMES 16384 /* of all threads together */

/* Of a generator. From 3.13, one that has merely yielded has a lower state. */
#define FRAME_SUSPENDED (-1)
#define FRAME_EXECUTING 0
#define RESUME_AFTER_YIELD_FROM 2

static int state_of(struct asyncio *asyncio, uint64_t generator)
{
	return (int8_t)asyncio_number(asyncio, generator + asyncio->awaits->generator_state, 1);
}

static bool has_frame(enum object_kind kind)
{
	return kind == OBJECT_COROUTINE || kind == OBJECT_GENERATOR;
}

/* What a suspended frame awaits is on top of its stack. Until 3.12, only the argument of the instruction that
 * will resume it tells an await from a plain yield. */
static uint64_t awaited_by(struct asyncio *asyncio, uint64_t frame, enum object_kind kind)
{
	const struct python_await_layout *awaits = asyncio->awaits;

	if (kind == OBJECT_GENERATOR && asyncio->layout.minor <= 12 &&
	    asyncio_number(asyncio, asyncio_word(asyncio, frame + asyncio->layout.frame_instruction) + 3, 1) <
		    RESUME_AFTER_YIELD_FROM)
		return 0;

	uint64_t top =
		asyncio->layout.minor >= 14
			? asyncio_word(asyncio, frame + awaits->frame_top)
			: frame + awaits->frame_locals +
				  WORD * asyncio_number(asyncio, frame + awaits->frame_top, sizeof(int32_t));

	return asyncio_word(asyncio, top - WORD) & ~REFERENCE_TAGS;
}

enum chain_result asyncio_add_suspended(struct asyncio *asyncio, uint64_t task)
{
	uint64_t awaitable = asyncio_word(asyncio, task + asyncio->tasks.coroutine);

	for (size_t depth = 0; awaitable && depth < MAX_AWAIT_DEPTH; depth++) {
		enum object_kind kind = asyncio_kind(asyncio, awaitable);
		uint64_t frame = awaitable + asyncio->awaits->generator_frame;

		if (kind == OBJECT_WRAPPER) {
			awaitable = asyncio_word(asyncio, awaitable + asyncio->layout.object_size);
			continue;
		}
		if (!has_frame(kind)) {
			if (kind != OBJECT_FUTURE_ITERATOR)
				VEC_PUSH(&asyncio->frames,
					 (struct chain_frame){ .kind = PYTHON_UNKNOWN_AWAITABLE });
			return CHAIN_SUSPENDED;
		}

		int state = state_of(asyncio, awaitable);

		if (state >= FRAME_EXECUTING)
			return depth ? CHAIN_BROKEN : CHAIN_RUNNING;
		VEC_PUSH(&asyncio->frames, (struct chain_frame){ .runtime_addr = frame });
		awaitable = state == FRAME_SUSPENDED ? awaited_by(asyncio, frame, kind) : 0;
	}
	return awaitable ? CHAIN_BROKEN : CHAIN_SUSPENDED;
}

static void reverse_from(struct asyncio *asyncio, size_t first)
{
	for (size_t low = first, high = asyncio->frames.len; low + 1 < high; low++, high--) {
		struct chain_frame frame = asyncio->frames.items[low];

		asyncio->frames.items[low] = asyncio->frames.items[high - 1];
		asyncio->frames.items[high - 1] = frame;
	}
}

/* Adds what a thread has called from `outermost` on. False if it is not there. */
static bool add_callees_on(struct asyncio *asyncio, uint64_t thread, uint64_t outermost, size_t *frames_left)
{
	runtime_host *host = asyncio->host;
	size_t first = asyncio->frames.len;
	uint64_t frame = python_read_thread(host, thread) ? python_state(host)->search.candidate.frame : 0;

	for (size_t depth = 0; frame && depth < MAX_AWAIT_DEPTH && *frames_left; depth++, --*frames_left) {
		if (frame == outermost) {
			reverse_from(asyncio, first);
			return true;
		}
		if (!python_read_frame(host, frame))
			break;
		VEC_PUSH(&asyncio->frames,
			 (struct chain_frame){ frame, .is_entry = python_is_entry_frame(host) });
		frame = runtime_word(host, frame + asyncio->layout.frame_previous);
	}
	asyncio->frames.len = first;
	return false;
}

static void add_callees(struct asyncio *asyncio, uint64_t outermost)
{
	const struct python_layout *layout = &asyncio->layout;
	uint64_t thread = runtime_word(asyncio->host, asyncio->interpreter + layout->interpreter_threads);
	size_t frames_left = MAX_SEARCHED_FRAMES;

	for (size_t i = 0; thread && i < MAX_PYTHON_THREADS && frames_left &&
			   !add_callees_on(asyncio, thread, outermost, &frames_left);
	     i++)
		thread = runtime_word(asyncio->host, thread + layout->thread_next);
}

/* A function that has returned leaves its frame behind, but not in the middle of a call. */
static bool is_calling(struct asyncio *asyncio, uint64_t frame)
{
	uint64_t instruction = asyncio_word(asyncio, frame + asyncio->layout.frame_instruction);
	uint64_t operation = target_memory_number(asyncio->host->memory, instruction, 1);

	return asyncio->calling_operations[operation / 64] >> operation % 64 & 1;
}

static bool is_executing(struct asyncio *asyncio, uint64_t frame)
{
	uint64_t generator = frame - asyncio->awaits->generator_frame;

	return has_frame(asyncio_kind(asyncio, generator)) && state_of(asyncio, generator) == FRAME_EXECUTING;
}

/* Notes what ties the frames from `first` to just before `end` to their callers. False if one is not tied. */
static bool note_calls(struct asyncio *asyncio, size_t first, size_t end)
{
	const struct python_layout *layout = &asyncio->layout;

	for (const struct chain_frame *frame = asyncio->frames.items + first;
	     frame < asyncio->frames.items + end; frame++) {
		if (asyncio_word(asyncio, frame->runtime_addr + layout->frame_previous) !=
		    frame[-1].runtime_addr)
			return false;
		if (!frame[-1].is_entry)
			asyncio_word(asyncio, frame[-1].runtime_addr + layout->frame_instruction);
	}
	return true;
}

/*
 * A task that blocks its loop stands still in a call, and gets all its frames. A busy one's change too fast
 * to be read from outside, so it keeps only its coroutines, each of which says itself that it is running.
 */
void asyncio_add_running(struct asyncio *asyncio, uint64_t task)
{
	uint64_t outermost =
		asyncio_word(asyncio, task + asyncio->tasks.coroutine) + asyncio->awaits->generator_frame;

	VEC_PUSH(&asyncio->frames, (struct chain_frame){ .runtime_addr = outermost });

	size_t first = asyncio->frames.len, end = first, before = asyncio->witness.len;

	add_callees(asyncio, outermost);
	if (!VEC_LAST(&asyncio->frames).is_entry && note_calls(asyncio, first, asyncio->frames.len) &&
	    is_calling(asyncio, VEC_LAST(&asyncio->frames).runtime_addr) &&
	    witness_holds(&asyncio->witness, asyncio->host->memory, before))
		return;
	asyncio->witness.len = before;
	for (size_t i = first; i < asyncio->frames.len; i++) {
		if (asyncio->frames.items[i].is_entry)
			continue;
		if (!is_executing(asyncio, asyncio->frames.items[i].runtime_addr) ||
		    !note_calls(asyncio, end, i + 1))
			break;
		end = i + 1;
		before = asyncio->witness.len;
	}
	asyncio->witness.len = before;
	asyncio->frames.len = end;
	VEC_LAST(&asyncio->frames).may_move = true;
}

/* The rule for the code that python_read_code() has just read. */
static const struct reason_rule *rule_of_code(struct asyncio *asyncio)
{
	uint64_t id = python_state(asyncio->host)->code_id;

	if (!hashmap_get(&asyncio->rules, id)) {
		if (!python_read_names(asyncio->host))
			return NULL;

		AUTO_FREE char *name = runtime_text_decode(&python_attachment(asyncio->host)->name);
		AUTO_FREE char *file = runtime_text_decode(&python_attachment(asyncio->host)->file);
		const struct reason_rule *rule = name && file ? asyncio_rule(file, name) : NULL;

		if (asyncio->rules.len >= MAX_KNOWN_RULES)
			hashmap_free(&asyncio->rules);
		if (rule)
			hashmap_put_pointer(&asyncio->rules, id, rule);
		else
			hashmap_put(&asyncio->rules, id, NO_RULE);
	}
	return hashmap_get(&asyncio->rules, id) == NO_RULE ? NULL : hashmap_get_pointer(&asyncio->rules, id);
}

/*
 * Leaves the frame and its code in the walk's blocks. A frame that stands still keeps its code alive, but a
 * cached page may show other code that had the address before.
 */
static bool read_frame(struct asyncio *asyncio, const struct chain_frame *frame)
{
	const struct python_layout *layout = &asyncio->layout;
	runtime_host *host = asyncio->host;
	uint64_t code = asyncio_word(asyncio, frame->runtime_addr + layout->frame_code) & ~REFERENCE_TAGS;

	if (!frame->may_move)
		asyncio_word(asyncio, frame->runtime_addr + layout->frame_instruction);
	target_memory_expire(host->memory, code, python_facts(host)->code_size);
	target_memory_expire(host->memory, runtime_word(host, code + layout->code_name),
			     layout->string_wide_data);
	return python_read_frame(host, frame->runtime_addr) && python_frame_code(host) == code &&
	       python_read_code(host, code);
}

bool asyncio_report_frames(struct asyncio *asyncio, enum task_reason *reason)
{
	runtime_host *host = asyncio->host;
	bool wants_reason = true;

	asyncio->is_in_join = false;
	python_state(host)->code = PYTHON_NO_CODE;
	python_state(host)->is_innermost = false;
	for (size_t i = asyncio->frames.len; i-- > 0;) {
		const struct chain_frame *frame = &asyncio->frames.items[i];

		if (frame->is_entry)
			continue;
		if (frame->kind != PYTHON_FUNCTION) {
			wants_reason &= frame->kind != PYTHON_AWAITED_TASK;
			python_add_label(host, frame->kind,
					 runtime_mix(host->runtime.process_key, frame->kind));
			continue;
		}
		if (!read_frame(asyncio, frame))
			return false;

		const struct reason_rule *rule = wants_reason ? rule_of_code(asyncio) : NULL;

		*reason = rule ? rule->reason : *reason;
		asyncio->is_in_join |= rule && rule->reason == REASON_TASKS;
		wants_reason = rule && rule->is_general;
		if (!python_add_frame(host))
			return false;
	}
	return true;
}
