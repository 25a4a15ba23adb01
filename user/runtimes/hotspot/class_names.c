#include "runtimes/hotspot/class_names.h"

#include "base/alloc.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define LETTERS_AND_DIGITS HEX "ghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Where `marker`, `separator` and some `varying` characters end a part of a name, only `marker` stays. */
static const struct generated_name {
	const char *marker;
	const char *separator;
	const char *varying;
} generated_names[] = {
	{ "", "+0x", HEX }, /* any hidden class */
	{ "$$Lambda", "$", DIGITS },
	{ ".$Proxy", "", DIGITS },
	{ "jdk.proxy", "", DIGITS },
	{ "jdk.MHProxy", "", DIGITS },
	{ ".reflect.GeneratedMethodAccessor", "", DIGITS },
	{ ".reflect.GeneratedConstructorAccessor", "", DIGITS },
	{ ".reflect.GeneratedSerializationConstructorAccessor", "", DIGITS },
	{ "CGLIB", "$$", HEX },
	{ "$ByteBuddy", "$", LETTERS_AND_DIGITS },
	{ "$HibernateProxy", "$", LETTERS_AND_DIGITS },
	{ "$MockitoMock", "$", LETTERS_AND_DIGITS },
	{ "$auxiliary", "$", LETTERS_AND_DIGITS },
	{ "_$$_jvst", "", HEX "_" },
};

static void drop_varying_part(char *at, const struct generated_name *rule)
{
	size_t skipped = strlen(rule->separator);
	size_t varying = strncmp(at, rule->separator, skipped) ? 0 : strspn(at + skipped, rule->varying);

	if (!varying)
		return;

	const char *rest = at + skipped + varying;

	if (!*rest || strchr(".$+", *rest))
		memmove(at, rest, strlen(rest) + 1);
}

void java_class_name_tidy(char *name)
{
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	for (const struct generated_name *rule = generated_names;
	     rule < generated_names + ARRAY_LEN(generated_names); rule++) {
		const char *sought = *rule->marker ? rule->marker : rule->separator;

		for (char *at = name; *at && (at = strstr(at, sought)); at += !!*at)
			drop_varying_part(at + strlen(rule->marker), rule);
	}
}
