#include "record/tracker/module_retirement.h"

/* A build runs the same compiler again and again, so an unused module keeps its table and names this long. */
#define FORGET_AFTER_NS (10 * NS_PER_SECOND)

static void probe_mappings(struct module_cache *modules, uint64_t now_ns)
{
	VEC(struct mapping_probe *) due = { 0 };

	if (now_ns < modules->probed_ns + PROBE_INTERVAL_NS)
		return;
	modules->probed_ns = now_ns;
	VEC_EACH(module, &modules->all)
		if ((*module)->use.has_file && (*module)->use.probe.pid &&
		    now_ns > (*module)->use.probed_ns + PROBE_INTERVAL_NS / 2)
			VEC_PUSH(&due, &(*module)->use.probe);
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

void modules_retire(struct module_cache *modules, uint64_t now_ns, uint64_t window_serial)
{
	size_t kept = 0;

	probe_mappings(modules, now_ns);
	VEC_EACH(entry, &modules->all) {
		struct module *module = *entry;

		if (should_release(module)) {
			module->use.has_file = false;
			module->use.was_released = true;
			symbol_thread_release_files(modules->symbol_thread, module);
		}
		if (!module->use.used_ns)
			module->use.used_ns = now_ns;
		if (!module->use.users && now_ns > module->use.used_ns + FORGET_AFTER_NS &&
		    module->table.state != TABLE_BUILDING) {
			tables_evict(modules->tables, &module->table);
			if (module->use.window_serial < window_serial) {
				hashmap_remove(&modules->by_key, module->use.key);
				symbol_thread_free_module(modules->symbol_thread, module);
				continue;
			}
		}
		modules->all.items[kept++] = module;
	}
	modules->all.len = kept;
}
