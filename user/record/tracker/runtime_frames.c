#include "record/tracker/runtime_frames.h"

#include "record/stats.h"

/* A frame that is further than this from the start of a function is not looked up. */
#define MAX_METHOD_BYTES 65536

/* What the steps of one merge share. */
struct merge {
	struct runtime_frames *own;
	struct frames *frames;
	const struct process_runtimes *runtimes;
	struct window *window;
	struct module *named; /* MODULE_RUNTIME */
	const struct process *process;
	uint64_t time_ns;
};

static struct place named_place(const struct merge *merge, frame_id frame)
{
	return (struct place){ .module = merge->named, .frame = frame };
}

static struct known_code *code_of(const struct merge *merge, size_t runtime,
				  const struct runtime_entry *entry)
{
	return runtime_codes_find(&merge->own->codes, &merge->runtimes->all.items[runtime].instance, entry,
				  &merge->frames->target);
}

/* A frame that stays unnamed may still get a name from the process's perf map or jitdump. */
static void name_stepped(const struct merge *merge, size_t runtime, const struct runtime_entry *entry)
{
	struct runtime_frames *own = merge->own;

	if (entry->native_frame >= merge->frames->places.len)
		return;

	struct place *place = &merge->frames->places.items[entry->native_frame];
	struct known_code *known = code_of(merge, runtime, entry);
	const struct attached_runtime *attached = &merge->runtimes->all.items[runtime];
	bool is_embedded = place->module == attached->module;

	if (entry->type == ENTRY_STEPPED_LOOP)
		VEC_PUSH(&own->heaps[runtime].stepped_loops, entry->native_frame);
	if (place->module->kind == MODULE_JIT)
		place->module->is_stepped = true;
	/* The name of the interpreter's own code would hide that a function is missing. */
	if (!known && is_embedded)
		*place = named_place(merge,
				     runtime_unknown_frame(attached->instance.file->runtime, merge->window));
	if (!known || (!is_embedded && place->module->kind != MODULE_JIT))
		return;
	if (runtime_code_generated(known)) {
		place->generated_code = runtime_code_generated(known);
		return;
	}

	const frame_id_list *found = runtime_code_expand(&own->codes, known, &attached->instance, entry,
							 &merge->frames->target, merge->window);

	if (!found->len)
		return;
	*place = named_place(merge, VEC_LAST(found));
	for (size_t i = 0;
	     merge->frames->modules->plan->settings->symbols.wants_inlined && i + 1 < found->len; i++)
		VEC_PUSH(&own->inlined, (struct inlined_frame){ entry->native_frame, found->items[i] });
}

static bool is_stepped(const struct runtime_entry *entry)
{
	return entry->type == ENTRY_STEPPED || entry->type == ENTRY_STEPPED_LOOP;
}

/* The entries are all of one runtime, and all stepped or all not. */
static void take_run(const struct merge *merge, const struct runtime_entry *entries, size_t count)
{
	size_t runtime = 0;

	while (runtime < merge->runtimes->all.len &&
	       merge->runtimes->all.items[runtime].instance.file->kind != entries->runtime)
		runtime++;
	if (runtime == merge->runtimes->all.len)
		return;
	if (is_stepped(entries)) {
		for (size_t i = 0; i < count; i++)
			name_stepped(merge, runtime, &entries[i]);
		return;
	}
	VEC_APPEND(&merge->own->heaps[runtime].entries, entries, count);
}

/* A function's text comes only with this sample, even if its frame finds no place in it. Callers come first,
 * because in Lua they hold the names of their callees. */
static void describe_sent(const struct merge *merge, size_t runtime)
{
	const runtime_entry_list *entries = &merge->own->heaps[runtime].entries;

	for (size_t i = entries->len; merge->own->codes.sent.len && i; i--)
		if (entries->items[i - 1].type == ENTRY_HEAP)
			code_of(merge, runtime, &entries->items[i - 1]);
}

static void take_entries(const struct merge *merge, struct cursor attachments)
{
	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_RUNTIME_FRAMES));) {
		const struct runtime_entry *run = (const struct runtime_entry *)(attachment + 1);
		const struct runtime_entry *end = run + attachment->size / sizeof(*run);

		for (const struct runtime_entry *next = run; run < end; run = next) {
			while (next < end && next->runtime == run->runtime &&
			       is_stepped(next) == is_stepped(run))
				next++;
			take_run(merge, run, next - run);
		}
	}
}

/* Those that BPF sent, then those of the frames that were walked here. False if some are missing. */
static bool gather_stack_pointers(const struct merge *merge, struct cursor attachments)
{
	const struct frames *frames = merge->frames;
	size_t walked_in_kernel = frames->places.len - frames->stack_pointers.len;
	size_t known = 0;

	VEC_RESIZE(&merge->own->native, frames->places.len);

	struct native_frame *native = merge->own->native.items;

	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_STACK_POINTERS));) {
		if (attachment->address != known)
			continue;
		for (size_t i = 0; i < attachment->size / sizeof(uint32_t) && known < walked_in_kernel; i++)
			native[known++].stack_pointer = ((const uint32_t *)(attachment + 1))[i];
	}
	for (size_t i = 0; i < frames->stack_pointers.len; i++)
		native[walked_in_kernel + i].stack_pointer = frames->stack_pointers.items[i];
	return known == walked_in_kernel;
}

static bool runs_function(const void *context, size_t index, uint64_t runtime_addr)
{
	const struct merge *merge = context;
	const struct place *place = &merge->frames->places.items[index];
	const struct mapping *mapping =
		address_space_find(&merge->process->space, runtime_addr, merge->time_ns);
	uint64_t start;

	return mapping && mapping->file && mapping->file->owner_data == place->module &&
	       place->module->unwinder &&
	       place->addr - (runtime_addr - mapping->file->bias) < MAX_METHOD_BYTES &&
	       unwinder_function_start(place->module->unwinder, place->addr, &start) &&
	       start == runtime_addr - mapping->file->bias;
}

/* False if some of its frames are missing. */
static bool find_groups(const struct merge *merge, size_t runtime, bool has_stack_pointers)
{
	const struct attached_runtime *attached = &merge->runtimes->all.items[runtime];
	const struct runtime_file *file = attached->instance.file;
	const struct frames *frames = merge->frames;
	struct heap_frames *heap = &merge->own->heaps[runtime];
	struct native_stack native = { merge->own->native.items, frames->places.len,
				       stop_is_complete(frames->stop), runs_function, merge };

	for (size_t i = 0; i < native.count; i++) {
		const struct place *place = &frames->places.items[i];

		merge->own->native.items[i].is_loop =
			place->module == attached->module && runtime_file_is_loop(file, place->addr);
		merge->own->native.items[i].elf_addr = place->module == attached->module ? place->addr : 0;
		if (i && place->module == attached->module &&
		    place->addr - file->relay_elf_addr < file->relay_size)
			merge->own->native.items[i - 1].is_loop = false;
	}
	VEC_EACH(index, &heap->stepped_loops)
		merge->own->native.items[*index].is_loop = true;

	bool is_whole =
		!file->runtime->sift_frames || file->runtime->sift_frames(&attached->instance, &heap->entries,
									  native, &merge->frames->target);

	return interleave(heap->entries.items, has_stack_pointers ? heap->entries.len : 0, native,
			  &heap->groups) &&
	       is_whole;
}

/*
 * Unless the instruction calls a function, what the interpreter runs for it is that instruction's own work.
 */
static void mark_bytecode_work(const struct merge *merge, const struct attached_runtime *attached,
			       uint8_t operation, size_t first_native)
{
	const uint64_t *calling = attached->instance.file->calling_operations;
	place_list *merged = &merge->own->merged;

	if (!calling || (calling[operation / 64] >> operation % 64 & 1))
		return;
	for (size_t i = merged->len; i > first_native; i--) {
		struct place *place = &merged->items[i - 1];

		if (place->module == attached->module)
			place->interpreter_part = BYTECODE_WORK;
		else if (place->module != merge->named) /* the runtime's JIT code does such work too */
			break;
	}
}

/* The native frames that the group has called begin at `first_native` of the merged frames. */
static void add_group(const struct merge *merge, size_t runtime, const struct frame_group *group,
		      size_t first_native)
{
	const struct attached_runtime *attached = &merge->runtimes->all.items[runtime];
	const struct runtime_entry *entries = merge->own->heaps[runtime].entries.items;
	place_list *merged = &merge->own->merged;

	if (group->native_frame < merge->frames->places.len && !group->is_method) {
		struct place *native = &merge->frames->places.items[group->native_frame];

		if (group->first < group->end)
			mark_bytecode_work(merge, attached, entries[group->first].operation, first_native);
		if (native->module == attached->module && !group->is_cut)
			native->interpreter_part = BYTECODE_LOOP;
		if (group->native_frame + 1 < merge->frames->places.len &&
		    native[1].module == attached->module &&
		    runtime_file_is_loop(attached->instance.file, native->addr))
			native[1].interpreter_part = LOOP_CALLER;
	}
	VEC_RESERVE(merged, merged->len + group->end - group->first + 1);
	for (size_t i = group->first; i < group->end; i++) {
		if (entries[i].type != ENTRY_HEAP)
			continue;

		struct known_code *known = code_of(merge, runtime, &entries[i]);
		frame_id frame =
			known ? 0 : runtime_unknown_frame(attached->instance.file->runtime, merge->window);

		if (!known || runtime_code_frame(known, entries[i].position, merge->window, &frame))
			merged->items[merged->len++] = named_place(merge, frame);
	}
	if (group->is_cut)
		merged->items[merged->len++] = named_place(
			merge, runtime_unknown_frame(attached->instance.file->runtime, merge->window));
}

/* The innermost group that has not been added, and in `*runtime` whose it is; NULL if there is none. */
static const struct frame_group *take_next_group(const struct merge *merge, size_t *runtime)
{
	const struct frame_group *next = NULL;

	for (size_t i = 0; i < merge->runtimes->all.len; i++) {
		const struct heap_frames *heap = &merge->own->heaps[i];

		if (heap->next_group < heap->groups.len &&
		    (!next || heap->groups.items[heap->next_group].native_frame < next->native_frame)) {
			next = &heap->groups.items[heap->next_group];
			*runtime = i;
		}
	}
	if (next)
		merge->own->heaps[*runtime].next_group++;
	return next;
}

/* Adds the native frames from `first` to just before `end`, each after the calls that are inlined in it. */
static void add_native_frames(const struct merge *merge, size_t first, size_t end)
{
	struct runtime_frames *own = merge->own;
	const struct place *native = merge->frames->places.items;

	for (; own->next_inlined < own->inlined.len; own->next_inlined++) {
		const struct inlined_frame *inlined = &own->inlined.items[own->next_inlined];

		if (inlined->native_frame >= end)
			break;
		if (inlined->native_frame < first)
			continue;
		VEC_APPEND(&own->merged, native + first, inlined->native_frame - first);
		VEC_PUSH(&own->merged, named_place(merge, inlined->frame));
		first = inlined->native_frame;
	}
	VEC_APPEND(&own->merged, native + first, end - first);
}

static void add_heap_frames(const struct merge *merge, const struct sample *sample)
{
	place_list *places = &merge->frames->places;
	bool has_stack_pointers = gather_stack_pointers(merge, sample->attachments);
	place_list native = *places;
	/* Without its entry, a stepped frame lacks its inlined calls, or passes for the interpreter's own. */
	bool has_all_frames = !(sample->record->flags & RECORD_LOST_ENTRIES);
	size_t copied = 0;
	size_t runtime = 0;

	for (size_t i = 0; i < merge->runtimes->all.len; i++)
		if (merge->runtimes->all.items[i].instance.file->runtime->add_frames)
			has_all_frames &= find_groups(merge, i, has_stack_pointers);
	/* Perf events never read heap frames. A marker stands for them, and the stack keeps its root. */
	if (!has_all_frames && (sample->record->flags & RECORD_PERF_COPY))
		findings_note(&merge->window->stats.findings, FINDING_HIDDEN_CODE, 1,
			      "use the BPF backend, which needs root",
			      "perf events cannot read an interpreter's frames, so a marker stands for them");
	else if (!has_all_frames && stop_is_complete(merge->frames->stop))
		merge->frames->stop = STOP_HEAP_FRAMES;
	merge->own->merged.len = 0;
	for (const struct frame_group *group; (group = take_next_group(merge, &runtime));
	     copied = group->native_frame) {
		size_t first_native = merge->own->merged.len;

		add_native_frames(merge, copied, group->native_frame);
		add_group(merge, runtime, group, first_native);
	}
	add_native_frames(merge, copied, native.len);
	*places = merge->own->merged;
	merge->own->merged = native;
}

static bool runs_unreadable_interpreter(const struct frames *frames)
{
	VEC_EACH(place, &frames->places)
		if (place->module->runtime_file.problem &&
		    runtime_file_is_loop(&place->module->runtime_file, place->addr))
			return true;
	return false;
}

void runtime_frames_merge(struct runtime_frames *runtime_frames, struct frames *frames,
			  struct process *process, const struct sample *sample, struct window *window)
{
	const struct process_extras *extras = process->owner_data;

	if (stop_is_complete(frames->stop) && runs_unreadable_interpreter(frames))
		frames->stop = STOP_HEAP_FRAMES;
	if (!extras || !process_runtimes_have_frames(&extras->runtimes) || !frames->places.len ||
	    sample->record->stop == STOP_FRAME_POINTERS)
		return;

	struct merge merge = { runtime_frames,
			       frames,
			       &extras->runtimes,
			       window,
			       module_cache_fixed(frames->modules, MODULE_RUNTIME),
			       process,
			       sample->record->time_ns };
	bool is_asleep = sample->record->flags & RECORD_SCANNED;
	struct cursor found_here = runtime_walker_finish(&frames->walker, &extras->runtimes, is_asleep);

	for (size_t i = 0; i < extras->runtimes.all.len; i++) {
		struct heap_frames *heap = &runtime_frames->heaps[i];
		const char *problem = extras->runtimes.all.items[i].instance.problem;

		heap->entries.len = heap->groups.len = heap->stepped_loops.len = heap->next_group = 0;
		if (problem)
			findings_note(&window->stats.findings, FINDING_HIDDEN_CODE, 1, NULL, "%s", problem);
	}
	runtime_frames->inlined.len = runtime_frames->next_inlined = 0;
	runtime_codes_begin(&runtime_frames->codes, sample->record,
			    is_asleep ? found_here : sample->attachments);
	take_entries(&merge, sample->attachments);
	take_entries(&merge, found_here);
	for (size_t i = 0; i < extras->runtimes.all.len; i++)
		describe_sent(&merge, i);
	add_heap_frames(&merge, sample);
}

void runtime_frames_free(struct runtime_frames *runtime_frames)
{
	runtime_codes_free(&runtime_frames->codes);
	VEC_FREE(&runtime_frames->native);
	for (size_t i = 0; i < MAX_PROCESS_RUNTIMES; i++) {
		VEC_FREE(&runtime_frames->heaps[i].entries);
		VEC_FREE(&runtime_frames->heaps[i].groups);
		VEC_FREE(&runtime_frames->heaps[i].stepped_loops);
	}
	VEC_FREE(&runtime_frames->inlined);
	VEC_FREE(&runtime_frames->merged);
}
