/* Gathers a user's groups and home from their own shell, or from /etc. */
#include "host/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "host/kernel_file.h"

#define MAX_ANCESTORS 32

static bool runs_wholly_as(const char *status, uid_t uid)
{
	AUTO_FREE char *ids = xasprintf("\nUid:\t%u\t%u\t%u\t", uid, uid, uid);

	return strstr(status, ids) != NULL;
}

/* The process that ran sudo has the right groups, also those that come from a directory service. */
static bool take_groups_of_ancestor(struct account *account)
{
	uint64_t pid = getppid();

	for (int depth = 0; depth < MAX_ANCESTORS && pid; depth++) {
		AUTO_FREE char *status = kernel_file_read("/proc/%d/status", (int)pid);
		const char *groups = kernel_file_value(status, "Groups:");

		if (!groups || !kernel_file_number(status, "PPid:", &pid))
			return false;
		if (!runs_wholly_as(status, account->uid))
			continue;
		for (char *end; *groups >= '0' && *groups <= '9'; groups = end + (*end == ' '))
			VEC_PUSH(&account->groups, strtoul(groups, &end, 10));
		return true;
	}
	return false;
}

static void take_listed_groups(struct account *account, const char *name)
{
	FILE *file = fopen("/etc/group", "re");

	VEC_PUSH(&account->groups, account->gid);
	if (!file)
		return;
	for (const struct group *group; (group = fgetgrent(file));) {
		for (char **member = group->gr_mem; *member; member++) {
			if (strcmp(*member, name) == 0 && group->gr_gid != account->gid)
				VEC_PUSH(&account->groups, group->gr_gid);
		}
	}
	fclose(file);
}

static char *find_home(uid_t uid)
{
	const char *from_sudo = getenv("SUDO_HOME");
	char *home = NULL;

	if (from_sudo)
		return xstrdup(from_sudo);

	FILE *file = fopen("/etc/passwd", "re");

	if (!file)
		return NULL;
	for (const struct passwd *entry; !home && (entry = fgetpwent(file));) {
		if (entry->pw_uid == uid)
			home = xstrdup(entry->pw_dir);
	}
	fclose(file);
	return home;
}

static void set_variable(struct account *account, const char *name, const char *value)
{
	size_t len = strlen(name);

	if (!value || !*value)
		return;

	char *setting = xasprintf("%s=%s", name, value);

	VEC_EACH(entry, &account->environment) {
		if (strncmp(*entry, setting, len + 1) == 0) {
			free(*entry);
			*entry = setting;
			return;
		}
	}
	VEC_PUSH(&account->environment, setting);
}

struct account account_of(const struct invoking_user *user)
{
	struct account account = { .uid = user->uid, .gid = user->gid };
	AUTO_FREE char *home = find_home(user->uid);

	if (!take_groups_of_ancestor(&account))
		take_listed_groups(&account, user->name);
	for (char **entry = environ; *entry; entry++)
		VEC_PUSH(&account.environment, xstrdup(*entry));
	set_variable(&account, "HOME", home);
	set_variable(&account, "USER", user->name);
	set_variable(&account, "LOGNAME", user->name);
	VEC_PUSH(&account.environment, NULL);
	return account;
}

void account_free(struct account *account)
{
	VEC_EACH(entry, &account->environment)
		free(*entry);
	VEC_FREE(&account->environment);
	VEC_FREE(&account->groups);
}
