/* Reads the kernel's version and settings from uname, /proc and /sys. */
#include "host/kernel.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "host/kernel_file.h"

/* Reads "6.1.76" from the start of `text`. Missing parts are zero. */
static struct kernel_version parse_version(const char *text)
{
	unsigned int parts[3] = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(parts) && isdigit((unsigned char)*text); i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return (struct kernel_version){ parts[0], parts[1], parts[2] };
}

/* Takes the patch level from any word of `text` that names the same series. A word may have a package's epoch
 * before it, as in "1:6.1.63-1+rpt1". */
static void take_patch_level(struct kernel_version *version, const char *text)
{
	for (const char *at = text; *at; at++) {
		if (at != text && at[-1] != ' ' && at[-1] != ':')
			continue;

		struct kernel_version named = parse_version(at);

		if (named.major == version->major && named.minor == version->minor)
			version->patch = MAX(version->patch, named.patch);
	}
}

struct kernel_version kernel_true_version(const char *release, const char *build, const char *signature)
{
	struct kernel_version version = parse_version(release);

	if (version.patch == 0) {
		take_patch_level(&version, build);
		take_patch_level(&version, signature);
	}
	return version;
}

/* The fix is in 6.4, and reached two stable series. */
bool kernel_has_freeze_fix(struct kernel_version version)
{
	if (version.major != 6)
		return version.major > 6;
	return version.minor >= 4 || (version.minor == 1 && version.patch >= 36) ||
	       (version.minor == 3 && version.patch >= 10);
}

bool kernel_can_freeze(struct kernel_version version)
{
	return !kernel_has_freeze_fix(version) &&
	       (version.major == 6 || (version.major == 5 && version.minor >= 19));
}

struct kernel_identity kernel_identify(void)
{
	AUTO_FREE char *signature = kernel_file_read("/proc/version_signature");
	struct kernel_identity identity = { 0 };
	struct utsname names = { 0 };

	uname(&names);
	identity.version = kernel_true_version(names.release, names.version, signature ? signature : "");
	snprintf(identity.system, sizeof(identity.system), "%s %s %s", names.sysname, names.release,
		 names.machine);
	snprintf(identity.arch, sizeof(identity.arch), "%s", names.machine);
	snprintf(identity.host_name, sizeof(identity.host_name), "%s", names.nodename);
	return identity;
}

long kernel_sysctl(const char *name, long fallback)
{
	AUTO_FREE char *text = kernel_file_read("/proc/sys/%s", name);
	char *end;

	if (!text)
		return fallback;

	long value = strtol(text, &end, 10);

	return end == text ? fallback : value;
}

enum lockdown kernel_lockdown(void)
{
	AUTO_FREE char *modes = kernel_file_read("/sys/kernel/security/lockdown");

	if (modes && strstr(modes, "[confidentiality]"))
		return LOCKDOWN_CONFIDENTIALITY;
	return modes && strstr(modes, "[integrity]") ? LOCKDOWN_INTEGRITY : LOCKDOWN_NONE;
}

bool kernel_has_btf(void)
{
	return access("/sys/kernel/btf/vmlinux", F_OK) == 0;
}

bool kernel_is_realtime(void)
{
	struct utsname names = { 0 };

	uname(&names);
	return strstr(names.version, "PREEMPT_RT") || strstr(names.version, "PREEMPT RT");
}

bool kernel_has_pmu(void)
{
	glob_t found;

	/*
	 * x86 calls its core PMU "cpu". Those of Arm and of hybrid processors list the CPUs that they serve.
	 */
	if (access("/sys/bus/event_source/devices/cpu", F_OK) == 0)
		return true;
	if (glob("/sys/bus/event_source/devices/*/cpus", GLOB_NOSORT, NULL, &found) != 0)
		return false;
	globfree(&found);
	return true;
}
