/* The BEAM, which runs Erlang and Elixir: its place in a process, and the names of its frames. */

#include "runtimes/beam/names.h"
#include "runtimes/beam/sift.h"

#include "runtimes/beam/walk.h"

/* The layout is read from a running emulator, so a try can fail by chance, or while it starts. */
#define RETRY_NS (10 * NS_PER_MS)
#define MAX_TRIES 100

struct beam {
	struct beam_layout layout;
	struct beam_modules modules;
	unsigned int failures;
	uint64_t retry_ns;
};

static void attach(struct runtime_instance *instance)
{
	struct beam *beam = NEW(struct beam);

	beam->modules = (struct beam_modules){ .layout = &beam->layout, .budget = instance->budget };
	instance->state = beam;
	instance->generated_end = UINT64_MAX;
	/*
	 * The watched range is a dummy. Having one makes the native walk restore all registers until it
	 * reaches generated code, where beam_find_rule() needs them.
	 */
	instance->description.watched_size = 1;
}

static void detach(struct runtime_instance *instance)
{
	struct beam *beam = instance->state;

	beam_modules_free(&beam->modules);
	free(beam);
}

/* Returns a hint with its fix once there is no hope; else NULL. */
static const char *read_layout(struct runtime_instance *instance, struct target_memory *memory)
{
	struct beam *beam = instance->state;
	const struct beam_file *file = instance->file->facts;

	if (*file->problem)
		return file->problem;
	if (host_now_ns(memory->host) < beam->retry_ns)
		return NULL;

	enum beam_layout_result result = beam_layout_read(file, instance->bias, memory, &beam->layout);

	if (result == BEAM_LAYOUT_FOUND) {
		memcpy(instance->description.facts, &beam->layout.walk, sizeof(beam->layout.walk));
		if (!instance->has_only_copies)
			beam_modules_touch_all(&beam->modules, memory);
		instance->is_ready = true;
		return NULL;
	}
	beam->retry_ns = host_now_ns(memory->host) + RETRY_NS;
	if (result == BEAM_LAYOUT_NOT_STARTED || ++beam->failures < MAX_TRIES)
		return NULL;
	if (result == BEAM_LAYOUT_UNREADABLE)
		return "ebprof could not read an Erlang process's memory; unless the process had exited, give ebprof CAP_SYS_PTRACE";
	return "ebprof cannot read the frames of this build of Erlang. " BEAM_PERF_MAP_FIX;
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory, const char *command_line)
{
	bool has_perf_map = command_line && strstr(command_line, " -JPperf ");

	if (!has_perf_map || !instance->has_only_copies) {
		const char *problem = read_layout(instance, memory);

		if (!problem)
			return;
		instance->problem = has_perf_map ? NULL : problem;
	}
	/* Where the Erlang stack cannot be read, that flag's frame pointers and perf map serve. */
	if (has_perf_map)
		instance->generated_end = 0;
	instance->is_ready = true;
}

static bool sift_frames(const struct runtime_instance *instance, runtime_entry_list *entries,
			struct native_stack native, struct target_memory *memory)
{
	struct beam *beam = instance->state;

	return beam_sift(&beam->modules, instance->file->facts, entries, native, memory);
}

static bool describe_function(struct beam *beam, struct runtime_entry entry, struct target_memory *memory,
			      struct runtime_code *code)
{
	size_t file = entry.id >> BEAM_FILE_SHIFT;
	struct beam_place place;

	entry.id %= 1ULL << BEAM_FILE_SHIFT;

	struct beam_module *module = beam_modules_find(&beam->modules, &entry, memory);

	if (!module)
		return false;
	beam_place_find(module, entry.native_frame, &place);
	if (place.function >= module->functions.len || !module->functions.items[place.function].name)
		return false;
	code->name = xstrdup(module->functions.items[place.function].name);
	if (file < module->files.len && module->files.items[file])
		code->file = xstrdup(module->files.items[file]);
	return true;
}

static bool describe_nif(const struct beam *beam, const struct runtime_entry *entry,
			 struct target_memory *memory, struct runtime_code *code)
{
	AUTO_FREE char *module = beam_atom_text(&beam->layout.atoms, memory, entry->id >> 32);
	AUTO_FREE char *function = beam_atom_text(&beam->layout.atoms, memory, (uint32_t)entry->id);

	if (!module || !function)
		return false;
	*code = (struct runtime_code){ .name = beam_function_name(module, function, entry->check),
				       .is_native = true,
				       .is_compiled = true };
	return true;
}

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent __attribute__((unused)), struct target_memory *memory,
		     struct runtime_code *code)
{
	code->is_compiled = true;
	switch (entry->code_kind) {
	case BEAM_FUNCTION:
		return describe_function(instance->state, *entry, memory, code);
	case BEAM_NIF:
		return describe_nif(instance->state, entry, memory, code);
	case BEAM_PROCESS_MAIN:
		code->name = xstrdup("process_main");
		return true;
	case BEAM_STUB:
		code->name = xstrdup("helper_stub");
		code->is_dispatch = true;
		return true;
	default:
		return false;
	}
}

static uint32_t line_at(const struct runtime_code *code __attribute__((unused)), uint32_t position)
{
	return position;
}

const struct runtime beam_runtime = {
	.language = "erlang",
	.unknown_frame = "[erlang]",
	.usual_names = { "beam.*", "erl", "escript", "elixir" },
	.recognise = beam_recognise,
	.attach = attach,
	.detach = detach,
	.prepare = prepare,
	.describe = describe,
	.line_at = line_at,
	.add_frames = beam_add_frames,
	.sift_frames = sift_frames,
	.find_rule = beam_find_rule,
	.proves_late_reads = true,
};
