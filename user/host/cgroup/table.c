/* Splits /proc/PID/cgroup and /proc/PID/mountinfo into their fields. */
#include "host/cgroup/table.h"

#include <string.h>
#include <sys/sysmacros.h>

enum {
	MOUNT_ID,
	MOUNT_PARENT,
	MOUNT_DEVICE,
	MOUNT_ROOT,
	MOUNT_POINT,
	MOUNT_FIELDS
};

bool cgroup_next_membership(char **text, struct cgroup_membership *membership)
{
	for (char *line; (line = strsep(text, "\n"));) {
		const char *number = strsep(&line, ":");

		membership->hierarchy = strtoul(number, NULL, 10);
		membership->controllers = strsep(&line, ":");
		membership->spelled = line;
		if (line && *line == '/')
			return true;
	}
	return false;
}

/* The mount table writes a space as \040. */
static const char *unescape_octal(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

static bool parse_mount(char *line, struct cgroup_mount *mount)
{
	char *tail = strstr(line, " - cgroup");
	char *fields[MOUNT_FIELDS];

	if (!tail)
		return false;
	*tail = '\0';
	tail += strlen(" - ");
	for (size_t i = 0; i < MOUNT_FIELDS; i++) {
		fields[i] = strsep(&line, " ");
		if (!fields[i])
			return false;
	}

	const char *type = strsep(&tail, " ");
	char *minor;
	unsigned int major = strtoul(fields[MOUNT_DEVICE], &minor, 10);

	strsep(&tail, " "); /* the source, which is free text */
	if (!tail || *minor != ':' || *fields[MOUNT_ROOT] != '/')
		return false;
	*mount = (struct cgroup_mount){ .device = makedev(major, strtoul(minor + 1, NULL, 10)),
					.top = unescape_octal(fields[MOUNT_ROOT]),
					.mount_point = unescape_octal(fields[MOUNT_POINT]),
					.options = tail,
					.is_v2 = strcmp(type, "cgroup2") == 0 };
	return mount->is_v2 || strcmp(type, "cgroup") == 0;
}

bool cgroup_next_mount(char **text, struct cgroup_mount *mount)
{
	for (char *line; (line = strsep(text, "\n"));) {
		if (parse_mount(line, mount))
			return true;
	}
	return false;
}

bool cgroup_list_has(const char *list, const char *items)
{
	size_t len = strcspn(items, ",");

	while (*list) {
		size_t here = strcspn(list, ",");

		if (here == len && strncmp(list, items, len) == 0)
			return true;
		list += here + (list[here] == ',');
	}
	return false;
}

unsigned int cgroup_take_ups(const char **spelled)
{
	unsigned int ups = 0;

	while (strncmp(*spelled, "/..", 3) == 0 && ((*spelled)[3] == '/' || (*spelled)[3] == '\0')) {
		*spelled += 3;
		ups++;
	}
	return ups;
}
