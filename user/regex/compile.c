/* Parses a pattern into instructions. Jumps are relative, so a repetition is a plain copy. */
#include <ctype.h>
#include <regex.h>

#include "regex/program.h"

#define MAX_INSTRUCTIONS 500000 /* that are ever written */
#define MAX_NESTING 500
#define MAX_COUNT 32767
#define RESERVE_STEPS 200000000
#define UNBOUNDED (-1)

struct compiler {
	struct regex *regex;
	const char *at;
	size_t written;
	int groups;
	uint32_t closed_groups;
};

/* A group that is not yet closed, or the whole pattern. */
struct level {
	int group;
	size_t start;
	size_t branch; /* the instruction that becomes a fork if another alternative follows */
	size_t exits;  /* one more than the last jump to the end. Each holds the one before it */
};

static struct error *invalid(const char *cause)
{
	return error_hint(error_usage("is not a regular expression: %s", cause),
			  "put a backslash before each of ( ) [ { * + ? that stands for itself");
}

static struct error *too_large(void)
{
	return error_hint(error_usage("is too large a regular expression"),
			  "use smaller counts in {}, or fewer levels of parentheses");
}

static size_t emit(struct compiler *compiler, enum regex_op op, ptrdiff_t argument)
{
	VEC_PUSH(&compiler->regex->code, (struct regex_instruction){ op, (int32_t)argument });
	compiler->written++;
	return compiler->regex->code.len - 1;
}

/* The C library says which bytes `.`, `\w` or a bracket expression stands for. */
static struct error *emit_set(struct compiler *compiler, size_t len)
{
	AUTO_FREE char *text = xstrndup(compiler->at, len);
	struct byte_set set = { 0 };
	regex_t atom;
	int code = regcomp(&atom, text, REG_EXTENDED | REG_NOSUB);

	if (code) {
		char cause[128];

		regerror(code, &atom, cause, sizeof(cause));
		return invalid(cause);
	}
	for (int byte = 1; byte <= UINT8_MAX; byte++)
		set.bits[byte / 8] |= !regexec(&atom, (char[]){ (char)byte, '\0' }, 0, NULL, 0) << byte % 8;
	regfree(&atom);
	emit(compiler, OP_SET, INTERN(&compiler->regex->sets, &set));
	compiler->at += len;
	return NULL;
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

static struct error *emit_escape(struct compiler *compiler)
{
	uint8_t letter = compiler->at[1];

	if (!letter)
		return invalid("it ends in a backslash");
	if (strchr("wWsS", letter))
		return emit_set(compiler, 2);
	compiler->at += 2;
	if (letter >= '1' && letter <= '9') {
		if (!(compiler->closed_groups >> (letter - '0') & 1))
			return invalid("a back-reference names no earlier group");
		compiler->regex->referenced_groups |= 1U << (letter - '0');
		emit(compiler, OP_BACK_REFERENCE, letter - '0');
	} else if (letter == '`' || letter == '\'') {
		emit(compiler, OP_ANCHOR, letter == '`' ? '^' : '$');
	} else {
		emit(compiler, strchr("<>bB", letter) ? OP_ANCHOR : OP_BYTE, letter);
	}
	return NULL;
}

static struct error *emit_atom(struct compiler *compiler)
{
	uint8_t first = *compiler->at;

	if (strchr("*+?{", first))
		return invalid("a repetition has nothing to repeat");
	if (first == '\\')
		return emit_escape(compiler);
	if (first == '.' || first == '[')
		return emit_set(compiler, first == '.' ? 1 : bracket_length(compiler->at));
	emit(compiler, first == '^' || first == '$' ? OP_ANCHOR : OP_BYTE, first);
	compiler->at++;
	return NULL;
}

static long read_count(struct compiler *compiler, long if_absent)
{
	long count = 0;

	if (!isdigit((uint8_t)*compiler->at))
		return if_absent;
	for (; isdigit((uint8_t)*compiler->at); compiler->at++)
		count = MIN(count * 10 + (*compiler->at - '0'), MAX_COUNT + 1);
	return count;
}

static struct error *read_repetition(struct compiler *compiler, long *min, long *max)
{
	char mark = *compiler->at++;

	*min = mark == '+';
	*max = mark == '?' ? 1 : UNBOUNDED;
	if (mark != '{')
		return NULL;

	bool is_empty = *compiler->at == '}';

	*min = *max = read_count(compiler, 0);
	if (*compiler->at == ',') {
		compiler->at++;
		*max = read_count(compiler, UNBOUNDED);
	}
	if (is_empty || *compiler->at != '}' || (*max != UNBOUNDED && *max < *min))
		return invalid("a count must be like {2}, {2,} or {2,5}");
	compiler->at++;
	return MAX(*min, *max) > MAX_COUNT ? too_large() : NULL;
}

/* Applies the repetitions that follow to the instructions from `start` on. */
static struct error *repeat(struct compiler *compiler, size_t start)
{
	struct regex *regex = compiler->regex;

	while (*compiler->at && strchr("*+?{", *compiler->at)) {
		ptrdiff_t len = (ptrdiff_t)(regex->code.len - start);
		AUTO_FREE struct regex_instruction *body =
			xmemdup(regex->code.items + start, len * sizeof(*body));
		long min, max;

		TRY(read_repetition(compiler, &min, &max));

		long copies = max == UNBOUNDED ? MAX(min, 1) : max;

		compiler->written += MAX(copies, 1) * len;
		if (compiler->written + copies > MAX_INSTRUCTIONS)
			return too_large();
		regex->code.len = start;
		for (long i = 0; i < copies; i++) {
			if (i >= min)
				emit(compiler, OP_FORK, (copies - i) * (len + 1) + (max == UNBOUNDED));
			VEC_APPEND(&regex->code, body, len);
		}
		if (max == UNBOUNDED)
			emit(compiler, OP_FORK, -len);
	}
	return NULL;
}

static struct level open_level(struct compiler *compiler, int group)
{
	size_t start = emit(compiler, OP_OPEN, group <= REGEX_MAX_GROUP ? group : 0);

	return (struct level){ group, start, .branch = emit(compiler, OP_JUMP, 1) };
}

static void add_alternative(struct compiler *compiler, struct level *level)
{
	level->exits = emit(compiler, OP_JUMP, (ptrdiff_t)level->exits) + 1;
	compiler->regex->code.items[level->branch] =
		(struct regex_instruction){ OP_FORK, (int32_t)(level->exits - level->branch) };
	level->branch = emit(compiler, OP_JUMP, 1);
}

static void close_level(struct compiler *compiler, const struct level *level)
{
	int group = level->group <= REGEX_MAX_GROUP ? level->group : 0;
	size_t end = emit(compiler, OP_CLOSE, group);

	for (size_t next = level->exits; next;) {
		size_t at = next - 1;

		next = compiler->regex->code.items[at].argument;
		compiler->regex->code.items[at].argument = (int32_t)(end - at);
	}
	compiler->closed_groups |= 1U << group;
}

static struct error *compile(struct compiler *compiler)
{
	struct level levels[MAX_NESTING], *level = levels;

	*level = open_level(compiler, 0);
	while (*compiler->at) {
		size_t start = compiler->regex->code.len;

		if (*compiler->at == '(') {
			compiler->at++;
			if (++level == levels + MAX_NESTING)
				return too_large();
			*level = open_level(compiler, ++compiler->groups);
		} else if (*compiler->at == '|') {
			compiler->at++;
			add_alternative(compiler, level);
		} else if (*compiler->at == ')' && level > levels) {
			compiler->at++;
			close_level(compiler, level);
			TRY(repeat(compiler, (level--)->start));
		} else {
			TRY(emit_atom(compiler));
			if (VEC_LAST(&compiler->regex->code).op != OP_ANCHOR)
				TRY(repeat(compiler, start));
		}
	}
	if (level > levels)
		return invalid("a ( is not closed");
	close_level(compiler, level);
	emit(compiler, OP_MATCH, 0);
	return NULL;
}

struct error *regex_compile(const char *pattern, struct regex **regex)
{
	struct compiler compiler = { NEW(struct regex), .at = pattern };
	struct error *cause = compile(&compiler);

	if (cause) {
		struct error *error =
			error_hint(error_usage("'%.200s' %s", pattern, cause->message), "%s", cause->hint);

		error_free(cause);
		regex_free(compiler.regex);
		return error;
	}
	*regex = compiler.regex;
	(*regex)->steps_left = RESERVE_STEPS;
	VEC_RESIZE(&(*regex)->visited, (*regex)->code.len);
	return NULL;
}

void regex_free(struct regex *regex)
{
	VEC_FREE(&regex->code);
	INTERNED_FREE(&regex->sets);
	interner_free(&regex->states);
	hashmap_free(&regex->moves);
	VEC_FREE(&regex->pending);
	VEC_FREE(&regex->next);
	VEC_FREE(&regex->visited);
	free(regex);
}
