#include "record/symbolize/hint.h"

#include <stdio.h>

/* A problem that affects a smaller share than these gets no hint. */
#define NOTABLE_LOSS 0.01
#define NOTABLE_INCOMPLETE 0.02
#define NOTABLE_UNNAMED 0.05
#define NOTABLE_MODULE 0.2

struct best_hint {
	struct stats *stats;
	double urgency;
};

PRINTF_LIKE(4, 5)
static void offer(struct best_hint *best, double urgency, const char *fix, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list arguments;

	if (urgency <= best->urgency)
		return;
	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	if (fix)
		buffer_printf(&text, "; %s", fix);
	best->urgency = urgency;
	snprintf(best->stats->hint, sizeof(best->stats->hint), "%s", buffer_text(&text));
}

static double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static const char *subject_of(const struct module *module)
{
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_TRACED_KERNEL)
		return "the kernel";
	if (module->kind == MODULE_RUNTIME)
		return "interpreted code";
	return module->kind == MODULE_UNMAPPED ? "unmapped code" : module->name;
}

static struct symbol_note note_of(const struct module *module, const struct kernel_symbols *kernel)
{
	if (module->names.symbolizer)
		return symbolizer_note(module->names.symbolizer);
	if (module->names.jit)
		return jit_symbols_note(module->names.jit, module->name);
	if (module->kind == MODULE_UNREADABLE)
		return (struct symbol_note){ "could not be read", stop_cause(STOP_NO_FILE)->fix, true };
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_TRACED_KERNEL)
		return kernel_symbols_note(kernel);
	return (struct symbol_note){ 0 };
}

static void offer_stops(struct best_hint *best, const struct window_module *used)
{
	const struct module *module = used->module;

	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++) {
		const struct stop_cause *cause = stop_cause(stop);
		double share = share_of(used->stops[stop], best->stats->samples);
		bool lacks_frame_pointers =
			module->kind == MODULE_JIT &&
			(stop == STOP_BAD_FRAME || stop == STOP_NO_MAPPING || stop == STOP_UNREADABLE);

		if (share < NOTABLE_INCOMPLETE)
			continue;
		/* An incomplete stack hides more than an unnamed frame does. */
		offer(best, 2 * share, lacks_frame_pointers ? "have its JIT keep frame pointers" : cause->fix,
		      "%.0f%% of stacks stop in %.80s%s: %s", 100 * share, subject_of(module),
		      module->kind == MODULE_JIT ? "'s JIT code" : "",
		      lacks_frame_pointers ? "it keeps no frame pointers" : cause->text);
	}
}

static void offer_names(struct best_hint *best, const struct module *module,
			const struct module_share *frames, const struct kernel_symbols *kernel)
{
	struct symbol_note note = note_of(module, kernel);
	double unnamed = share_of(frames->unnamed, best->stats->frames);
	double share = share_of(frames->frames, best->stats->frames);

	if (module->runtime_file.problem && share_of(frames->frames, best->stats->samples) >= NOTABLE_MODULE)
		offer(best, 2, module->runtime_file.fix, "%.80s %s", subject_of(module),
		      module->runtime_file.problem);
	/* A JIT's few frames are the user's own functions, and the flags that name them are hard to guess. */
	if (module->kind == MODULE_JIT && note.problem &&
	    share_of(frames->unnamed, best->stats->samples) >= NOTABLE_MODULE)
		offer(best, 2, note.fix, "%.80s %s", subject_of(module), note.problem);
	else if (unnamed >= NOTABLE_UNNAMED)
		offer(best, unnamed, note.fix, "%.0f%% of frames have no name: %.80s %s", 100 * unnamed,
		      subject_of(module), note.problem ?: "has no symbols for them");
	else if (note.problem && !note.costs_names && share >= NOTABLE_MODULE)
		offer(best, share / 100, note.fix, "%.80s %s", subject_of(module), note.problem);
}

static void offer_losses(struct best_hint *best)
{
	const struct stats *stats = best->stats;
	uint64_t lost = stats_lost(stats);
	double share = share_of(lost, stats->samples + lost);

	if (stats->lost_to_full_thread_table)
		offer(best, 3, "narrow the target", "there were too many threads to follow all their waits");
	else if (share >= NOTABLE_LOSS)
		offer(best, 4 * share, "lower -F, or give ebprof more CPU",
		      "%.0f%% of samples were lost because ebprof fell behind", 100 * share);
	if (stats->throttles)
		offer(best, NOTABLE_UNNAMED, "lower -F, or raise kernel.perf_event_max_sample_rate",
		      "the kernel held back some sampling interrupts");
	if (stats->runtimes_refused)
		offer(best, 3, "run ebprof doctor, and record again if it passes",
		      "the kernel refused the BPF code that reads this runtime's frames");
	if (stats->tables_refused)
		offer(best, NOTABLE_LOSS, "raise --table-memory to make their samples cheaper",
		      "some unwind tables did not fit");
}

void hint_choose(struct window *window, const struct module_share *shares,
		 const struct kernel_symbols *kernel)
{
	struct best_hint best = { .stats = &window->stats };

	offer_losses(&best);
	for (size_t i = 0; i < window->modules.len; i++) {
		offer_stops(&best, &window->modules.items[i]);
		offer_names(&best, window->modules.items[i].module, &shares[i], kernel);
	}
}
