/* Builds small profiles from text, and writes them to strings. */
#pragma once

#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/hash.h"
#include "formats/format.h"

#define AUTO_PROFILE CLEANUP(profile_free_indirect) struct profile *

/* On-CPU samples of a millisecond each. */
static inline struct profile *sketch_profile(double seconds)
{
	struct profile *profile = profile_new();

	profile->period_ns = NS_PER_MS;
	profile->duration_ns = (uint64_t)(seconds * NS_PER_SECOND);
	profile->target = profile_string(profile, "a test");
	return profile;
}

static inline thread_id sketch_thread(struct profile *profile, const char *name, uint32_t pid, uint32_t tid,
				      container_id container)
{
	struct profile_process process = { .pid = pid,
					   .name = profile_string(profile, name),
					   .container = container };

	return profile_thread(
		profile, (struct profile_thread){ profile_process(profile, process), tid, process.name });
}

/* "name", "c:name" in libc, "k:name" in the kernel, "p:name" interpreted, or "[label]". "@PATH" at the end
 * gives the module of native code, or the source file of interpreted code. */
static inline frame_id sketch_frame(struct profile *profile, char *text)
{
	int mark = text[0] && text[1] == ':' ? text[0] : 0;
	char *path = text;

	if (text[0] == '[')
		return profile_label(profile, text);
	strsep(&path, "@");

	const char *module = mark == 'c' ? "/lib/libc.so.6" : path && mark != 'p' ? path : "app";
	struct profile_function function = {
		.name = profile_string(profile, text + (mark ? 2 : 0)),
		.file = mark == 'p' ? profile_string(profile, path) : 0,
		.kind = mark == 'k'   ? KIND_KERNEL
			: mark == 'p' ? KIND_INTERPRETED
				      : KIND_NATIVE,
	};

	if (mark != 'k')
		function.module = profile_module(
			profile, (struct profile_module){ profile_string(profile, basename(module)),
							  .path = profile_string(profile, module) });
	return profile_frame(profile, (struct profile_frame){
					      NO_ADDRESS, .function = profile_function(profile, function) });
}

/* "main;c:read;k:vfs_read;[io]". */
static inline stack_id sketch_stack(struct profile *profile, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	stack_id stack = 0;

	for (char *rest = copy, *name; (name = strsep(&rest, ";"));)
		stack = profile_stack(profile, stack, sketch_frame(profile, name));
	return stack;
}

static inline void sketch_samples(struct profile *profile, thread_id thread, const char *stack,
				  uint64_t count)
{
	struct sample_key key = { thread, sketch_stack(profile, stack), .cpu = NO_CPU };

	profile_add_total(profile, (struct profile_total){ key, .count = count, (double)count, 1 });
}

static inline char *sketch_write_view(const struct profile *profile, const struct view *view,
				      const char *format, unsigned int width)
{
	struct buffer text = { 0 };
	struct output out = { 0 };

	output_open_memory(&out, &text, false);
	assert_null(
		format_named(format)->write(profile, &(struct write_options){ view, .width = width }, &out));
	assert_null(output_commit(&out));
	return buffer_take(&text);
}

static inline char *sketch_write(const struct profile *profile, const char *format, unsigned int width)
{
	return sketch_write_view(profile, &(struct view){ 0 }, format, width);
}

static inline bool sketch_has_line(const char *text, const char *pattern)
{
	regex_t regex;

	assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);

	bool found = regexec(&regex, text, 0, NULL, 0) == 0;

	regfree(&regex);
	return found;
}

#define assert_line(text, pattern)                                      \
	do {                                                            \
		if (!sketch_has_line(text, pattern))                    \
			fail_msg("no /%s/ in:\n%s", (pattern), (text)); \
	} while (0)

static inline uint64_t sketch_random(uint64_t *state, uint64_t below)
{
	return hash_word(++*state) % below;
}
