/* The option parser and the parsers of its values. The input is a command line with a word on each line. */
#include "cli/outputs.h"
#include "cli/record/push.h"
#include "cli/view_options.h"

struct settings {
	struct outputs outputs;
	struct view view;
	struct push_settings push;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct option_use uses[] = {
		{ &output_options, offsetof(struct settings, outputs) },
		{ &selection_options, offsetof(struct settings, view) },
		{ &view_options, offsetof(struct settings, view) },
		{ &push_options, offsetof(struct settings, push) },
		{ 0 },
	};
	AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
	struct settings settings = { 0 };
	struct arguments arguments;
	VEC(char *) words = { 0 };
	uint64_t bytes;

	/*
	 * The C library takes exponential time and memory to compile nested repeats, and is not under test.
	 */
	for (char *at = text; (at = strpbrk(at, "{+*"));)
		*at = '_';
	for (char *rest = text; rest;)
		VEC_PUSH(&words, strsep(&rest, "\n"));
	VEC_PUSH(&words, NULL);
	error_free(options_parse(uses, &settings, words.items, &arguments));
	error_free(text_parse_size(text, &bytes));
	options_release(uses, &settings);
	VEC_FREE(&arguments.operands);
	VEC_FREE(&words);
	return 0;
}
