#include "record/tracker/frames.h"

#include <fcntl.h>
#include <stdio.h>

#include "host/procfs.h"

/* Either thread may have exited. */
static int open_memory(const struct process *process)
{
	int fd = procfs_open(process->sampled_tid, "mem", O_RDONLY);

	return fd >= 0 ? fd : procfs_open(process->pid, "mem", O_RDONLY);
}

/* A JVM has settled its flags before it generates any code. */
static void inspect_jvm(struct frames *frames, struct process *process)
{
	VEC_EACH(mapping, &process->space.live) {
		if (!mapping->file || !strstr(mapping->file->path, "/libjvm.so"))
			continue;

		struct module *module = module_cache_of_file(frames->modules, process, mapping->file);
		AUTO_CLOSE int fd = open_memory(process);

		if (module->use.was_released)
			module_cache_reopen(frames->modules, module, process, mapping->file);
		if (module->unwinder)
			hotspot_inspect(&process_extras(process)->jvm, module->object, mapping->file->bias,
					fd, process->command_line);
		return;
	}
}

static bool keeps_frame_pointer(struct process *process, const struct place *place)
{
	if (place->module->kind != MODULE_JIT)
		return true;

	struct hotspot *jvm = &process_extras(process)->jvm;

	if (hotspot_is_stale(jvm, place->addr)) {
		AUTO_CLOSE int fd = open_memory(process);

		hotspot_refresh(jvm, fd);
	}
	return hotspot_keeps_frame_pointer(jvm, place->addr);
}

static struct place jit_place(struct frames *frames, struct process *process,
			      const struct sample_record *record, uint64_t runtime_addr)
{
	struct process_extras *extras = process_extras(process);

	if (!extras->jit) {
		AUTO_FREE char *program = xstrndup(record->process_name, TASK_NAME_SIZE);

		extras->jit = module_cache_new_jit(frames->modules, process, program);
		inspect_jvm(frames, process);
	}
	frames->has_timed_place |= extras->jit->has_timed_names || extras->jvm.omits_frame_pointers;
	return (struct place){ extras->jit, runtime_addr,
			       extras->jit->has_timed_names ? record->time_ns / TIME_SLOT_NS : 0 };
}

static void note_interpreter(struct process *process, struct module *module, const struct mapped_file *file)
{
	struct process_extras *extras = process_extras(process);

	if (extras->interpreter)
		return;
	extras->interpreter = module;
	extras->runtime = module->interpreter.description;
	extras->runtime.state_addr += file->bias;
	extras->runtime.code_start = file->start;
	extras->runtime.code_end = file->end;
	module->use.users++;
}

const struct mapping *frames_locate(struct frames *frames, struct process *process,
				    const struct sample_record *record, uint64_t runtime_addr,
				    struct place *place)
{
	const struct mapping *mapping = address_space_find(&process->space, runtime_addr, record->time_ns);

	/* What generated code is depends on the files around it. */
	if ((!mapping || !mapping->file) && processes_complete(frames->modules->processes, process))
		mapping = address_space_find(&process->space, runtime_addr, record->time_ns);
	if (!mapping)
		return NULL;

	struct mapped_file *file = mapping->file;
	struct module *module = file ? module_cache_of_file(frames->modules, process, file) : NULL;

	if (!module || module->kind == MODULE_GENERATED) {
		*place = jit_place(frames, process, record, runtime_addr);
		return mapping;
	}
	module_cache_reopen(frames->modules, module, process, file);
	if (module->interpreter.runtime)
		note_interpreter(process, module, file);
	*place = (struct place){ module, runtime_addr - file->bias, 0 };
	return mapping;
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

/* Goes on from the last place, which is the frame at `state`. */
static enum walk_stop finish(struct frames *frames, struct process *process,
			     const struct sample_record *record, struct unwind_state state)
{
	for (;;) {
		struct place *place = &VEC_LAST(&frames->places);
		struct unwind_rule rule = rule_at(frames, place);
		struct place caller;

		if (place->module->unwinder && !(record->flags & RECORD_SCANNED))
			frames->tables_requested +=
				module_cache_want_table(frames->modules, place->module, record->time_ns);
		VEC_PUSH(&frames->stack_pointers, finish_stack_pointer(&state));
		place->addr += finish_frame_addr(&state, &rule) - unwind_lookup_addr(&state);

		enum walk_stop stop = keeps_frame_pointer(process, place)
					      ? finish_step(&state, rule, &frames->memory)
					      : STOP_NO_FRAME_POINTER;

		if (stop)
			return stop == STOP_UNREADABLE && frames->memory.memory_fd < 0 ? STOP_COPY_ENDED
										       : stop;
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
	stack_memory_reset(&frames->memory, -1);
	for (const struct attachment_record *attachment;
	     (attachment = attachment_next(&attachments, ATTACHMENT_STACK));)
		VEC_PUSH(&frames->memory.attachments,
			 (struct stack_attachment){ attachment->address, attachment->size,
						    (const uint8_t *)(attachment + 1) });
	frames->finished_in_user = true;
	return finish(frames, process, sample->record, *(const struct unwind_state *)(registers + 1));
}

static enum walk_stop finish_asleep(struct frames *frames, struct process *process,
				    const struct sample_record *record, const struct unwind_state *state)
{
	AUTO_CLOSE int fd = procfs_open(record->tid, "mem", O_RDONLY);

	if (fd < 0)
		return STOP_UNREADABLE;
	stack_memory_reset(&frames->memory, fd);
	frames->finished_in_user = true;
	return finish(frames, process, record, *state);
}

/* The kernel's walk follows the frame pointer whether or not the code keeps one. Its next frame counts only
 * if so. */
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

static enum walk_stop place_walked_frames(struct frames *frames, struct process *process,
					  const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	bool by_frame_pointer = record->stop == STOP_FRAME_POINTERS;

	for (size_t i = 0; i < record->user_frames; i++) {
		struct place place;
		uint64_t runtime_addr = sample->user_frames[i] - (by_frame_pointer && i);
		const struct mapping *mapping = frames_locate(frames, process, record, runtime_addr, &place);
		bool was_listed = record->list_version &&
				  (i + 1 < record->user_frames || record->stop != STOP_NO_TABLE);
		enum walk_stop stop = STOP_NOT_YET;

		if (!mapping)
			return STOP_NO_MAPPING;
		VEC_PUSH(&frames->places, place);
		/* BPF left this frame by the rules of what was there before. */
		if (was_listed && MAX(mapping->displaced_ns, process->lost_ns) > record->list_time_ns)
			stop = STOP_REPLACED;
		else if (!keeps_frame_pointer(process, &place))
			stop = STOP_NO_FRAME_POINTER;
		else if (by_frame_pointer)
			stop = check_frame_pointer(frames, &place);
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
	frames->has_timed_place = false;
	frames->stop = place_walked_frames(frames, process, sample);
	if (frames->stop == STOP_NO_TABLE && frames->places.len)
		frames->stop = asleep ? finish_asleep(frames, process, record, asleep)
				      : finish_copy(frames, process, sample);
	if (frames->stop == STOP_NO_RULE && frames->places.len > 1)
		drop_caller_in_data(frames);
	if (is_at_entry_point(frames))
		frames->stop = STOP_ROOT;
	if (frames->stop == STOP_COPY_ENDED || frames->stop == STOP_NO_TABLE)
		demand_tables(frames, record->time_ns);
	if (!asleep && (record->stop == STOP_NO_TABLE || frames->stop == STOP_REPLACED))
		mapping_lists_want(frames->lists, process);

	if (record->user_frames && !frames->places.len)
		VEC_PUSH(&frames->places,
			 (struct place){ .module = module_cache_fixed(frames->modules, MODULE_UNMAPPED) });
	if (frames->stop == STOP_NO_RULE && VEC_LAST(&frames->places).module->kind == MODULE_UNREADABLE)
		frames->stop = STOP_NO_FILE;
}

void frames_free(struct frames *frames)
{
	VEC_FREE(&frames->places);
	VEC_FREE(&frames->stack_pointers);
	stack_memory_free(&frames->memory);
	free(frames->recent_rules);
}
