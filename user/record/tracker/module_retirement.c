#include "record/tracker/module_retirement.h"

/* A build runs the same compiler again and again, so an unused module keeps its table and names this long. */
#define FORGET_AFTER_NS (10 * NS_PER_SECOND)
#define TIGHT_FORGET_AFTER_NS (500 * NS_PER_MS)
#define MAX_UNUSED_MODULES 32

/* What was read of a file that is still mapped is freed when no new address has needed it for this long. */
#define UNLOAD_AFTER_NS (120 * NS_PER_SECOND)
#define TIGHT_UNLOAD_AFTER_NS (3 * NS_PER_SECOND)
#define BUSY_UNLOAD_AFTER_NS (20 * NS_PER_SECOND)

/* A file such as libc gives new addresses for hours, so it is never unloaded, and its DWARF would pile up. */
#define SHRINK_AFTER_NS (60 * NS_PER_SECOND)

#define AGE_PER_PROBE_INTERVAL 4
#define MAX_PROBE_INTERVAL_NS (4 * NS_PER_SECOND)

/* A file that has long been mapped is likely to stay, for as long as that program runs. */
static bool is_probe_due(const struct module_cache *modules, const struct module_use *use, uint64_t now_ns)
{
	const struct process *process = hashmap_get_pointer(&modules->processes->by_pid, use->probe.pid);
	uint64_t age_ns = now_ns - use->opened_ns;

	if (!use->has_file || !use->probe.pid || now_ns <= use->opened_ns + PROBE_INTERVAL_NS / 2)
		return false;
	return !process || process->ended_ns || process->began_ns > use->opened_ns ||
	       now_ns - use->probed_ns >= MIN(age_ns / AGE_PER_PROBE_INTERVAL, MAX_PROBE_INTERVAL_NS);
}

static void probe_mappings(struct module_cache *modules, uint64_t now_ns)
{
	VEC(struct mapping_probe *) due = { 0 };

	if (now_ns < modules->probed_ns + PROBE_INTERVAL_NS)
		return;
	modules->probed_ns = now_ns;
	VEC_EACH(module, &modules->all) {
		if (!is_probe_due(modules, &(*module)->use, now_ns))
			continue;
		(*module)->use.probed_ns = now_ns;
		VEC_PUSH(&due, &(*module)->use.probe);
	}
	if (due.len)
		modules->plan->host->probe_mappings(modules->plan->host, due.items, due.len);
	VEC_FREE(&due);
}

/* If another process still maps the file, its next sample reopens it. */
static bool should_release(const struct module *module)
{
	if (!module->use.has_file || module->table.state == TABLE_BUILDING)
		return false;
	return module->kind == MODULE_JIT ? !module->use.users
					  : module->use.probe.is_gone || !module->use.probe.pid;
}

static bool is_unused(const struct module *module)
{
	return !module->use.users && module->table.state != TABLE_BUILDING;
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The unused modules that were last used before this moment are freed. */
static uint64_t keep_from_ns(const struct module_cache *modules, uint64_t now_ns)
{
	uint64_t from_ns = MAX(now_ns, FORGET_AFTER_NS) - FORGET_AFTER_NS;
	VEC(uint64_t) times = { 0 };

	VEC_EACH(module, &modules->all)
		if (is_unused(*module) && (*module)->use.used_ns)
			VEC_PUSH(&times, (*module)->use.used_ns);
	if (times.len > MAX_UNUSED_MODULES) {
		VEC_SORT(&times, newest_first);
		from_ns = MAX(from_ns, times.items[MAX_UNUSED_MODULES] + 1);
	}
	VEC_FREE(&times);
	return from_ns;
}

/* How long memory allows an unused module to stay. */
static uint64_t tight_keep_ns(const struct memory_budget *memory)
{
	if (memory_budget_room(memory, MEMORY_INLINES) < 0)
		return 0;
	return memory_budget_room(memory, MEMORY_OLD_SYMBOLS) < 0 ? TIGHT_FORGET_AFTER_NS
								  : 2 * FORGET_AFTER_NS;
}

static bool awaits_debug_file(struct module *module, const struct window *window)
{
	return module->kind == MODULE_FILE && module->use.window_serial == window->serial &&
	       module_names_is_waiting(&module->names);
}

static void forget(struct module_cache *modules, struct module *module, struct window *window)
{
	tables_evict(modules->tables, &module->table);
	hashmap_remove(&modules->by_key, module->use.key);
	if (module->use.window_serial == window->serial)
		symbol_thread_retire_module(modules->symbol_thread, module, window);
	else
		symbol_thread_free_module(modules->symbol_thread, module);
}

static void note_activity(struct module *module, uint64_t now_ns)
{
	struct module_activity *activity = &module->use.activity;
	uint64_t count = module->names.lookups + module->use.copied_frames;

	if (count != activity->count || !activity->changed_ns)
		*activity = (struct module_activity){ .count = count,
						      .changed_ns = now_ns,
						      .loaded_ns = activity->loaded_ns ?: now_ns,
						      .grown_ns = activity->grown_ns ?: now_ns,
						      .may_have_dwarf = true };
}

/* A busy module goes too in the end: it keeps what it has read for code that ran long ago. */
static bool must_make_room(const struct module_activity *activity, const struct memory_budget *memory,
			   uint64_t now_ns)
{
	if (memory_budget_room(memory, MEMORY_TABLES) < 0 &&
	    now_ns > activity->loaded_ns + BUSY_UNLOAD_AFTER_NS)
		return true;
	return memory_budget_room(memory, MEMORY_OLD_SYMBOLS) < 0 &&
	       now_ns > activity->changed_ns + TIGHT_UNLOAD_AFTER_NS;
}

/* Frees what can be read again, and returns whether it did. Hold the lock of the module's names. */
static bool unload_if_due(struct module *module, struct memory_budget *memory, uint64_t now_ns,
			  const struct window *window)
{
	struct module_activity *activity = &module->use.activity;

	note_activity(module, now_ns);
	if (module->table.state == TABLE_BUILDING || !object_is_readable(module->object))
		return false;

	bool is_idle = now_ns > activity->changed_ns + UNLOAD_AFTER_NS;

	if (activity->loaded_ns && (is_idle || must_make_room(activity, memory, now_ns))) {
		if (!is_idle)
			memory_budget_shed(memory, MEMORY_OLD_SYMBOLS);
		symbolizer_unload(module->names.symbolizer);
		module_unload_unwinder(module);
		activity->loaded_ns = 0;
	} else if (activity->may_have_dwarf && memory_budget_room(memory, MEMORY_INLINES) < 0) {
		symbolizer_unload_dwarf(module->names.symbolizer);
	} else if (is_idle && module->use.window_serial + 1 < window->serial && module->names.addresses.len) {
		module_names_forget(&module->names);
	} else {
		return false;
	}
	activity->may_have_dwarf = false;
	return true;
}

static bool shrink_if_due(struct module *module, uint64_t now_ns)
{
	struct module_activity *activity = &module->use.activity;

	if (!activity->grown_ns || now_ns < activity->grown_ns + SHRINK_AFTER_NS ||
	    !object_is_readable(module->object))
		return false;
	symbolizer_shrink(module->names.symbolizer);
	activity->grown_ns = 0;
	return true;
}

void modules_retire(struct module_cache *modules, uint64_t now_ns, struct window *window)
{
	struct memory_budget *memory = modules->plan->memory;
	bool is_tight = memory_budget_room(memory, MEMORY_OLD_SYMBOLS) < 0;
	uint64_t from_ns = keep_from_ns(modules, now_ns);
	bool has_freed = false;
	size_t kept = 0;

	probe_mappings(modules, now_ns);
	VEC_EACH(entry, &modules->all) {
		struct module *module = *entry;

		if (should_release(module))
			module_cache_release(modules, module);
		if (!module->use.used_ns)
			module->use.used_ns = now_ns;

		/* No other process can use a dead one's generated code. */
		bool is_due = module->use.used_ns < from_ns || module->kind == MODULE_JIT;

		if (is_unused(module) && (is_due || module->use.used_ns + tight_keep_ns(memory) <= now_ns) &&
		    (is_tight || !awaits_debug_file(module, window))) {
			if (!is_due)
				memory_budget_shed(memory, MEMORY_OLD_SYMBOLS);
			forget(modules, module, window);
			has_freed = true;
			continue;
		}
		if (module->kind == MODULE_FILE && !pthread_mutex_trylock(&module->names.lock)) {
			has_freed |= unload_if_due(module, memory, now_ns, window);
			has_freed |= shrink_if_due(module, now_ns);
			pthread_mutex_unlock(&module->names.lock);
		}
		modules->all.items[kept++] = module;
	}
	modules->all.len = kept;
	symbol_thread_trim_heap(modules->symbol_thread, has_freed, now_ns);
}
