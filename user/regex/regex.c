#include "regex/regex.h"

#include <regex.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buffer.h"
#include "base/vec.h"

/* Six words for each alternative that is still open. A step costs up to the square of their number. */
#define WORKSPACE_WORDS 6000
#define MAX_HEAP_KIB 16384
#define FIRST_STEP_LIMIT 10000000
#define LEAST_STEP_LIMIT 20000

struct regex {
	pcre2_code *code;
	pcre2_match_data *match;
	pcre2_match_context *limits;
	uint32_t step_limit;
	bool has_back_references;
	int workspace[WORKSPACE_WORDS];
};

/* From POSIX's syntax to PCRE2's. Its own converter does not know GNU's escapes, or `a+?`. */
struct translation {
	const char *at;
	struct buffer text;
	VEC(size_t) open_groups; /* where each begins in `text` */
	bool has_back_references;
};

static struct error *invalid(const char *cause)
{
	return error_usage("is not a regular expression: %s", cause);
}

static size_t bracket_length(const char *start)
{
	const char *at = start + 1 + (start[1] == '^');

	for (at += *at == ']'; *at && *at != ']'; at++) {
		if (*at != '[' || !at[1] || !strchr(":.=", at[1]))
			continue;
		at = strstr(at + 2, (char[]){ at[1], ']', '\0' });
		if (!at)
			return strlen(start);
		at++;
	}
	return at - start + (*at == ']');
}

/* The C library says which bytes a bracket expression stands for. */
static struct error *translate_bracket(struct translation *to)
{
	AUTO_FREE char *bracket = xstrndup(to->at, bracket_length(to->at));
	regex_t set;

	if (regcomp(&set, bracket, REG_EXTENDED | REG_NOSUB))
		return invalid("a [ is not closed, or holds a wrong range or class");
	buffer_puts(&to->text, "[\\x00");
	for (int byte = 1; byte <= UINT8_MAX; byte++)
		if (!regexec(&set, (char[]){ (char)byte, '\0' }, 0, NULL, 0))
			buffer_printf(&to->text, "\\x%02x", byte);
	buffer_putc(&to->text, ']');
	regfree(&set);
	to->at += strlen(bracket);
	return NULL;
}

/* Returns false, and takes nothing, unless an anchor comes next. */
static bool translate_anchor(struct translation *to)
{
	static const char *const anchors[][2] = {
		{ "^", "\\A" },   { "\\`", "\\A" }, { "$", "\\z" },          { "\\'", "\\z" },
		{ "\\b", "\\b" }, { "\\B", "\\B" }, { "\\<", "\\b(?=\\w)" }, { "\\>", "\\b(?!\\w)" },
	};

	for (size_t i = 0; i < ARRAY_LEN(anchors); i++) {
		if (strncmp(to->at, anchors[i][0], strlen(anchors[i][0])) != 0)
			continue;
		to->at += strlen(anchors[i][0]);
		buffer_puts(&to->text, anchors[i][1]);
		return true;
	}
	return false;
}

static struct error *translate_atom(struct translation *to)
{
	bool is_escaped = *to->at == '\\';
	uint8_t letter = to->at[is_escaped];

	if (!letter)
		return invalid("it ends in a backslash");
	if (!is_escaped && strchr("*+?{", letter))
		return invalid("a repetition has nothing to repeat");
	if (!is_escaped && letter == '[')
		return translate_bracket(to);

	bool is_reference = is_escaped && letter >= '1' && letter <= '9';

	to->at += 1 + is_escaped;
	to->has_back_references |= is_reference;
	if (is_reference)
		buffer_printf(&to->text, "\\g{%c}", letter);
	else if (is_escaped && strchr("wWsS", letter))
		buffer_printf(&to->text, "\\%c", letter);
	else if (!is_escaped && letter == '.')
		buffer_putc(&to->text, '.');
	else
		buffer_printf(&to->text, "\\x%02x", letter);
	return NULL;
}

static struct error *translate_count(struct translation *to)
{
	const char *start = to->at + 1;
	const char *end = start + strspn(start, "0123456789");

	if (*end == ',')
		end += 1 + strspn(end + 1, "0123456789");
	if (end == start || *end != '}')
		return invalid("a count must be like {2}, {2,} or {2,5}");
	buffer_printf(&to->text, "{0%.*s}", (int)(end - start), start);
	to->at = end + 1;
	return NULL;
}

/* For the atom from `start` on. In POSIX, a second repetition repeats the first. */
static struct error *translate_repetitions(struct translation *to, size_t start)
{
	size_t repeats = 0;

	for (; *to->at && strchr("*+?{", *to->at); repeats++) {
		if (repeats)
			buffer_putc(&to->text, ')');
		if (*to->at == '{')
			TRY(translate_count(to));
		else
			buffer_putc(&to->text, *to->at++);
	}
	if (repeats < 2)
		return NULL;

	AUTO_FREE char *repeated = xstrdup(buffer_text(&to->text) + start);

	buffer_truncate(&to->text, start);
	while (--repeats)
		buffer_puts(&to->text, "(?:");
	buffer_puts(&to->text, repeated);
	return NULL;
}

/* One pass from the name's start tries every place, where a search from each would take the square of its
 * length. */
static struct error *translate(struct translation *to)
{
	buffer_puts(&to->text, ".*?(?:");
	while (*to->at) {
		size_t start = to->text.len;

		if (*to->at == '(')
			VEC_PUSH(&to->open_groups, start);
		if (*to->at == '(' || *to->at == '|') {
			buffer_putc(&to->text, *to->at++);
		} else if (*to->at == ')' && to->open_groups.len) {
			buffer_putc(&to->text, *to->at++);
			TRY(translate_repetitions(to, to->open_groups.items[--to->open_groups.len]));
		} else if (!translate_anchor(to)) {
			TRY(translate_atom(to));
			TRY(translate_repetitions(to, start));
		}
	}
	buffer_putc(&to->text, ')');
	return NULL;
}

static struct error *compile(const char *pattern, struct regex *regex)
{
	struct translation translation = { .at = pattern };
	struct error *error = translate(&translation);
	PCRE2_UCHAR cause[128];
	PCRE2_SIZE offset;
	int code;

	regex->has_back_references = translation.has_back_references;
	if (!error)
		regex->code = pcre2_compile((PCRE2_SPTR)translation.text.data, translation.text.len,
					    PCRE2_ANCHORED | PCRE2_DOTALL | PCRE2_NO_AUTO_POSSESS, &code,
					    &offset, NULL);
	if (!error && !regex->code) {
		pcre2_get_error_message(code, cause, sizeof(cause));
		error = invalid((const char *)cause);
	}
	buffer_free(&translation.text);
	VEC_FREE(&translation.open_groups);
	return error;
}

struct error *regex_compile(const char *pattern, struct regex **regex)
{
	*regex = NEW(struct regex);

	struct error *cause = compile(pattern, *regex);

	if (cause) {
		struct error *error = error_usage("'%.200s' %s", pattern, cause->message);

		error_free(cause);
		free(TAKE(*regex));
		return error_hint(error,
				  "put a backslash before each of ( ) [ { * + ? that stands for itself");
	}
	(*regex)->match = pcre2_match_data_create(1, NULL);
	(*regex)->limits = pcre2_match_context_create(NULL);
	(*regex)->step_limit = FIRST_STEP_LIMIT;
	pcre2_set_heap_limit((*regex)->limits, MAX_HEAP_KIB);
	return NULL;
}

void regex_free(struct regex *regex)
{
	pcre2_code_free(regex->code);
	pcre2_match_data_free(regex->match);
	pcre2_match_context_free(regex->limits);
	free(regex);
}

/* Only back-references need backtracking, whose cost can be exponential. */
enum regex_result regex_search(struct regex *regex, const char *text)
{
	pcre2_set_match_limit(regex->limits, regex->step_limit);

	int result = regex->has_back_references
			     ? pcre2_match(regex->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
					   regex->match, regex->limits)
			     : pcre2_dfa_match(regex->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0,
					       PCRE2_DFA_SHORTEST, regex->match, regex->limits,
					       regex->workspace, WORKSPACE_WORDS);

	if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
		return result >= 0 ? REGEX_MATCH : REGEX_NO_MATCH;
	regex->step_limit = MAX(regex->step_limit / 2, LEAST_STEP_LIMIT);
	return REGEX_TOO_SLOW;
}
