#include "profile/time/clock_time.h"

#include "base/text.h"

#define HALF_A_DAY_NS (43200 * NS_PER_SECOND)
#define LAST_YEAR 2500 /* a later one overflows 64 bits of nanoseconds */

/* " CET", as ebprof prints it. */
static bool is_local_zone(const char *text)
{
	tzset();
	return text[0] == ' ' && (!strcmp(text + 1, tzname[0]) || !strcmp(text + 1, tzname[1]));
}

struct error *clock_time_parse(const char *text, struct clock_time *time)
{
	*time = (struct clock_time){ .is_given = true, .has_date = strchr(text, '-') };

	const char *rest = time->has_date ? strptime(text, "%Y-%m-%d", &time->fields) : text;

	if (rest)
		rest = strptime(rest + (time->has_date && *rest == 'T'), "%H:%M", &time->fields);
	if (rest && *rest == ':')
		rest = strptime(rest, ":%S", &time->fields);
	if (rest && *rest == '.') {
		rest++;
		for (uint64_t unit_ns = NS_PER_SECOND / 10; *rest >= '0' && *rest <= '9'; unit_ns /= 10)
			time->fraction_ns += (uint64_t)(*rest++ - '0') * unit_ns;
	}
	time->is_utc = rest && (!strcmp(rest, "Z") || !strcmp(rest, " UTC"));
	if (!rest || (*rest && !time->is_utc && !is_local_zone(rest)) ||
	    time->fields.tm_year > LAST_YEAR - 1900)
		return error_usage(
			"'%s' is not a clock time; examples: 14:03, 14:03:10.5Z and 2026-03-01T14:03", text);
	return NULL;
}

static uint64_t on_day(const struct clock_time *time, struct tm day)
{
	day.tm_hour = time->fields.tm_hour;
	day.tm_min = time->fields.tm_min;
	day.tm_sec = time->fields.tm_sec;
	day.tm_isdst = -1;

	time_t seconds = time->is_utc ? timegm(&day) : mktime(&day);

	return (uint64_t)MAX(seconds, 0) * NS_PER_SECOND + time->fraction_ns;
}

uint64_t clock_time_near(const struct clock_time *time, uint64_t start_unix_ns, uint64_t end_unix_ns)
{
	time_t start = (time_t)(start_unix_ns / NS_PER_SECOND);
	struct tm day;

	if (time->has_date)
		return on_day(time, time->fields);
	(time->is_utc ? gmtime_r : localtime_r)(&start, &day);
	if (on_day(time, day) >= start_unix_ns)
		day.tm_mday--;

	uint64_t before_ns = on_day(time, day);

	day.tm_mday++;

	uint64_t after_ns = on_day(time, day);

	return after_ns <= end_unix_ns || after_ns - end_unix_ns < start_unix_ns - before_ns ? after_ns
											     : before_ns;
}

bool clock_time_is_reversed(const struct clock_time *from, const struct clock_time *to)
{
	if (!from->is_given || !to->is_given || from->has_date != to->has_date)
		return false;

	const struct tm any_day = { .tm_year = 100, .tm_mday = 15 };
	uint64_t from_ns = on_day(from, from->has_date ? from->fields : any_day);
	uint64_t to_ns = on_day(to, to->has_date ? to->fields : any_day);

	return to_ns <= from_ns && (from->has_date || from_ns - to_ns <= HALF_A_DAY_NS);
}
