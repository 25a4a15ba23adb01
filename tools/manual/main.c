/* Prints the document that its argument names. It runs at build time, and is not installed. */
#include <stdio.h>

#include "manual.h"

option_list manual_options(const struct command *command)
{
	option_list options = { 0 };

	for (const struct option_use *use = command->options; use && use->group; use++)
		for (const struct option_spec *option = use->group->options; option->help; option++)
			VEC_PUSH(&options, option);
	for (const struct option_spec *option = help_options.options; option->help; option++)
		VEC_PUSH(&options, option);
	return options;
}

void manual_escape(struct buffer *out, const char *text, const char *special, const char *escape)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			buffer_puts(out, escape);
		buffer_putc(out, *text);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*write)(struct buffer *out);
	} documents[] = {
		{ "man", manual_write_man },
		{ "bash", manual_write_bash },
		{ "zsh", manual_write_zsh },
		{ "fish", manual_write_fish },
	};

	for (size_t i = 0; argc == 2 && i < ARRAY_LEN(documents); i++) {
		CLEANUP(buffer_free) struct buffer out = { 0 };

		if (strcmp(argv[1], documents[i].name) != 0)
			continue;
		documents[i].write(&out);
		return fputs(buffer_text(&out), stdout) < 0 || fflush(stdout) != 0;
	}
	fputs("usage: describe man|bash|zsh|fish\n", stderr);
	return 2;
}
