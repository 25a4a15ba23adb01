#include "symbols/saved/naming.h"

#include "base/hashmap.h"
#include "base/text.h"
#include "profile/view.h"

#define NO_NAME_HINT "% of frames have no name: "
#define NOTABLE_UNNAMED 0.05

/* What takes the place of one frame: `count` entries of naming.frames from `first` on. */
struct replacement {
	uint32_t first;
	uint32_t count;
};

struct module_state {
	struct saved_file *file; /* NULL until it is needed */
	bool is_improved;
	uint64_t unnamed; /* frames of all samples that still have no name */
};

struct naming {
	struct profile *profile;
	struct saved_files *files;
	struct naming_result *result;
	struct module_state *modules;
	size_t frame_count; /* before any was added */
	struct replacement *replacements;
	VEC(frame_id) frames;
};

struct saved_file *saved_module_file(struct saved_files *files, const struct profile *profile, module_id id)
{
	const struct profile_module *module = &profile->modules.items[id];

	return saved_files_find(files, profile_text(profile, module->build_id),
				profile_text(profile, module->path ?: module->name));
}

/* pprof has offsets in the file in place of addresses, and some linkers make the two differ. */
bool saved_frame_fits(const struct saved_file *file, const struct profile *profile,
		      const struct profile_frame *frame)
{
	const struct object_facts *facts = object_facts(file->named);
	uint64_t start = profile->mappings.items[frame->mapping].start + file->base_elf_addr;
	const struct section_header *section;
	bool has_segment = !frame->mapping;

	for (size_t i = 0; i < facts->segment_count; i++)
		has_segment |= facts->segments[i].elf_addr == start && facts->segments[i].is_executable;
	for (size_t i = 0; has_segment && (section = object_section_header_at(file->named, i)); i++)
		if (section->is_executable &&
		    frame->address + file->base_elf_addr - section->elf_addr < section->size)
			return true;
	return false;
}

static uint64_t place_of(const struct profile *profile, const struct profile_frame *frame)
{
	return hash_word(frame->address) ^ profile->functions.items[frame->function].module;
}

/* By frame: whether it is machine code of a file, of which the recording knew at most the function. */
static bool *find_bare_frames(const struct profile *profile)
{
	bool *is_bare = xcalloc(profile->frames.len, sizeof(*is_bare));
	CLEANUP(hashmap_free) struct hashmap with_inlined = { 0 };

	VEC_EACH(frame, &profile->frames)
		if (frame->inline_depth)
			hashmap_put(&with_inlined, place_of(profile, frame), true);
	for (frame_id id = 0; id < profile->frames.len; id++) {
		const struct profile_frame *frame = &profile->frames.items[id];
		const struct profile_function *function = &profile->functions.items[frame->function];

		is_bare[id] = (function->kind == KIND_NATIVE || (function->flags & FUNCTION_DISPATCH)) &&
			      frame->address != NO_ADDRESS && !function->file &&
			      !hashmap_get(&with_inlined, place_of(profile, frame));
	}
	return is_bare;
}

/* Either extent may hold the other: a full symbol table also lists the second entry points of assembly. */
static bool extents_conflict(const struct saved_file *file, const struct profile_frame *frame,
			     const struct symbol_chain *chain)
{
	uint64_t recorded = frame->address + file->base_elf_addr - frame->symbol_offset;
	int starts = COMPARE(recorded, chain->function_elf_addr);

	return frame->symbol_size && chain->function_size && starts &&
	       starts == COMPARE(recorded + frame->symbol_size,
				 chain->function_elf_addr + chain->function_size);
}

static void replace(struct naming *naming, frame_id id, const struct saved_file *file,
		    const struct symbol_chain *chain)
{
	struct profile *profile = naming->profile;
	struct profile_frame frame = profile->frames.items[id];
	const struct profile_function recorded = profile->functions.items[frame.function];
	uint64_t offset = frame.address + file->base_elf_addr - chain->function_elf_addr;

	if (offset < chain->function_size) {
		frame.symbol_offset = offset;
		frame.symbol_size = chain->function_size;
	}
	naming->replacements[id] = (struct replacement){ naming->frames.len, chain->count };
	for (size_t depth = 0; depth < chain->count; depth++) {
		const struct source_frame *named = &chain->frames[depth];
		struct profile_function function = recorded;

		/* A debug file may prefer another alias than the one that the user has seen. */
		if (depth || (recorded.flags & FUNCTION_UNNAMED))
			function.name = profile_string(profile, named->name);
		function.flags &= ~FUNCTION_UNNAMED;
		function.file = profile_string(profile, named->file);
		function.language = profile_string(profile, named->language);
		function.start_line = named->start_line;
		frame.function = profile_function(profile, function);
		frame.line = named->line;
		frame.inline_depth = depth;
		VEC_PUSH(&naming->frames, profile_frame(profile, frame));
	}
}

static void look_up(struct naming *naming, frame_id id)
{
	const struct profile *profile = naming->profile;
	const struct profile_frame *frame = &profile->frames.items[id];
	const struct profile_function *function = &profile->functions.items[frame->function];
	struct module_state *module = &naming->modules[function->module];
	struct symbol_chain chain;

	naming->result->has_unnamed |= function->flags & FUNCTION_UNNAMED;
	if (!module->file)
		module->file = saved_module_file(naming->files, profile, function->module);

	struct saved_file *file = module->file;

	if (!file->has_symbols || file->is_misfit)
		return;

	bool is_named = saved_file_lookup(file, frame->address + file->base_elf_addr, &chain);

	if (!saved_frame_fits(file, profile, frame) || (is_named && extents_conflict(file, frame, &chain))) {
		file->is_misfit = true;
		VEC_PUSH(&naming->result->misfits,
			 xstrdup(profile_text(profile, profile->modules.items[function->module].name)));
	} else if (is_named && ((function->flags & FUNCTION_UNNAMED) || *chain.frames[0].file)) {
		replace(naming, id, file, &chain);
	}
}

/* One frame can prove a file wrong after others were named from it. Returns how many replacements stand. */
static size_t drop_misfits(struct naming *naming)
{
	const struct profile *profile = naming->profile;
	size_t count = 0;

	for (frame_id id = 0; id < naming->frame_count; id++) {
		function_id function = profile->frames.items[id].function;
		struct module_state *module = &naming->modules[profile->functions.items[function].module];

		if (!naming->replacements[id].count)
			continue;
		if (module->file->is_misfit)
			naming->replacements[id].count = 0;
		module->is_improved |= !module->file->is_misfit;
		naming->result->has_named |= !module->file->is_misfit &&
					     (profile->functions.items[function].flags & FUNCTION_UNNAMED);
		count += !module->file->is_misfit;
	}
	return count;
}

/* As in a recording, a frame counts once for each sample, and an interpreter's dispatch does not count. */
static void count_names(struct naming *naming)
{
	struct profile *profile = naming->profile;
	struct profile_stats *stats = &profile->stats;
	AUTO_FREE uint64_t *passing = xcalloc(profile->stacks.len, sizeof(*passing));

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		passing[total.key.stack] += total.count;
	}
	for (stack_id id = profile->stacks.len - 1; id; id--) {
		const struct profile_function *function = profile_leaf(profile, id);

		passing[profile->stacks.items[id].parent] += passing[id];
		if (function->flags != FUNCTION_UNNAMED)
			continue;
		if (naming->replacements[profile->stacks.items[id].frame].count)
			stats->named_frames = MIN(stats->named_frames + passing[id], stats->frames);
		else
			naming->modules[function->module].unnamed += passing[id];
	}
}

/* A hint is saved as text. Those about a module's names or debug information have the module as their
 * subject. */
static bool is_hint_outdated(const struct naming *naming)
{
	const struct profile *profile = naming->profile;
	const char *hint = profile_text(profile, profile->stats.hint), *lead = strstr(hint, NO_NAME_HINT);
	const char *subject = lead ? lead + strlen(NO_NAME_HINT) : hint;

	if (!lead && !strstr(hint, " debug ") && !strstr(hint, " DWARF "))
		return false;
	for (module_id id = 1; id < profile->modules.len; id++) {
		AUTO_FREE char *start =
			xasprintf("%.80s ", profile_text(profile, profile->modules.items[id].name));

		if (naming->modules[id].is_improved && text_starts_with(subject, start))
			return true;
	}
	return false;
}

static void update_hint(struct naming *naming)
{
	struct profile *profile = naming->profile;
	module_id worst = 0;

	if (!is_hint_outdated(naming))
		return;
	profile->stats.hint = 0;
	for (module_id id = 1; id < profile->modules.len; id++)
		if (naming->modules[id].unnamed > (worst ? naming->modules[worst].unnamed : 0))
			worst = id;

	const struct profile_module *module = &profile->modules.items[worst];
	double share = (double)naming->modules[worst].unnamed / (double)MAX(profile->stats.frames, 1);

	if (!worst || share < NOTABLE_UNNAMED)
		return;

	AUTO_FREE char *hint =
		xasprintf("%.0f%s%.80s has no symbols for them%s%.128s", MIN(100 * share, 100), NO_NAME_HINT,
			  profile_text(profile, module->name),
			  module->build_id ? "; give --debug-dir a debug file with the build id " : "",
			  profile_text(profile, module->build_id));

	profile->stats.hint = profile_string(profile, hint);
}

/* A waker's frames run from its leaf to its root, and so do the calls that are inlined in them. */
static void rebuild_stacks(const struct naming *naming)
{
	struct profile *profile = naming->profile;
	size_t count = profile->stacks.len;
	AUTO_FREE stack_id *stacks = xcalloc(count, sizeof(*stacks));
	AUTO_FREE bool *is_waker = xcalloc(count, sizeof(*is_waker));
	AUTO_FREE thread_id *threads = xcalloc(profile->threads.len, sizeof(*threads));

	for (stack_id id = 1; id < count; id++) {
		const struct profile_stack stack = profile->stacks.items[id];
		const struct replacement *chain = &naming->replacements[stack.frame];
		const struct profile_function *function = profile_leaf(profile, id);

		is_waker[id] = is_waker[stack.parent] ||
			       (function->kind == KIND_LABEL &&
				text_starts_with(profile_text(profile, function->name), "[woken by "));
		stacks[id] = stacks[stack.parent];
		if (!chain->count)
			stacks[id] = profile_stack(profile, stacks[id], stack.frame);
		for (uint32_t i = 0; i < chain->count; i++) {
			uint32_t depth = is_waker[id] ? chain->count - 1 - i : i;

			stacks[id] = profile_stack(profile, stacks[id],
						   naming->frames.items[chain->first + depth]);
		}
	}
	for (thread_id id = 0; id < profile->threads.len; id++)
		threads[id] = id;
	profile_rekey(profile, threads, stacks);
}

void saved_profile_name(struct profile **profile, struct saved_files *files, struct naming_result *result)
{
	size_t frame_count = (*profile)->frames.len;
	AUTO_FREE bool *is_bare = find_bare_frames(*profile);
	AUTO_FREE struct module_state *modules = xcalloc((*profile)->modules.len, sizeof(*modules));
	AUTO_FREE struct replacement *replacements = xcalloc(frame_count, sizeof(*replacements));
	struct naming naming = {
		*profile, files, result, modules, frame_count, .replacements = replacements
	};

	for (frame_id id = 0; id < frame_count; id++)
		if (is_bare[id])
			look_up(&naming, id);
	if (naming.frames.len && drop_misfits(&naming)) {
		count_names(&naming);
		update_hint(&naming);
		rebuild_stacks(&naming);
	}
	if (naming.frames.len) {
		/* The copy leaves out the frames that no sample uses any more. */
		*profile = view_filter(naming.profile, &(struct view){ .keep_dispatch = true });
		profile_free(naming.profile);
	}
	VEC_FREE(&naming.frames);
}

void naming_result_free(struct naming_result *result)
{
	VEC_EACH(name, &result->misfits)
		free(*name);
	VEC_FREE(&result->misfits);
}
