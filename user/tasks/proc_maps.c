#include "tasks/proc_maps.h"

#include <ctype.h>

/* Steps over a number and the byte that must follow it. */
static bool take_number(char **at, int base, char follower, uint64_t *value)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*value = strtoull(*at, at, base);
	if (**at != follower)
		return false;
	++*at;
	return true;
}

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static void restore_newlines(char *path)
{
	char *to = path;

	for (const char *from = path; *from; to++) {
		bool is_newline = !strncmp(from, "\\012", 4);

		*to = *from;
		if (is_newline)
			*to = '\n';
		from += is_newline ? 4 : 1;
	}
	*to = '\0';
}

static bool parse_line(char *at, struct maps_line *line)
{
	struct mapping_report *report = &line->report;
	uint64_t device;

	if (!take_number(&at, 16, '-', &report->start) || !take_number(&at, 16, ' ', &report->end) ||
	    strnlen(at, 5) < 5)
		return false;
	line->is_writable = at[1] == 'w';
	line->is_executable = at[2] == 'x';
	at += 5;
	if (!take_number(&at, 16, ' ', &report->file_offset) || !take_number(&at, 16, ':', &device) ||
	    !take_number(&at, 16, ' ', &device))
		return false;
	report->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	restore_newlines(at);
	report->path = at;
	return true;
}

void proc_maps_parse(char *text, maps_lines *lines)
{
	for (char *at; (at = strsep(&text, "\n"));) {
		struct maps_line line = { 0 };

		if (parse_line(at, &line))
			VEC_PUSH(lines, line);
	}
}

const struct maps_line *proc_maps_find(const maps_lines *lines, uint64_t runtime_addr)
{
	VEC_EACH(line, lines)
		if (line->report.start <= runtime_addr && runtime_addr < line->report.end)
			return line;
	return NULL;
}
