/*
 * Follows all paths through the instructions at once, and remembers each move, so that a byte usually costs
 * one lookup. That takes a back-reference for `.*`, so such a match is then checked path by path.
 */
#include "regex/program.h"

#define STEPS_PER_BYTE 256
#define MAX_CACHED_BYTES (8 << 20)
#define BYTES_PER_MOVE 64
#define MAX_FORKS 200000 /* that one check of back-references remembers */
#define STEPS_PER_FORK 16
#define MATCHED UINT32_MAX
#define UNSET UINT32_MAX

enum byte_kind {
	BYTE_NONE, /* before the text, or after it */
	BYTE_WORD,
	BYTE_OTHER,
};

static enum byte_kind kind_of(uint8_t byte)
{
	if (byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'))
		return BYTE_WORD;
	return byte ? BYTE_OTHER : BYTE_NONE;
}

static bool anchor_holds(int anchor, enum byte_kind before, enum byte_kind after)
{
	bool is_edge = (before == BYTE_WORD) != (after == BYTE_WORD);

	if (anchor == '^' || anchor == '$')
		return (anchor == '^' ? before : after) == BYTE_NONE;
	if (anchor == '<' || anchor == '>')
		return is_edge && (anchor == '<' ? after : before) == BYTE_WORD;
	return is_edge == (anchor == 'b');
}

static bool takes(const struct regex *regex, struct regex_instruction instruction, uint8_t byte)
{
	if (instruction.op == OP_SET)
		return regex->sets.items[instruction.argument].bits[byte / 8] >> byte % 8 & 1;
	return instruction.argument == byte;
}

/* Runs instruction `at`, before `byte`. Returns whether it ends a match. */
static bool follow(struct regex *regex, uint32_t at, enum byte_kind before, uint8_t byte)
{
	struct regex_instruction instruction = regex->code.items[at];

	switch (instruction.op) {
	case OP_BYTE:
	case OP_SET:
		if (takes(regex, instruction, byte))
			VEC_PUSH(&regex->next, at + 1);
		return false;
	case OP_ANCHOR:
		if (!anchor_holds(instruction.argument, before, kind_of(byte)))
			return false;
		break;
	case OP_JUMP:
	case OP_FORK:
		VEC_PUSH(&regex->pending, at + instruction.argument);
		break;
	case OP_BACK_REFERENCE:
		VEC_PUSH(&regex->next, at);
		break;
	case OP_MATCH:
		return true;
	default:
		break;
	}
	if (instruction.op != OP_JUMP)
		VEC_PUSH(&regex->pending, at + 1);
	return false;
}

/* The state after `byte`, or MATCHED. A match may start anywhere, so instruction 0 always joins in. */
static uint32_t work_out_move(struct regex *regex, uint32_t state, uint8_t byte)
{
	struct interned_string from = regex->states.strings.items[state];

	VEC_RESIZE(&regex->pending, from.len / sizeof(uint32_t));
	memcpy(regex->pending.items, from.text, from.len);

	enum byte_kind before = regex->pending.items[0];

	regex->pending.items[0] = 0;
	regex->next.len = 0;
	VEC_PUSH(&regex->next, kind_of(byte));
	regex->move_count++;
	regex->steps_left -= STEPS_PER_FORK;
	while (regex->pending.len) {
		uint32_t at = regex->pending.items[--regex->pending.len];

		regex->steps_left--;
		if (regex->visited.items[at] == regex->move_count)
			continue;
		regex->visited.items[at] = regex->move_count;
		if (follow(regex, at, before, byte))
			return MATCHED;
	}
	regex->cached_bytes += regex->next.len * sizeof(uint32_t);
	return interner_add_bytes(&regex->states, regex->next.items, regex->next.len * sizeof(uint32_t));
}

/* Forgets all states but this one, and returns its new id. */
static uint32_t empty_cache(struct regex *regex, uint32_t state)
{
	struct interner old = regex->states;

	regex->states = (struct interner){ 0 };
	state = interner_add_bytes(&regex->states, old.strings.items[state].text,
				   old.strings.items[state].len);
	interner_free(&old);
	hashmap_free(&regex->moves);
	regex->cached_bytes = 0;
	return state;
}

static enum regex_result run_automaton(struct regex *regex, const char *text, size_t len)
{
	uint32_t start = BYTE_NONE, state = interner_add_bytes(&regex->states, &start, sizeof(start));

	for (size_t i = 0; i <= len && state != MATCHED; i++) {
		uint64_t next_plus_one = hashmap_get(&regex->moves, pack_pair(state, (uint8_t)text[i]));

		if (!next_plus_one) {
			if (regex->steps_left < 0)
				return REGEX_TOO_SLOW;
			if ((regex->cached_bytes += BYTES_PER_MOVE) > MAX_CACHED_BYTES)
				state = empty_cache(regex, state);
			next_plus_one = work_out_move(regex, state, text[i]) + 1ULL;
			hashmap_put(&regex->moves, pack_pair(state, (uint8_t)text[i]), next_plus_one);
		}
		state = next_plus_one - 1;
	}
	return state == MATCHED ? REGEX_MATCH : REGEX_NO_MATCH;
}

/* One way through the instructions, with what its groups have matched. */
struct path {
	uint32_t at;
	uint32_t offset;
	struct {
		uint32_t start, end;
	} groups[REGEX_MAX_GROUP + 1];
};

struct paths {
	INTERNED(struct path) forks; /* each is taken once */
	VEC(struct path) pending;
};

static bool repeats_group(struct regex *regex, struct path *path, const char *text, size_t len, int group)
{
	size_t size = path->groups[group].end - path->groups[group].start;

	if (path->groups[group].end == UNSET || size > len - path->offset)
		return false;
	regex->steps_left -= (int64_t)(size / 16);
	path->offset += size;
	return !memcmp(text + path->groups[group].start, text + path->offset - size, size);
}

/* Runs the path's next instruction. Returns whether the path goes on. */
static bool advance(struct regex *regex, struct paths *paths, struct path *path, const char *text, size_t len)
{
	struct regex_instruction instruction = regex->code.items[path->at++];
	size_t known = paths->forks.len;

	switch (instruction.op) {
	case OP_ANCHOR:
		return anchor_holds(instruction.argument, kind_of(path->offset ? text[path->offset - 1] : 0),
				    kind_of(text[path->offset]));
	case OP_FORK:
		regex->steps_left -= STEPS_PER_FORK;
		if (INTERN(&paths->forks, path) < known)
			return false;
		VEC_PUSH(&paths->pending, *path);
		/* fallthrough */
	case OP_JUMP:
		path->at += instruction.argument - 1;
		return true;
	case OP_OPEN:
	case OP_CLOSE:
		if (!(regex->referenced_groups >> instruction.argument & 1))
			return true;
		if (instruction.op == OP_OPEN)
			path->groups[instruction.argument].start = path->offset;
		path->groups[instruction.argument].end = instruction.op == OP_OPEN ? UNSET : path->offset;
		return true;
	case OP_BACK_REFERENCE:
		return repeats_group(regex, path, text, len, instruction.argument);
	default:
		return takes(regex, instruction, text[path->offset++]);
	}
}

static enum regex_result try_paths(struct regex *regex, struct paths *paths, const char *text, size_t len)
{
	while (paths->pending.len) {
		struct path path = paths->pending.items[--paths->pending.len];

		do {
			if (regex->code.items[path.at].op == OP_MATCH)
				return REGEX_MATCH;
			if (--regex->steps_left < 0 || paths->forks.len > MAX_FORKS)
				return REGEX_TOO_SLOW;
		} while (advance(regex, paths, &path, text, len));
	}
	return REGEX_NO_MATCH;
}

static enum regex_result check_back_references(struct regex *regex, const char *text, size_t len)
{
	struct paths paths = { 0 };
	enum regex_result result = REGEX_NO_MATCH;

	for (size_t offset = 0; offset <= len && result == REGEX_NO_MATCH; offset++) {
		struct path start = { .offset = offset };

		memset(start.groups, 0xff, sizeof(start.groups));
		VEC_PUSH(&paths.pending, start);
		result = try_paths(regex, &paths, text, len);
		if (paths.forks.len > MAX_FORKS / 16)
			INTERNED_FREE(&paths.forks);
	}
	INTERNED_FREE(&paths.forks);
	VEC_FREE(&paths.pending);
	return result;
}

enum regex_result regex_search(struct regex *regex, const char *text)
{
	size_t len = strlen(text);

	regex->steps_left += (int64_t)(len + 1) * STEPS_PER_BYTE;

	enum regex_result result = run_automaton(regex, text, len);

	return result == REGEX_MATCH && regex->referenced_groups ? check_back_references(regex, text, len)
								 : result;
}
