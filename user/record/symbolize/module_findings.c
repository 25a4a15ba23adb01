#include "record/symbolize/module_findings.h"

#include "symbols/debug_package.h"

#define MAX_PACKAGE_LISTS 10000

static const char *subject_of(const struct module *module)
{
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_TRACED_KERNEL)
		return "the kernel";
	if (module->kind == MODULE_RUNTIME)
		return "interpreted code";
	return module->kind == MODULE_UNMAPPED ? "unmapped code" : module->name;
}

static struct symbol_note note_of(struct module *module, const struct kernel_symbols *kernel)
{
	struct symbol_note note = module_problem(module);

	if (module->is_stepped)
		return (struct symbol_note){ "moved or freed generated code before ebprof could name it",
					     NULL, true };
	if (note.problem || module_names_note(&module->names, module->name, &note))
		return note;
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_TRACED_KERNEL)
		return kernel_symbols_note(kernel);
	return (struct symbol_note){ 0 };
}

static void note_stops(struct stats *stats, const struct window_module *used)
{
	struct findings *findings = &stats->findings;
	const struct module *module = used->module;
	struct symbol_note file = module_problem(module);

	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++) {
		struct stop_cause cause = *stats_stop_cause(stats, stop);

		if (module->kind == MODULE_JIT && !module->is_stepped &&
		    (stop == STOP_BAD_FRAME || stop == STOP_NO_MAPPING || stop == STOP_UNREADABLE)) {
			cause.text = "it keeps no frame pointers";
			cause.fix = "have its JIT keep frame pointers";
		}
		if (module->is_too_large && stop == STOP_NO_RULE) {
			cause.text = "its unwind information does not fit in ebprof's memory";
			cause.fix = MEMORY_LIMIT_FIX;
		}
		if (stop == STOP_NO_FILE && file.problem)
			findings_note(findings, FINDING_STOPS, used->stops[stop], file.fix, "%.80s: it %s",
				      subject_of(module), file.problem);
		else if (!cause.is_general)
			findings_note(findings, FINDING_STOPS, used->stops[stop], cause.fix, "%.80s%s: %s",
				      subject_of(module), module->kind == MODULE_JIT ? "'s JIT code" : "",
				      cause.text);
	}
}

/*
 * The search reads many files, so it is made only for a hint that can be given. NULL keeps the general fix.
 */
static char *fix_with_package(struct module *module, struct symbol_note note, bool is_notable)
{
	size_t max_lists = MAX_PACKAGE_LISTS;

	if (!note.fix || !text_starts_with(note.fix, DEBUG_PACKAGE_FIX))
		return NULL;
	if (is_notable) {
		pthread_mutex_lock(&module->names.lock);
		module_find_package(module, &max_lists);
		module->package.has_searched = true;
		pthread_mutex_unlock(&module->names.lock);
	}
	return module->package.advice
		       ? xasprintf("%s%s", module->package.advice, note.fix + strlen(DEBUG_PACKAGE_FIX))
		       : NULL;
}

static void note_names(struct stats *stats, struct module *module, const struct module_share *share,
		       const struct kernel_symbols *kernel)
{
	struct symbol_note note = note_of(module, kernel);
	const char *subject = subject_of(module);
	struct findings *findings = &stats->findings;
	bool is_notable = share->unnamed && (double)share->unnamed >= NOTABLE_UNNAMED * (double)stats->frames;
	AUTO_FREE char *fix = fix_with_package(module, note, is_notable);

	if (module->runtime_file.problem)
		findings_note(findings, FINDING_HIDDEN_CODE, share->frames, module->runtime_file.fix,
			      "%.80s %s", subject, module->runtime_file.problem);
	/* A JIT's few frames are the user's own functions, and the flags that name them are hard to guess. */
	if (module->kind == MODULE_JIT && !module->is_stepped && note.problem)
		findings_note(findings, FINDING_HIDDEN_CODE, share->unnamed, note.fix, "%.80s %s", subject,
			      note.problem);
	findings_note(findings, FINDING_UNNAMED, share->unnamed, fix ?: note.fix, "%.80s %s", subject,
		      note.problem ?: "has no symbols for them");
	if (note.problem && !note.costs_names)
		findings_note(findings, FINDING_MISSING_DETAIL, share->frames, note.fix, "%.80s %s", subject,
			      note.problem);
}

void module_findings_note(struct window *window, const struct module_share *shares,
			  const struct kernel_symbols *kernel)
{
	for (size_t i = 0; i < window->modules.len; i++) {
		note_stops(&window->stats, &window->modules.items[i]);
		note_names(&window->stats, window->modules.items[i].module, &shares[i], kernel);
	}
}
