#include "runtimes/go/process.h"

/* A program that is starting has no goroutine yet, and perhaps no relocated types. */
#define MAX_SEARCHES 200
#define MAX_QUIET_SEARCHES 25

void go_process_open(struct runtime_instance *instance)
{
	const struct go_file *file = instance->file->facts;
	struct go_function root;

	if (!instance->state)
		instance->state = NEW(struct go_process);

	struct go_process *process = instance->state;

	if (process->table && go_table_is_current(process->table))
		return;
	go_table_free(TAKE(process->table));
	if (process->failed_searches >= MAX_SEARCHES)
		return;
	process->table = go_table_open(file->object);
	process->failed_searches += !process->table;
	if (process->table && go_table_function_named(process->table, "runtime.goexit", &root))
		process->root_elf_addr = root.start;
}

static bool may_search(const struct go_process *process)
{
	return process->table && process->failed_searches < MAX_SEARCHES;
}

bool go_process_find_layout(struct runtime_instance *instance, struct target_memory *memory)
{
	struct go_process *process = instance->state;
	const struct go_image image = { process->table, instance->bias, memory };

	if (!process->has_layout && may_search(process)) {
		process->has_layout = go_find_layout(&image, &process->layout);
		process->failed_searches += !process->has_layout;
	}
	return process->has_layout && process->table;
}

bool go_process_find_goroutines(struct runtime_instance *instance, struct target_memory *memory)
{
	struct go_process *process = instance->state;
	const struct go_image image = { process->table, instance->bias, memory };

	if (!go_process_find_layout(instance, memory))
		return false;
	if (!process->list_addr && may_search(process)) {
		process->list_addr = go_find_goroutines(&image, &process->layout);
		process->failed_searches += !process->list_addr;
	}
	return process->list_addr;
}

const char *go_process_problem(const struct go_process *process)
{
	if (!process->table)
		return "a Go program's table of functions could not be read, so its goroutines are missing";
	if (process->failed_searches < MAX_QUIET_SEARCHES)
		return NULL;
	return "the goroutines of a Go program were not found; --async needs Go 1.19 or later, and the right to read the program's memory";
}

void go_process_free(struct go_process *process)
{
	if (!process)
		return;
	go_table_free(process->table);
	go_sites_free(&process->sites);
	free(process);
}
