/* Rounds figures, and shortens names without losing the part that tells them apart. */
#include "reports/readable.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/values.h"

#define MIN_COLUMNS_FOR_BOTH_ENDS 14
#define MIN_GAPLESS_SHARE 0.99

struct figure readable_count(double count)
{
	struct figure digits, figure = { 0 };
	size_t len = 0;

	if (!(fabs(count) < 1e15) || (fabs(count) < 100 && count != round(count))) {
		snprintf(figure.text, sizeof(figure.text), "%.3g", count);
		return figure;
	}
	snprintf(digits.text, sizeof(digits.text), "%.0f", count);
	for (const char *digit = digits.text; *digit; digit++) {
		figure.text[len++] = *digit;
		if (*digit != '-' && digit[1] && strlen(digit + 1) % 3 == 0)
			figure.text[len++] = ',';
	}
	return figure;
}

struct figure readable_time(double seconds)
{
	static const char *const units[] = { "s", "ms", "us" };
	struct figure figure;
	size_t unit = 0;

	for (; seconds != 0 && fabs(seconds) < 0.9995 && unit + 1 < ARRAY_LEN(units); unit++)
		seconds *= 1000;
	int decimals = seconds == 0 || fabs(seconds) >= 99.95 ? 0 : fabs(seconds) >= 9.995 ? 1 : 2;

	snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, seconds, units[unit]);
	return figure;
}

struct figure readable_bytes(double bytes)
{
	static const char *const units[] = { "B", "KB", "MB", "GB", "TB" };
	struct figure figure;
	size_t unit = 0;

	for (; fabs(bytes) >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
		bytes /= 1024;

	int decimals = !unit || fabs(bytes) >= 99.95 ? 0 : fabs(bytes) >= 9.995 ? 1 : 2;

	snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, bytes, units[unit]);
	return figure;
}

struct figure readable_share(double part, double whole)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.1f%%", whole > 0 ? 100 * part / whole : 0);
	return figure;
}

static struct tm local_time(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	return local;
}

struct figure readable_date(uint64_t unix_ns)
{
	struct tm local = local_time(unix_ns);
	struct figure figure = { 0 };

	strftime(figure.text, sizeof(figure.text), "%F %T %Z", &local);
	return figure;
}

struct figure readable_clock(uint64_t unix_ns)
{
	struct tm local = local_time(unix_ns);
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%02d:%02d:%02d.%02u", local.tm_hour, local.tm_min,
		 local.tm_sec, (unsigned int)(unix_ns % NS_PER_SECOND / (10 * NS_PER_MS)));
	return figure;
}

double readable_seconds_per_weight(const struct profile *profile)
{
	return ns_to_seconds(profile_ns_per_weight(profile));
}

struct figure readable_weight(const struct profile *profile, double weight)
{
	double seconds = readable_seconds_per_weight(profile);

	if (profile_weighs_bytes(profile))
		return readable_bytes(weight);
	return seconds > 0 ? readable_time(weight * seconds) : readable_count(weight);
}

struct figure readable_duration(const struct profile *profile)
{
	double recorded = profile_recorded_seconds(profile);
	double window = ns_to_seconds(profile->duration_ns);
	struct figure figure = readable_time(recorded);

	if (recorded < MIN_GAPLESS_SHARE * window)
		snprintf(figure.text, sizeof(figure.text), "%.16s recorded over %.16s",
			 readable_time(recorded).text, readable_time(window).text);
	return figure;
}

const char *readable_kind(enum code_kind kind)
{
	static const char *const names[KIND_COUNT] = {
		[KIND_NATIVE] = "native",           [KIND_KERNEL] = "kernel", [KIND_JIT] = "JIT",
		[KIND_INTERPRETED] = "interpreted", [KIND_LABEL] = "other",
	};

	return names[kind];
}

const char *readable_place(const struct profile *profile, const struct profile_function *function)
{
	const char *file = profile_text(profile, function->file);

	if (function->kind == KIND_INTERPRETED && *file)
		return basename(file);
	if (function->module)
		return profile_text(profile, profile->modules.items[function->module].name);
	return function->kind == KIND_KERNEL ? "[kernel]" : "";
}

char *readable_container(const struct profile *profile, const struct profile_container *container)
{
	const char *name = profile_text(profile, container->name ?: container->id);
	const char *pod = profile_text(profile, container->pod);

	return strstr(name, pod) ? xstrdup(name) : xasprintf("%s/%s", pod, name);
}

double readable_pressure(const struct profile *profile, const struct profile_container *container)
{
	return profile_container_share(profile, container, container->pressure_ns);
}

/* wcwidth() would need a UTF-8 locale, which neither sudo nor a static binary can count on. */
static size_t columns_of(uint32_t code_point)
{
	static const uint32_t wide[][2] = { { 0x1100, 0x115f }, { 0x2e80, 0xa4cf },  { 0xac00, 0xd7a3 },
					    { 0xf900, 0xfaff }, { 0xfe30, 0xfe6f },  { 0xff00, 0xff60 },
					    { 0xffe0, 0xffe6 }, { 0x1f300, 0x3ffff } };

	for (size_t i = 0; i < ARRAY_LEN(wide) && code_point >= wide[i][0]; i++) {
		if (code_point <= wide[i][1])
			return 2;
	}
	return 1;
}

size_t readable_fitting_bytes(const char *text, size_t *columns)
{
	size_t bytes = 0, used = 0;

	while (text[bytes]) {
		uint32_t code_point = 0;
		size_t len = text_decode(text + bytes, &code_point);

		if (used + columns_of(code_point) > *columns)
			break;
		used += columns_of(code_point);
		bytes += MAX(len, 1);
	}
	*columns = used;
	return bytes;
}

size_t readable_width(const char *text)
{
	size_t columns = SIZE_MAX;

	readable_fitting_bytes(text, &columns);
	return columns;
}

static void drop_parameters(char *name)
{
	char *close = strrchr(name, ')');
	size_t depth = 0;

	if (!close || (close[1] && !text_starts_with(close, ") const")))
		return;
	for (char *at = close; at > name; at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0) {
			if (at[-1] != ' ')
				*at = '\0';
			return;
		}
	}
}

/*
 * Leaves "<>". A bracket that follows no identifier opens Rust's <Type as Trait>, which is the name itself.
 */
static void drop_template_arguments(char *name)
{
	char *kept = name;
	size_t depth = 0;

	if (strstr(name, "operator<") || !strchr(name, '>'))
		return;
	for (const char *at = name; *at; at++) {
		if (depth && *at == '>' && at[-1] != '-')
			depth--;
		if (!depth)
			*kept++ = *at;
		if (*at == '<' && (depth || (at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))))
			depth++;
	}
	*kept = '\0';
}

/* "<Type as Trait>::method" becomes "Type::method": many types share one trait. */
static void drop_trait(char *name)
{
	char *as = strstr(name, " as "), *method = as ? strstr(as, ">::") : NULL;

	if (name[0] != '<' || !method)
		return;
	memmove(name, name + 1, as - name - 1);
	memmove(as - 1, method + 1, strlen(method + 1) + 1);
}

void readable_append_name(struct buffer *buffer, const char *name, size_t columns)
{
	AUTO_FREE char *clean = text_clean(name);

	if (readable_width(clean) > columns)
		drop_parameters(clean);
	if (readable_width(clean) > columns)
		drop_template_arguments(clean);
	if (readable_width(clean) > columns)
		drop_trait(clean);

	size_t width = readable_width(clean);

	if (width <= columns || columns < 4) {
		buffer_append(buffer, clean, readable_fitting_bytes(clean, &columns));
		return;
	}
	size_t head = columns < MIN_COLUMNS_FOR_BOTH_ENDS ? columns - 2 : (columns - 2) / 3;

	buffer_append(buffer, clean, readable_fitting_bytes(clean, &head));
	buffer_puts(buffer, "..");

	size_t surplus = width - (columns - 2 - head), dropped = surplus;
	size_t tail = readable_fitting_bytes(clean, &dropped);

	if (dropped++ < surplus) {
		dropped++;
		tail = readable_fitting_bytes(clean, &dropped);
	}
	buffer_puts(buffer, clean + tail);
}

void readable_append_cell(struct buffer *buffer, const char *name, size_t columns)
{
	size_t start = buffer->len;

	readable_append_name(buffer, name, columns);
	buffer_printf(buffer, "%*s", (int)(columns - readable_width(buffer_text(buffer) + start)), "");
}

void readable_append_paragraph(struct buffer *buffer, const char *text, size_t columns, size_t indent)
{
	AUTO_FREE char *clean = text_clean(text);
	const char *rest = clean;

	for (size_t margin = 0; *rest; margin = indent) {
		size_t room = columns - margin;
		size_t len = readable_fitting_bytes(rest, &room);
		const char *space = rest[len] ? memrchr(rest, ' ', len + 1) : NULL;

		if (space && space > rest)
			len = space - rest;
		buffer_printf(buffer, "%*s%.*s\n", (int)margin, "", (int)len, rest);
		rest += len + strspn(rest + len, " ");
	}
}
