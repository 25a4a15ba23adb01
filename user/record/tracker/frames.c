#include "record/tracker/frames.h"

#include "include/uprobes.h"
#include "record/tracker/jit_module.h"
#include "tasks/process_maps.h"

/* Tells BPF of a runtime that the process has just turned out to have. */
static void announce_runtimes(struct frames *frames, struct process *process)
{
	VEC_EACH(attached, &process_extras(process)->runtimes.all)
		if (!attached->instance.file->needs_no_walk)
			frames->capture->load_runtime(frames->capture, attached->instance.file->kind);
	mapping_lists_want(frames->lists, process);
}

void frames_search_runtimes(struct frames *frames, struct process *process)
{
	if (process_runtimes_search(&process_extras(process)->runtimes, frames->modules, process))
		announce_runtimes(frames, process);
}

static struct place jit_place(struct frames *frames, struct process *process,
			      const struct sample_record *record, uint64_t runtime_addr)
{
	struct process_extras *extras = process_extras(process);

	if (!extras->jit) {
		AUTO_FREE char *program = xstrndup(record->process_name, TASK_NAME_SIZE);

		extras->jit = module_cache_new_jit(frames->modules, program);
		jit_module_start(extras->jit, frames->modules->plan, frames->modules->processes, process,
				 record->time_ns);
	}
	frames_search_runtimes(frames, process);
	return (struct place){ extras->jit, .addr = runtime_addr,
			       .time_slot = jit_module_time_slot(extras->jit, record) };
}

static void prepare_runtime(struct frames *frames, struct process *process, struct runtime_instance *instance)
{
	if (instance->is_ready || !instance->file->runtime->prepare)
		return;
	instance->file->runtime->prepare(instance, &frames->target, process->command_line);
	if (instance->is_ready)
		mapping_lists_want(frames->lists, process);
}

void frames_prepare_interpreters(struct frames *frames, struct process *process)
{
	struct process_extras *extras = process->owner_data;

	if (!extras)
		return;
	VEC_EACH(attached, &extras->runtimes.all)
		if (attached->instance.file->runtime->add_frames ||
		    !attached->instance.file->runtime->find_rule)
			prepare_runtime(frames, process, &attached->instance);
}

/* The runtime that has the rules for this place, or NULL. */
static const struct runtime_instance *owner_of(struct frames *frames, struct process *process,
					       const struct place *place)
{
	if (place->module->kind != MODULE_JIT)
		return NULL;

	const struct process_runtimes *runtimes = &process_extras(process)->runtimes;

	VEC_EACH(attached, &runtimes->all)
		prepare_runtime(frames, process, &attached->instance);

	const struct attached_runtime *owner = process_runtimes_owner(runtimes, place->addr, place->addr + 1);

	return owner ? &owner->instance : NULL;
}

/* The runtime that wants to see a frame in a file, by the frame's rule; or NULL. */
static const struct runtime_instance *runtime_of_rule(struct process *process, const struct unwind_rule *rule)
{
	VEC_EACH(attached, &process_extras(process)->runtimes.all)
		if (attached->instance.file->kind + 1 == rule->runtime)
			return &attached->instance;
	return NULL;
}

static struct place file_place(struct frames *frames, struct process *process,
			       const struct sample_record *record, struct mapped_file *file,
			       uint64_t runtime_addr)
{
	file->sampled_ns = MAX(file->sampled_ns, record->time_ns);

	struct module *module = module_cache_of_file(frames->modules, process, file);

	if (module->kind == MODULE_GENERATED)
		return jit_place(frames, process, record, runtime_addr);
	module_cache_reopen(frames->modules, module, process, file);
	if (module->runtime_file.runtime &&
	    process_runtimes_attach(&process_extras(process)->runtimes, frames->modules, module, file))
		announce_runtimes(frames, process);
	return (struct place){ module, .addr = runtime_addr - file->bias };
}

bool frames_locate(struct frames *frames, struct process *process, const struct sample_record *record,
		   uint64_t runtime_addr, struct place *place)
{
	const struct mapping *mapping = address_space_find(&process->space, runtime_addr, record->time_ns);

	/* What generated code is depends on the files around it. */
	if ((!mapping || !mapping->file) && process_maps_complete(frames->modules->processes, process))
		mapping = address_space_find(&process->space, runtime_addr, record->time_ns);
	if (mapping && mapping->may_be_copied_text && !mapping->died_ns) {
		process_maps_check_copy(frames->modules->processes, process, runtime_addr);
		mapping = address_space_find(&process->space, runtime_addr, record->time_ns);
	}
	if (!mapping)
		return false;
	/* Opening a file may apply later events, which move the mappings. */
	frames->mapping = *mapping;
	*place = mapping->file ? file_place(frames, process, record, mapping->file, runtime_addr)
			       : jit_place(frames, process, record, runtime_addr);
	return true;
}

static struct unwind_rule rule_at(struct frames *frames, const struct place *place)
{
	struct module *module = place->module;

	if (!module->unwinder)
		return (struct unwind_rule){ .kind = module->kind == MODULE_JIT ? UNWIND_FRAME_POINTER
										: UNWIND_NONE };
	if (!frames->recent_rules)
		frames->recent_rules = xcalloc(RECENT_RULES, sizeof(*frames->recent_rules));

	struct recent_rule *recent =
		&frames->recent_rules[hash_word(place->addr ^ module->serial << 40) % RECENT_RULES];

	if (recent->module_serial != module->serial || recent->elf_addr != place->addr) {
		/* No rule may only mean that the file was closed just then. */
		recent->module_serial =
			unwinder_rule(module->unwinder, place->addr, &recent->rule) ? module->serial : 0;
		recent->elf_addr = place->addr;
	}
	return recent->rule;
}

/* Goes on beyond the end of a copy, as far as frame pointers are sure to have led the kernel right. */
static enum walk_stop follow_frame_chain(struct frames *frames, struct process *process,
					 const struct sample *sample, const struct unwind_state *state,
					 struct unwind_rule rule)
{
	struct cursor chain = perf_copy_frame_chain(sample, state, &rule);
	struct place caller;

	while (cursor_left(&chain) && perf_copy_has_frame_record(&rule) &&
	       frames->places.len < MAX_USER_FRAMES &&
	       frames_locate(frames, process, sample->record, cursor_u64(&chain) - 1, &caller)) {
		rule = rule_at(frames, &caller);
		/* A runtime names its frames by what they hold, and a signal's trampoline makes no call. */
		if (rule.runtime || rule.kind == UNWIND_SIGNAL || owner_of(frames, process, &caller))
			break;
		VEC_PUSH(&frames->places, caller);
		VEC_PUSH(&frames->stack_pointers, 0);
	}
	return rule.kind == UNWIND_ROOT ? STOP_ROOT : STOP_COPY_ENDED;
}

/* Goes on from the last place, which is the frame at `state`. */
static enum walk_stop finish(struct frames *frames, struct process *process, const struct sample *sample,
			     struct unwind_state state)
{
	const struct sample_record *record = sample->record;
	struct cursor attachments = sample->attachments;
	const struct attachment_record *uprobes = attachment_next(&attachments, ATTACHMENT_UPROBES);

	for (;;) {
		struct place *place = &VEC_LAST(&frames->places);
		struct unwind_rule rule = rule_at(frames, place);
		struct place caller;

		if (place->module->unwinder && !(record->flags & RECORD_SCANNED))
			frames->tables_requested +=
				module_cache_want_table(frames->modules, place->module, record->time_ns);
		VEC_PUSH(&frames->stack_pointers, finish_stack_pointer(&state));
		frames->walker.native.last_sp = finish_stack_pointer(&state);
		place->addr += finish_frame_addr(&state, &rule) - unwind_lookup_addr(&state);

		const struct runtime_instance *owner =
			rule.runtime ? runtime_of_rule(process, &rule) : owner_of(frames, process, place);

		if (frames->stack.live && process->owner_data)
			runtime_walker_pass(&frames->walker, &process_extras(process)->runtimes, owner,
					    &state);

		enum walk_stop stop = owner ? runtime_walker_find_rule(&frames->walker, owner, &state,
								       frames->places.len - 1, &rule)
					    : STOP_NOT_YET;

		if (!stop && state.interrupted && (record->flags & RECORD_PERF_COPY) &&
		    !perf_copy_prepare_step(&frames->perf_copy, place, &frames->target, &state, &rule))
			stop = STOP_RUNTIME_FRAME;
		if (!stop)
			stop = finish_step(&state, rule, &frames->stack);
		if (stop == STOP_UNREADABLE && !frames->stack.live)
			return owner ? STOP_COPY_ENDED
				     : follow_frame_chain(frames, process, sample, &state, rule);
		if (stop)
			return stop;
		if (uprobes && uprobes->size == sizeof(struct uprobes))
			uprobes_undo((const struct uprobes *)(uprobes + 1), &state);
		if (frames->places.len >= MAX_USER_FRAMES)
			return STOP_TOO_DEEP;
		if (!frames_locate(frames, process, record, unwind_lookup_addr(&state), &caller))
			return STOP_NO_MAPPING;
		VEC_PUSH(&frames->places, caller);
	}
}

static enum walk_stop finish_copy(struct frames *frames, struct process *process, const struct sample *sample)
{
	struct cursor attachments = sample->attachments;
	const struct attachment_record *registers = attachment_next(&attachments, ATTACHMENT_REGISTERS);

	if (!registers || registers->size != sizeof(struct unwind_state))
		return STOP_NO_TABLE;
	stack_memory_reset(&frames->stack, NULL);
	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_STACK));)
		VEC_PUSH(&frames->stack.ranges, (struct copied_range){ attachment->address, attachment->size,
								       (const uint8_t *)(attachment + 1) });
	frames->finished_in_user = true;
	return finish(frames, process, sample, *(const struct unwind_state *)(registers + 1));
}

static enum walk_stop finish_asleep(struct frames *frames, struct process *process,
				    const struct sample *sample, const struct unwind_state *state)
{
	stack_memory_reset(&frames->stack, &frames->target);
	native_walk_begin(&frames->walker.native, state);
	frames->finished_in_user = true;
	return finish(frames, process, sample, *state);
}

/*
 * The kernel's walk follows the frame pointer whether or not the code keeps one. The caller that it finds is
 * right only if this code keeps one.
 */
static enum walk_stop check_frame_pointer(struct frames *frames, const struct place *place)
{
	struct unwind_rule rule = rule_at(frames, place);

	if (rule.kind == UNWIND_ROOT)
		return STOP_ROOT;
	if (rule.kind == UNWIND_FRAME_POINTER || (rule.kind == UNWIND_CFA && rule.fp_place != PLACE_SAME &&
						  rule.return_offset == rule.fp_offset + 8))
		return STOP_NOT_YET;
	return STOP_FRAME_POINTERS;
}

/* The kernel followed the frame pointer from this place, unless it knew that a runtime has the rules. */
static bool was_left_wrongly(struct frames *frames, struct process *process,
			     const struct sample_record *record, const struct place *place)
{
	const struct runtime_instance *owner =
		record->flags & RECORD_STEPPED ? NULL : owner_of(frames, process, place);

	return owner && !runtime_keeps_frame_pointer(owner, place->addr);
}

/* If the mapping was forgotten, its table may have been freed while an old list still named it. */
static bool has_newer_table(const struct place *place, const struct sample_record *record)
{
	const struct module *module = place->module;

	return module->unwinder &&
	       (module->table.state != TABLE_READY || module->use.requested_ns > record->list_time_ns);
}

static enum walk_stop place_walked_frames(struct frames *frames, struct process *process,
					  const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	bool by_frame_pointer = record->stop == STOP_FRAME_POINTERS;

	VEC_RESERVE(&frames->places, record->user_frames);
	for (size_t i = 0; i < record->user_frames; i++) {
		struct place *place = &frames->places.items[i];
		uint64_t runtime_addr = sample->user_frames[i] - (by_frame_pointer && i);
		const struct mapping *mapping = &frames->mapping;
		bool was_listed = record->list_version &&
				  (i + 1 < record->user_frames || record->stop != STOP_NO_TABLE);
		enum walk_stop stop = STOP_NOT_YET;

		if (!frames_locate(frames, process, record, runtime_addr, place))
			return STOP_NO_MAPPING;
		frames->places.len++;
		/* BPF left this frame by the rules of what was there before. */
		if (was_listed && process->lost_ns > record->list_time_ns && !mapping_is_permanent(mapping))
			stop = STOP_EVENTS_LOST;
		else if (was_listed && (MAX(mapping->displaced_ns, mapping->born_ns) > record->list_time_ns ||
					has_newer_table(place, record)))
			stop = STOP_REPLACED;
		else if ((was_listed || by_frame_pointer) && was_left_wrongly(frames, process, record, place))
			stop = STOP_NO_FRAME_POINTER;
		else if (by_frame_pointer)
			stop = check_frame_pointer(frames, place);
		if (stop)
			return stop;
	}
	return record->stop;
}

/* Some loaders' rules call their entry point a root only from its second instruction on. */
static bool is_at_entry_point(const struct frames *frames)
{
	const struct place *leaf = frames->places.items;

	return frames->places.len == 1 && leaf->module->unwinder &&
	       leaf->addr == object_facts(leaf->module->object)->entry_elf_addr;
}

/* The kernel announces a program's first mapping with the size of all its segments, so data can pass for
 * code. A walk that has failed at such a "caller" was misled by the frame before. */
static void drop_caller_in_data(struct frames *frames)
{
	const struct place *last = &VEC_LAST(&frames->places);

	if (!last->module->unwinder)
		return;

	const struct object_facts *facts = object_facts(last->module->object);

	for (size_t i = 0; i < facts->segment_count; i++)
		if (facts->segments[i].is_executable &&
		    last->addr - facts->segments[i].elf_addr < facts->segments[i].file_size)
			return;
	frames->places.len--;
	frames->stack_pointers.len = MIN(frames->stack_pointers.len, frames->places.len);
	frames->stop = STOP_NO_MAPPING;
}

/* BPF needs no copy to cross these files once it has their tables, however large they are. */
static void demand_tables(struct frames *frames, uint64_t now_ns)
{
	VEC_EACH(place, &frames->places)
		if (place->module->unwinder)
			frames->tables_requested +=
				module_cache_demand_table(frames->modules, place->module, now_ns);
}

void frames_resolve(struct frames *frames, struct process *process, const struct sample *sample,
		    const struct unwind_state *asleep)
{
	const struct sample_record *record = sample->record;

	frames->places.len = 0;
	frames->stack_pointers.len = 0;
	frames->finished_in_user = false;
	target_memory_select(&frames->target, record->pid, record->tid, record->time_ns);
	runtime_walker_begin(&frames->walker, record, &frames->target, &frames->stack);
	frames->stop = place_walked_frames(frames, process, sample);
	if (frames->stop == STOP_NO_TABLE && frames->places.len)
		frames->stop = asleep ? finish_asleep(frames, process, sample, asleep)
				      : finish_copy(frames, process, sample);
	frames_prepare_interpreters(frames, process);
	if (frames->stop == STOP_COPY_ENDED && (record->flags & RECORD_COPY_CUT))
		frames->stop = STOP_NO_TABLE;
	if ((frames->stop == STOP_UNREADABLE || frames->stop == STOP_COPY_ENDED) &&
	    (record->flags & RECORD_MET_SWAPPED_PAGE))
		frames->stop = STOP_SWAPPED;
	if (frames->stop == STOP_NO_RULE && frames->places.len > 1)
		drop_caller_in_data(frames);
	if (is_at_entry_point(frames))
		frames->stop = STOP_ROOT;
	if (frames->stop == STOP_COPY_ENDED || frames->stop == STOP_NO_TABLE)
		demand_tables(frames, record->time_ns);
	if (frames->stop == STOP_NO_MAPPING &&
	    record->time_ns <= MAX(process->lost_ns, process->known_since_ns))
		frames->stop = STOP_EVENTS_LOST;
	if (!asleep && (record->stop == STOP_NO_TABLE || frames->stop == STOP_REPLACED ||
			(record->list_version && process->lost_ns > record->list_time_ns)))
		mapping_lists_want(frames->lists, process);

	if (record->user_frames && !frames->places.len)
		VEC_PUSH(&frames->places,
			 (struct place){ .module = module_cache_fixed(frames->modules, MODULE_UNMAPPED) });
	if (frames->stop == STOP_NO_RULE && module_problem(VEC_LAST(&frames->places).module).problem)
		frames->stop = STOP_NO_FILE;
}

void frames_free(struct frames *frames)
{
	VEC_FREE(&frames->places);
	VEC_FREE(&frames->stack_pointers);
	stack_memory_free(&frames->stack);
	target_memory_free(&frames->target);
	runtime_walker_free(&frames->walker);
	perf_copy_free(&frames->perf_copy);
	free(frames->recent_rules);
}
