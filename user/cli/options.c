/* Parses a command line against option tables. */
#include "cli/options.h"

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

static struct error *parse_help(void *field, const char *text)
{
	struct arguments *arguments = field;

	return option_flag(&arguments->wants_help, text);
}

static struct error *parse_help_all(void *field, const char *text)
{
	struct arguments *arguments = field;

	arguments->wants_all_options = true;
	return parse_help(field, text);
}

static const struct option_spec help_specs[] = {
	{ "help", 'h', NULL, "show the most common options", .parse = parse_help },
	{ "help-all", 0, NULL, "show all options", .parse = parse_help_all },
	{ 0 },
};

const struct option_group help_options = { "Help", help_specs, NULL };

struct parser {
	const struct option_use *uses;
	char *settings;
	char **next_word;
	struct arguments *arguments;
};

/* `flag` is like "-d" or "--duration". */
static const struct option_spec *find_in_group(const struct option_group *group, const char *flag)
{
	for (const struct option_spec *spec = group->options; spec->name; spec++)
		if (flag[1] == '-' ? !strcmp(spec->name, flag + 2) : spec->letter == flag[1])
			return spec;
	return NULL;
}

/* Finds the option that `flag` names, and its field. */
static const struct option_spec *find(const struct parser *parser, const char *flag, void **field)
{
	for (const struct option_use *use = parser->uses; use && use->group; use++) {
		const struct option_spec *spec = find_in_group(use->group, flag);

		if (spec) {
			*field = parser->settings + use->offset + spec->offset;
			return spec;
		}
	}
	*field = parser->arguments;
	return find_in_group(&help_options, flag);
}

/* The option whose name equals `name`, starts with it, or differs from it by a typo; or NULL. */
static const struct option_spec *find_similar(const struct parser *parser, const char *name)
{
	const struct option_spec *best = NULL;
	size_t len = strlen(name), best_distance = len > 5 ? 3 : 2;

	for (const struct option_use *use = parser->uses; use && use->group && len > 1; use++) {
		for (const struct option_spec *spec = use->group->options; spec->name; spec++) {
			size_t distance = text_distance(name, spec->name);

			if (distance && len > 2 && text_starts_with(spec->name, name))
				distance = 1;
			if (distance < best_distance) {
				best_distance = distance;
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

static bool is_number(const char *word)
{
	return word && *word && !word[strspn(word, "0123456789")];
}

/* `value` is what was attached to the flag, or NULL. */
static struct error *apply(struct parser *parser, const char *flag, const char *value)
{
	void *field = NULL;
	const struct option_spec *spec = find(parser, flag, &field);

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
	TRY(error_wrap(spec->parse(field, value), "%s", flag));
	while (spec->takes_more_numbers && is_number(*parser->next_word))
		TRY(error_wrap(spec->parse(field, *parser->next_word++), "%s", flag));
	return NULL;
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

	/* Otherwise -focus would be read as -f ocus. */
	if (similar && !strcmp(similar->name, word + 1))
		return unknown_option(parser, word);
	for (const char *letter = word + 1; *letter; letter++) {
		char flag[] = { '-', *letter, '\0' };
		void *field;
		const struct option_spec *spec = *letter == '-' ? NULL : find(parser, flag, &field);

		if (!spec)
			return unknown_option(parser, word);
		if (spec->value && letter[1])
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

void options_release(const struct option_use *uses, void *settings)
{
	for (const struct option_use *use = uses; use && use->group; use++)
		if (use->group->release)
			use->group->release((char *)settings + use->offset);
}
