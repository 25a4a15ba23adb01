/* Parses a command line against option tables, and describes them. */
#include "cli/options.h"

#define HELP_COLUMN 28
#define HELP_WIDTH 100

struct error *option_flag(void *field, const char *text)
{
	(void)text;
	*(bool *)field = true;
	return NULL;
}

struct error *option_text(void *field, const char *text)
{
	*(const char **)field = text;
	return *text ? NULL : error_usage("the value is empty");
}

struct error *option_positive(void *field, const char *text)
{
	return text_parse_unsigned(text, 1, INT64_MAX, field);
}

struct error *option_count_plus_one(void *field, const char *text)
{
	uint64_t count;

	TRY(text_parse_unsigned(text, 0, INT64_MAX, &count));
	*(size_t *)field = count + 1;
	return NULL;
}

struct error *option_time(void *field, const char *text)
{
	TRY(text_parse_time(text, field));
	return *(uint64_t *)field ? NULL : error_usage("the time must be above zero");
}

struct error *option_percent(void *field, const char *text)
{
	AUTO_FREE char *number = xstrndup(text, strlen(text) - text_ends_with(text, "%"));

	return text_parse_real(number, field);
}

struct error *option_numbers(void *field, const char *text)
{
	return text_parse_numbers(text, field);
}

struct parser {
	const struct option_use *uses;
	char *settings;
	char **next_word;
	struct arguments *arguments;
};

/* Finds the option that `flag` ("-d" or "--duration") names, and its field. */
static const struct option_spec *find(const struct parser *parser, const char *flag, void **field)
{
	for (const struct option_use *use = parser->uses; use && use->group; use++) {
		for (const struct option_spec *spec = use->group->options; spec->name; spec++) {
			if (flag[1] == '-' ? !strcmp(spec->name, flag + 2) : spec->letter == flag[1]) {
				*field = parser->settings + use->offset + spec->offset;
				return spec;
			}
		}
	}
	return NULL;
}

/* The option whose name is, starts with, or is a slip away from `name`; or NULL. */
static const struct option_spec *find_similar(const struct parser *parser, const char *name)
{
	const struct option_spec *best = NULL;
	size_t len = strlen(name), least = len > 5 ? 3 : 2;

	for (const struct option_use *use = parser->uses; use && use->group && len > 1; use++) {
		for (const struct option_spec *spec = use->group->options; spec->name; spec++) {
			size_t distance = text_distance(name, spec->name);

			if (distance && len > 2 && text_starts_with(spec->name, name))
				distance = 1;
			if (distance < least) {
				least = distance;
				best = spec;
			}
		}
	}
	return best;
}

static struct error *unknown_option(const struct parser *parser, const char *flag)
{
	const struct option_spec *similar = find_similar(parser, flag + strspn(flag, "-"));
	struct error *error = error_usage("unknown option %s", flag);

	return similar ? error_hint(error, "did you mean --%s?", similar->name) : error;
}

/* `value` is what was attached to the flag, or NULL. */
static struct error *apply(struct parser *parser, const char *flag, const char *value)
{
	void *field = NULL;
	const struct option_spec *spec = find(parser, flag, &field);

	if (!spec && (!strcmp(flag, "-h") || !strcmp(flag, "--help"))) {
		parser->arguments->wants_help = true;
		return NULL;
	}
	if (!spec)
		return unknown_option(parser, flag);
	if (!spec->value && value)
		return error_usage("%s takes no value", flag);
	if (spec->value && !value) {
		/* A value that really looks like an option can be attached with "=". */
		if (!*parser->next_word || text_starts_with(*parser->next_word, "--"))
			return error_usage("%s needs a value: %s %s", flag, flag, spec->value);
		value = *parser->next_word++;
	}
	if (spec->splits_operands) {
		if (*(size_t *)field)
			return error_usage("%s is given twice", flag);
		*(size_t *)field = parser->arguments->operands.len + 1;
		return NULL;
	}
	return error_wrap(spec->parse(field, value), "%s", flag);
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	const char *end = strchrnul(word, '=');
	AUTO_FREE char *flag = xstrndup(word, end - word);

	return apply(parser, flag, *end ? end + 1 : NULL);
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
	const struct option_spec *similar = find_similar(parser, word + 1);

	/* Read as letters, -focus would be -f ocus. */
	if (similar && !strcmp(similar->name, word + 1))
		return unknown_option(parser, word);
	for (const char *letter = word + 1; *letter; letter++) {
		char flag[] = { '-', *letter, '\0' };
		void *field;
		const struct option_spec *spec = *letter == '-' ? NULL : find(parser, flag, &field);

		if (!spec && *letter != 'h')
			return unknown_option(parser, word);
		if (spec && spec->value && letter[1])
			return apply(parser, flag, letter + 1 + (letter[1] == '='));
		TRY(apply(parser, flag, NULL));
	}
	return NULL;
}

struct error *options_parse(const struct option_use *uses, void *settings, char **words,
			    struct arguments *arguments)
{
	struct parser parser = { uses, settings, words, arguments };

	*arguments = (struct arguments){ 0 };
	while (*parser.next_word && !arguments->wants_help && !arguments->command) {
		char *word = *parser.next_word++;

		if (!strcmp(word, "--"))
			arguments->command = parser.next_word;
		else if (text_starts_with(word, "--"))
			TRY(parse_long(&parser, word));
		else if (word[0] == '-' && word[1])
			TRY(parse_letters(&parser, word));
		else
			VEC_PUSH(&arguments->operands, word);
	}
	return NULL;
}

static void describe_option(const struct option_spec *spec, struct buffer *help)
{
	size_t line_start = help->len;

	if (spec->letter)
		buffer_printf(help, "  -%c, --%s", spec->letter, spec->name);
	else
		buffer_printf(help, "      --%s", spec->name);
	if (spec->value)
		buffer_printf(help, " %s", spec->value);
	buffer_putc(help, ' ');
	for (const char *word = spec->help; *word; word += strspn(word, " ")) {
		size_t len = strcspn(word, " "), column = help->len - line_start;

		if (word == spec->help ? column > HELP_COLUMN : column + 1 + len > HELP_WIDTH) {
			buffer_truncate(help, help->len - (word == spec->help));
			buffer_putc(help, '\n');
			line_start = help->len;
			column = 0;
		}
		buffer_printf(help, "%*s%.*s", (int)(column < HELP_COLUMN ? HELP_COLUMN - column : 0) + 1, "",
			      (int)len, word);
		word += len;
	}
	buffer_putc(help, '\n');
}

void options_describe(const struct option_use *uses, struct buffer *help)
{
	for (const struct option_use *use = uses; use && use->group; use++) {
		buffer_printf(help, "\n%s:\n", use->group->title);
		for (const struct option_spec *spec = use->group->options; spec->name; spec++)
			describe_option(spec, help);
	}
}

void options_release(const struct option_use *uses, void *settings)
{
	for (const struct option_use *use = uses; use && use->group; use++)
		if (use->group->release)
			use->group->release((char *)settings + use->offset);
}
