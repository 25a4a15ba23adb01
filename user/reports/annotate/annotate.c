#include "reports/annotate/annotate.h"

#include "reports/annotate/listing.h"
#include "reports/annotate/match.h"
#include "reports/readable.h"

#define MAX_SECTIONS 10
#define NAME_COLUMNS 200

static bool has_lines(const struct profile *profile, const section_list *sections)
{
	VEC_EACH(section, sections)
		VEC_EACH(cost, &section->costs)
			if (profile->frames.items[cost->frame].line)
				return true;
	return false;
}

static struct error *explain_missing_lines(const struct profile *profile, const struct section *section,
					   const char *name)
{
	const struct profile_module *module = &profile->modules.items[section->module];
	struct error *error = error_new("the profile has no lines for %s", name);

	if (section->kind == KIND_KERNEL)
		return error_hint(error, "ebprof reads no lines for kernel code");
	if (!section->module && !section->file)
		return error_hint(error, "folded stacks have none; use the saved profile, ebprof.json.gz");
	if (section->kind != KIND_NATIVE)
		return error_hint(error, "its runtime gave none");
	return error_hint(
		error,
		"%.200s was recorded without debug information\n"
		"if it has a debug file, add --debug-dir DIR or --debuginfod; an installed one is in /usr/lib/debug\n"
		"otherwise build it with -g (Cargo: debug = true) and record again, or add --asm",
		profile_text(profile, module->name));
}

static void write_title(const struct listing *listing, const section_list *sections, const char *name)
{
	const struct profile *profile = listing->profile;
	double all = profile_total_weight(profile), self = 0;
	bool is_compiled_by_jit = false;

	VEC_EACH(section, sections) {
		self += section->self;
		is_compiled_by_jit |= section->kind == KIND_JIT;
	}
	listing_note(listing, "%s: %s of the profile (%s), %s self. Below, the function is 100%%.", name,
		     readable_share(listing->whole, all).text, readable_weight(profile, listing->whole).text,
		     readable_share(self, all).text);
	if (is_compiled_by_jit)
		listing_note(
			listing,
			"A JIT compiler keeps lines for only some instructions, so time can show a few lines away.");
}

static struct error *write_section(const struct listing *listing, const struct section *section,
				   bool is_alone)
{
	const struct profile *profile = listing->profile;
	const char *module = profile_text(profile, profile->modules.items[section->module].name);
	const char *path = profile_text(profile, section->file);
	AUTO_FREE char *share = xasprintf(": %s", readable_share(section->total, listing->whole).text);

	buffer_putc(listing->text, '\n');
	/* A script is its own module. */
	if (*path && *module && strcmp(basename(path), module) != 0)
		listing_note(listing, "%s, in %s%s", path, module, is_alone ? "" : share);
	else
		listing_note(listing, "%s%s",
			     *path     ? path
			     : *module ? module
				       : "Unknown file",
			     is_alone ? "" : share);
	if (listing->options->shows_instructions)
		return listing_instructions(listing, section);
	listing_lines(listing, section);
	return NULL;
}

/* Fails only if no section can be shown. */
static struct error *write_sections(const struct listing *listing, const section_list *sections)
{
	struct error *first_error = NULL;
	bool has_shown = false;
	double left_out = 0;

	for (size_t i = 0; i < MIN(sections->len, MAX_SECTIONS); i++) {
		struct error *error = write_section(listing, &sections->items[i], sections->len == 1);

		has_shown |= !error;
		if (error)
			listing_note(listing, "No instructions: %s.", error->message);
		if (first_error)
			error_free(error);
		else
			first_error = error;
	}
	for (size_t i = MAX_SECTIONS; i < sections->len; i++)
		left_out += sections->items[i].total;
	if (left_out > 0)
		buffer_printf(listing->text, "\nMore files have a function of this name: %zu, with %s.\n",
			      sections->len - MAX_SECTIONS, readable_share(left_out, listing->whole).text);
	if (has_shown)
		error_free(TAKE(first_error));
	return first_error;
}

struct error *annotate_write(const struct profile *profile, const struct annotate_options *options,
			     struct buffer *text)
{
	struct listing listing = { profile, options, .text = text };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	string_id found;

	TRY(match_function(profile, options->function, &found));
	readable_append_name(&name, profile_text(profile, found), NAME_COLUMNS);

	CLEANUP(sections_free) section_list sections = costs_find(profile, found);

	if (!sections.len)
		return error_new("%s has no time of its own in this profile", buffer_text(&name));
	if (!options->shows_instructions && !has_lines(profile, &sections))
		return explain_missing_lines(profile, sections.items, buffer_text(&name));
	VEC_EACH(section, &sections)
		listing.whole += section->total;
	write_title(&listing, &sections, buffer_text(&name));
	return error_wrap(write_sections(&listing, &sections), "cannot disassemble %s", buffer_text(&name));
}
