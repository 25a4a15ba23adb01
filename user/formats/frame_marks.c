/* The suffixes are those of flamegraph.pl's palettes. */
#include "formats/frame_marks.h"

#include "base/text.h"
#include "profile/classify/task_reasons.h"

#define SUFFIX_LEN 4

/* async-profiler's. They are only read, and like _[j], so that a method is one function in all its tiers. */
#define JAVA_INTERPRETED_SUFFIX "_[0]"
#define JAVA_C1_SUFFIX "_[1]"

const char *frame_marks_suffix(enum code_kind kind, bool is_inlined)
{
	if (kind == KIND_KERNEL)
		return "_[k]";
	if (is_inlined)
		return "_[i]";
	return kind == KIND_JIT || kind == KIND_INTERPRETED ? "_[j]" : "";
}

enum thread_state frame_marks_state(const char *name)
{
	for (enum thread_state state = 0; name[0] == '[' && state < STATE_COUNT; state++) {
		const char *word = thread_state_name(state);

		if (text_starts_with(name + 1, word) && !strcmp(name + 1 + strlen(word), "]"))
			return state;
	}
	return STATE_COUNT;
}

static bool is_label(const char *name)
{
	return !strcmp(name, INCOMPLETE_FRAME_NAME) || !strcmp(name, KERNEL_TOTAL_FRAME_NAME) ||
	       !strcmp(name, OTHER_TOTAL_FRAME_NAME) || text_starts_with(name, "[woken by ") ||
	       frame_marks_state(name) != STATE_COUNT || task_is_label(name);
}

static bool has_suffix(const char *name, size_t len, const char *suffix)
{
	return len > SUFFIX_LEN && !memcmp(name + len - SUFFIX_LEN, suffix, SUFFIX_LEN);
}

bool frame_marks_parse(struct profile *profile, const char *name, size_t len,
		       struct profile_function *function)
{
	bool is_inlined = has_suffix(name, len, frame_marks_suffix(KIND_NATIVE, true));

	function->kind = KIND_NATIVE;
	if (has_suffix(name, len, frame_marks_suffix(KIND_KERNEL, false)))
		function->kind = KIND_KERNEL;
	else if (has_suffix(name, len, frame_marks_suffix(KIND_JIT, false)) ||
		 has_suffix(name, len, JAVA_INTERPRETED_SUFFIX) || has_suffix(name, len, JAVA_C1_SUFFIX))
		function->kind = KIND_JIT;
	if (is_inlined || function->kind != KIND_NATIVE)
		len -= SUFFIX_LEN;
	function->name = interner_add_bytes(&profile->strings, name, len);
	name = profile_text(profile, function->name);
	if (function->kind == KIND_NATIVE && is_label(name))
		function->kind = KIND_LABEL;
	else if (name[0] == '[' && (strstr(name, "+0x") || !strcmp(name, "[unknown]")))
		function->flags |= FUNCTION_UNNAMED;
	return is_inlined;
}
