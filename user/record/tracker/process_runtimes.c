#include "record/tracker/process_runtimes.h"

#include "runtimes/lookup.h"

bool process_runtimes_attach(struct process_runtimes *runtimes, const struct module_cache *modules,
			     struct module *module, const struct mapped_file *file)
{
	const struct runtime_file *found = &module->runtime_file;

	VEC_EACH(attached, &runtimes->all)
		if (attached->instance.file->kind == found->kind)
			return false;
	if (runtimes->all.len == MAX_PROCESS_RUNTIMES)
		return false;

	struct runtime_instance instance = {
		.file = found,
		.bias = file->bias,
		.budget = modules->plan->memory,
		.has_only_copies = plan_copies_stacks(modules->plan),
		.description = { .kind = found->kind, .code_start = file->start, .code_end = file->end },
	};

	found->runtime->attach(&instance);
	module->use.users++;
	runtimes->searched_mappings = 0;
	VEC_PUSH(&runtimes->all, (struct attached_runtime){ module, instance });
	return true;
}

static bool note_shared_code(struct process_runtimes *runtimes, const struct process *process)
{
	bool has_changed = false;

	VEC_EACH(attached, &runtimes->all) {
		const struct runtime *runtime = attached->instance.file->runtime;

		VEC_EACH(mapping, &process->space.live)
			if (mapping->is_shared_memory && runtime->note_shared_code)
				has_changed |= runtime->note_shared_code(&attached->instance, mapping->start,
									 mapping->end);
	}
	return has_changed;
}

bool process_runtimes_search(struct process_runtimes *runtimes, struct module_cache *modules,
			     struct process *process)
{
	bool has_found = false;

	if (runtimes->searched_mappings == process->space.live.len)
		return false;
	/* Opening a file may apply later events, which move the mappings. */
	for (size_t i = 0; i < process->space.live.len; i++) {
		struct mapped_file *file = process->space.live.items[i].file;

		if (!file || (!file->is_program && !runtimes_suggested_by(file->path)))
			continue;

		struct module *module = module_cache_of_file(modules, process, file);

		if (module->runtime_file.runtime)
			has_found |= process_runtimes_attach(runtimes, modules, module, file);
	}
	runtimes->searched_mappings = process->space.live.len;
	return note_shared_code(runtimes, process) || has_found;
}

bool process_runtimes_have_frames(const struct process_runtimes *runtimes)
{
	VEC_EACH(attached, &runtimes->all)
		if (attached->instance.file->runtime->describe)
			return true;
	return false;
}

struct attached_runtime *process_runtimes_owner(const struct process_runtimes *runtimes, uint64_t start,
						uint64_t end)
{
	struct attached_runtime *owner = NULL;

	/* One that claims all generated code gets only what no other knows to be its own. */
	VEC_EACH(attached, &runtimes->all) {
		const struct runtime_instance *instance = &attached->instance;

		if (start < instance->generated_end && end > instance->generated_start &&
		    (!owner || instance->generated_end < owner->instance.generated_end))
			owner = attached;
	}
	return owner;
}

void process_runtimes_free(struct process_runtimes *runtimes)
{
	VEC_EACH(attached, &runtimes->all) {
		if (attached->instance.file->runtime->detach)
			attached->instance.file->runtime->detach(&attached->instance);
		attached->module->use.users--;
	}
	VEC_FREE(&runtimes->all);
}
