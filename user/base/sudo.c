/* Reads the variables that sudo sets. */
#include "base/sudo.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

static bool read_id(const char *variable, uint64_t *id)
{
	const char *text = getenv(variable);
	/* To the kernel, the highest id means "no change". */
	struct error *error = text_parse_unsigned(text ? text : "", 0, UINT32_MAX - 1, id);
	bool is_valid = !error;

	error_free(error);
	return is_valid;
}

bool sudo_invoking_user(struct invoking_user *user)
{
	const char *name = getenv("SUDO_USER");
	uint64_t uid, gid;

	if (getuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
		return false;
	*user = (struct invoking_user){ .uid = uid, .gid = gid, .name = name ? name : "" };
	return true;
}
