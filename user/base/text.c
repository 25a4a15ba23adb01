/* Cleaning names and parsing numbers. Nothing here depends on the locale. */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/clock.h"
#include "base/hashmap.h"

#define DIGITS "0123456789"
#define MAX_WORD 64
#define MAX_LIST 65536

size_t text_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t min[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;

	size_t len = __builtin_clz(~((uint32_t)bytes[0] << 24));

	if (len < 2 || len > 4)
		return 0;
	*code_point &= 0x7f >> len;
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code_point = *code_point << 6 | (bytes[i] & 0x3f);
	}

	bool is_surrogate = *code_point >= 0xd800 && *code_point <= 0xdfff;

	return *code_point < min[len] || *code_point > 0x10ffff || is_surrogate ? 0 : len;
}

static bool is_harmful(uint32_t code_point)
{
	bool is_control = code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f);
	bool moves_text = (code_point >= 0x2028 && code_point <= 0x202e) ||
			  (code_point >= 0x2066 && code_point <= 0x2069);

	return is_control || moves_text || code_point == 0xfffe || code_point == 0xffff;
}

void text_append_clean(struct buffer *buffer, const char *text)
{
	const char *run = text;

	while (*text) {
		uint32_t code_point;
		size_t len = text_decode(text, &code_point);

		if (len && !is_harmful(code_point)) {
			text += len;
			continue;
		}
		buffer_append(buffer, run, text - run);
		buffer_printf(buffer, "\\x%02x", (uint8_t)*text);
		run = ++text;
	}
	buffer_append(buffer, run, text - run);
}

char *text_clean(const char *text)
{
	struct buffer clean = { 0 };

	text_append_clean(&clean, text);
	return buffer_take(&clean);
}

void text_append_code_point(struct buffer *text, uint32_t point)
{
	if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000) || !point)
		point = 0xfffd;

	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	buffer_putc(text, (char)(more ? (0xff80U >> more | point >> 6 * more) : point));
	while (more--)
		buffer_putc(text, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

void text_append_utf16(struct buffer *text, const uint16_t *units, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t point = units[i];

		if ((point & 0xfc00) == 0xd800 && i + 1 < count && (units[i + 1] & 0xfc00) == 0xdc00)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		text_append_code_point(text, point);
	}
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && !strcmp(text + len - suffix_len, suffix);
}

size_t text_distance(const char *a, const char *b)
{
	uint8_t cost[MAX_WORD + 1][MAX_WORD + 1] = { 0 };
	size_t a_len = strnlen(a, MAX_WORD), b_len = strnlen(b, MAX_WORD);

	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}

			int best = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_len][b_len];
}

bool number_list_has(const number_list *list, uint32_t number)
{
	VEC_EACH(item, list)
		if (*item == number)
			return true;
	return false;
}

static bool take_unsigned(const char **text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, 10);
	*text = end;
	return !errno;
}

/* Digits with at most one point: no sign, exponent, hex or "inf", which strtod() would take. */
static bool take_real(const char **text, double *value)
{
	size_t whole = strspn(*text, DIGITS);
	bool has_point = (*text)[whole] == '.';
	size_t fraction = has_point ? strspn(*text + whole + 1, DIGITS) : 0;
	AUTO_FREE char *number = xstrndup(*text, whole + has_point + fraction);

	*value = strtod(number, NULL);
	*text += strlen(number);
	return whole + fraction && isfinite(*value);
}

struct error *text_parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	const char *at = text;

	if (take_unsigned(&at, value) && !*at && *value >= min && *value <= max)
		return NULL;
	if (max >= INT64_MAX)
		return error_usage("'%s' is not a whole number of %" PRIu64 " or more", text, min);
	return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, min, max);
}

struct error *text_parse_real(const char *text, double *value)
{
	const char *at = text;

	if (take_real(&at, value) && !*at)
		return NULL;
	return error_usage("'%s' is not a number such as 2 or 0.5", text);
}

struct unit {
	const char *names[4];
	uint64_t multiplier;
};

/* Parses a number and the name of one of `units`. That list ends with a multiplier of 0. */
static bool take_quantity(const char **text, const struct unit *units, double *value)
{
	size_t len = 0;

	if (!take_real(text, value))
		return false;
	*text += strspn(*text, " ");
	while (isalpha((unsigned char)(*text)[len]))
		len++;
	for (const struct unit *unit = units; unit->multiplier; unit++) {
		for (size_t i = 0; i < ARRAY_LEN(unit->names) && unit->names[i]; i++) {
			if (strlen(unit->names[i]) != len || strncasecmp(unit->names[i], *text, len) != 0)
				continue;
			*text += len;
			*value *= (double)unit->multiplier;
			return len || !**text;
		}
	}
	return false;
}

struct error *text_parse_time(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ { "ns" }, 1 },
		{ { "us" }, NS_PER_US },
		{ { "ms" }, NS_PER_MS },
		{ { "", "s", "sec", "seconds" }, NS_PER_SECOND },
		{ { "m", "min", "minutes" }, 60 * NS_PER_SECOND },
		{ { "h", "hours" }, 3600 * NS_PER_SECOND },
		{ { "d", "days" }, 86400 * NS_PER_SECOND },
		{ { NULL }, 0 },
	};
	const char *at = text;
	double sum = 0, part;

	do {
		if (!take_quantity(&at, units, &part))
			return error_usage("'%s' is not a time such as 30, 1.5, 500ms or 2m", text);
		sum += part;
	} while (*at);
	if (sum > 0x1p62)
		return error_usage("'%s' is too long a time", text);
	*ns = llround(sum);
	return NULL;
}

struct error *text_parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ { "", "B" }, 1 },
		{ { "K", "KB", "KiB" }, 1ULL << 10 },
		{ { "M", "MB", "MiB" }, 1ULL << 20 },
		{ { "G", "GB", "GiB" }, 1ULL << 30 },
		{ { NULL }, 0 },
	};
	const char *at = text;
	double size;

	if (!take_quantity(&at, units, &size) || *at || size > 0x1p62)
		return error_usage("'%s' is not a size such as 4096, 64K or 1.5M", text);
	*bytes = llround(size);
	return NULL;
}

static bool take_range(const char **text, uint64_t *first, uint64_t *last)
{
	if (!take_unsigned(text, first))
		return false;
	*last = *first;
	if (**text == '-') {
		++*text;
		if (!take_unsigned(text, last))
			return false;
	}
	return *first <= *last && *last <= INT32_MAX;
}

struct error *text_parse_numbers(const char *text, number_list *list)
{
	static const char separators[] = ", \t\r\n";
	CLEANUP(hashmap_free) struct hashmap seen = { 0 };
	const char *at = text + strspn(text, separators);

	VEC_EACH(number, list)
		hashmap_put(&seen, *number, true);
	do {
		uint64_t first, last;

		if (!take_range(&at, &first, &last))
			return error_usage("'%s' is not a list of numbers such as 12 or 1,2,8-11", text);
		if (list->len + (last - first) >= MAX_LIST)
			return error_usage("'%s' is more than %d numbers", text, MAX_LIST);
		for (uint64_t number = first; number <= last; number++) {
			if (!hashmap_get(&seen, number))
				VEC_PUSH(list, number);
			hashmap_put(&seen, number, true);
		}
		at += strspn(at, separators);
	} while (*at);
	return NULL;
}
