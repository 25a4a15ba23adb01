#include "record/symbolize/hint.h"

#include <stdio.h>

/* Below these shares a shortfall is not worth the reader's attention. */
#define NOTABLE_LOSS 0.01
#define NOTABLE_INCOMPLETE 0.02
#define NOTABLE_UNNAMED 0.05
#define NOTABLE_MODULE 0.2

struct best_hint {
	struct accounts *accounts;
	double urgency;
};

PRINTF_LIKE(4, 5)
static void offer(struct best_hint *best, double urgency, const char *mend, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list arguments;

	if (urgency <= best->urgency)
		return;
	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	if (mend)
		buffer_printf(&text, "; %s", mend);
	best->urgency = urgency;
	snprintf(best->accounts->hint, sizeof(best->accounts->hint), "%s", buffer_text(&text));
}

static double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static const char *subject_of(const struct code_source *source)
{
	if (source->kind == SOURCE_KERNEL || source->kind == SOURCE_TRACED_KERNEL)
		return "the kernel";
	if (source->kind == SOURCE_INTERPRETED)
		return "interpreted code";
	return source->kind == SOURCE_UNMAPPED ? "unmapped code" : source->name;
}

static struct symbol_note note_of(const struct code_source *source, const struct kernel_symbols *kernel)
{
	if (source->names.symbolizer)
		return symbolizer_note(source->names.symbolizer);
	if (source->names.jit)
		return jit_symbols_note(source->names.jit, source->name);
	if (source->kind == SOURCE_UNREADABLE)
		return (struct symbol_note){ "could not be read", stop_cause(STOP_NO_FILE)->mend, true };
	if (source->kind == SOURCE_KERNEL || source->kind == SOURCE_TRACED_KERNEL)
		return kernel_symbols_note(kernel);
	return (struct symbol_note){ 0 };
}

static void offer_stops(struct best_hint *best, const struct window_source *used)
{
	const struct code_source *source = used->source;

	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++) {
		const struct stop_cause *cause = stop_cause(stop);
		double share = share_of(used->stops[stop], best->accounts->samples);
		bool lacks_frame_pointers =
			source->kind == SOURCE_JIT &&
			(stop == STOP_BAD_FRAME || stop == STOP_NO_MAPPING || stop == STOP_UNREADABLE);

		if (share < NOTABLE_INCOMPLETE)
			continue;
		/* A cut stack hides more than a nameless frame. */
		offer(best, 2 * share,
		      lacks_frame_pointers ? "have its JIT keep frame pointers" : cause->mend,
		      "%.0f%% of stacks stop in %.80s%s: %s", 100 * share, subject_of(source),
		      source->kind == SOURCE_JIT ? "'s JIT code" : "",
		      lacks_frame_pointers ? "it keeps no frame pointers" : cause->text);
	}
}

static void offer_names(struct best_hint *best, const struct code_source *source,
			const struct source_share *frames, const struct kernel_symbols *kernel)
{
	struct symbol_note note = note_of(source, kernel);
	double unnamed = share_of(frames->unnamed, best->accounts->frames);
	double share = share_of(frames->frames, best->accounts->frames);

	if (source->interpreter.problem &&
	    share_of(frames->frames, best->accounts->samples) >= NOTABLE_MODULE)
		offer(best, 2, source->interpreter.mend, "%.80s %s", subject_of(source),
		      source->interpreter.problem);
	/* A JIT's few frames are the user's own functions, and the flags that name them are hard to guess. */
	if (source->kind == SOURCE_JIT && note.problem &&
	    share_of(frames->unnamed, best->accounts->samples) >= NOTABLE_MODULE)
		offer(best, 2, note.mend, "%.80s %s", subject_of(source), note.problem);
	else if (unnamed >= NOTABLE_UNNAMED)
		offer(best, unnamed, note.mend, "%.0f%% of frames have no name: %.80s %s", 100 * unnamed,
		      subject_of(source), note.problem ?: "has no symbols for them");
	else if (note.problem && !note.costs_names && share >= NOTABLE_MODULE)
		offer(best, share / 100, note.mend, "%.80s %s", subject_of(source), note.problem);
}

static void offer_losses(struct best_hint *best)
{
	const struct accounts *accounts = best->accounts;
	uint64_t lost = accounts_lost(accounts);
	double share = share_of(lost, accounts->samples + lost);

	if (accounts->lost_to_full_thread_table)
		offer(best, 3, "narrow the target", "there were too many threads to follow all their waits");
	else if (share >= NOTABLE_LOSS)
		offer(best, 4 * share, "lower -F, or give ebprof more CPU",
		      "%.0f%% of samples were lost because ebprof fell behind", 100 * share);
	if (accounts->throttles)
		offer(best, NOTABLE_UNNAMED, "lower -F, or raise kernel.perf_event_max_sample_rate",
		      "the kernel held back some sampling interrupts");
	if (accounts->tables_refused)
		offer(best, NOTABLE_LOSS, "raise --table-memory to make their samples cheaper",
		      "some unwind tables did not fit");
}

void hint_choose(struct window *window, const struct source_share *shares,
		 const struct kernel_symbols *kernel)
{
	struct best_hint best = { .accounts = &window->accounts };

	offer_losses(&best);
	for (size_t i = 0; i < window->sources.len; i++) {
		offer_stops(&best, &window->sources.items[i]);
		offer_names(&best, window->sources.items[i].source, &shares[i], kernel);
	}
}
