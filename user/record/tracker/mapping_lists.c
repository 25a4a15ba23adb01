#include "record/tracker/mapping_lists.h"

#include "base/clock.h"

/*
 * An address that changes hands may do so again before BPF hears of it: it stays on the copy path this long.
 */
#define UNSETTLED_NS NS_PER_SECOND

struct process_extras *process_extras(struct process *process)
{
	if (!process->owner_data)
		process->owner_data = NEW(struct process_extras);
	return process->owner_data;
}

void mapping_lists_want(struct mapping_lists *lists, struct process *process)
{
	struct process_extras *extras = process_extras(process);

	extras->must_bind = true;
	if (extras->queued_at || plan_copies_stacks(lists->modules->plan))
		return;
	VEC_PUSH(&lists->wanted, process);
	extras->queued_at = lists->wanted.len;
}

/* Frame pointers are right only for code that no runtime claims, so BPF waits until that is known. */
static bool describe_generated(const struct process_extras *extras, struct mapping_list_entry *entry)
{
	const struct attached_runtime *owner =
		process_runtimes_owner(&extras->runtimes, entry->start, entry->end);

	entry->code = owner ? LISTED_RUNTIME : LISTED_JIT;
	entry->table = owner ? owner - extras->runtimes.all.items : 0;
	return extras->jit && (!owner || owner->instance.is_ready);
}

/* False for a mapping that is left to the copy path. Sets `*is_pending` if its table is on the way. */
static bool describe(const struct process_extras *extras, const struct mapping *mapping,
		     struct mapping_list_entry *entry, bool *is_pending)
{
	const struct module *module = mapping->file ? mapping->file->owner_data : NULL;

	*entry = (struct mapping_list_entry){ .start = mapping->start,
					      .end = mapping->end,
					      .code = LISTED_OPAQUE };
	if (mapping->may_be_copied_text)
		return false;
	if (!mapping->file || (module && module->kind == MODULE_GENERATED))
		return describe_generated(extras, entry);
	if (!module || !module->unwinder)
		return module;

	enum table_state state = module->table.state;

	*is_pending |= state == TABLE_BUILDING;
	if (state != TABLE_READY)
		return false;
	entry->code = LISTED_TABLE;
	entry->bias = mapping->file->bias;
	entry->table = module->table.extent.offset;
	return true;
}

/* Nearly every process runs in it sooner or later, and loading it reads no file. */
static void preload_vdso(struct mapping_lists *lists, struct process *process, struct mapped_file *file,
			 uint64_t now_ns)
{
	if (!file || file->owner_data || strcmp(file->path, "[vdso]") != 0)
		return;

	struct module *module = module_cache_of_file(lists->modules, process, file);

	if (module->unwinder)
		module_cache_demand_table(lists->modules, module, now_ns);
}

/* Returns whether the process should be looked at again after the next batch. */
static bool publish(struct mapping_lists *lists, struct process *process, uint64_t horizon_ns)
{
	struct process_extras *extras = process->owner_data;
	struct process_binding binding = { .start_ns = process->start_ns,
					   .exec_id = process->exec_id,
					   .list_time_ns = horizon_ns };
	bool is_pending = false;

	lists->entries.len = 0;
	VEC_RESERVE(&lists->entries, process->space.live.len);
	VEC_EACH(mapping, &process->space.live) {
		struct mapping_list_entry entry;

		preload_vdso(lists, process, mapping->file, horizon_ns);
		if ((!mapping->displaced_ns || horizon_ns > mapping->displaced_ns + UNSETTLED_NS) &&
		    describe(extras, mapping, &entry, &is_pending))
			VEC_PUSH(&lists->entries, entry);
	}

	struct list_content content = { .entries = lists->entries.items, .count = lists->entries.len };

	VEC_EACH(attached, &extras->runtimes.all)
		content.runtimes[content.runtime_count++] = &attached->instance.description;

	if (extras->must_bind || !is_pending)
		tables_publish(lists->modules->tables, &extras->list, process->pid, binding, &content);
	extras->must_bind = false;
	return is_pending;
}

void mapping_lists_publish(struct mapping_lists *lists, uint64_t horizon_ns)
{
	size_t kept = 0;

	VEC_EACH(entry, &lists->wanted) {
		struct process *process = *entry;

		if (!process)
			continue;
		process_extras(process)->queued_at = 0;
		if (process->is_replaced || !publish(lists, process, horizon_ns))
			continue;
		lists->wanted.items[kept++] = process;
		process_extras(process)->queued_at = kept;
	}
	lists->wanted.len = kept;
}

void mapping_lists_detach(struct mapping_lists *lists, struct process *process)
{
	struct process_extras *extras = process->owner_data;

	if (extras->queued_at)
		lists->wanted.items[extras->queued_at - 1] = NULL;
	if (extras->jit)
		extras->jit->use.users--;
	process_runtimes_free(&extras->runtimes);
	tables_withdraw(lists->modules->tables, &extras->list);
	free(extras);
}

void mapping_lists_free(struct mapping_lists *lists)
{
	VEC_FREE(&lists->wanted);
	VEC_FREE(&lists->entries);
}
