/* The ways in which runtimes and systemd name their cgroups. */
#include "containers/path.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

#define SHORT_ID_DIGITS 12

/* What may stand before an id. Under a systemd cgroup driver ".scope" follows it. */
static const struct {
	const char *prefix;
	const char *runtime;
} id_prefixes[] = {
	{ "docker-", "docker" },
	{ "docker:", "docker" },
	{ "libpod-", "podman" },
	{ "libpod-payload-", "podman" },
	{ "crio-", "cri-o" },
	{ "crio:", "cri-o" },
	{ "cri-containerd-", "containerd" },
	{ "cri-containerd:", "containerd" },
	{ "nerdctl-", "containerd" },
	{ "runc-", "runc" },
	{ "crun-", "crun" },
	{ "", "" },
};

/* Cgroups that carry the container's name itself. */
static const struct {
	const char *parent; /* or NULL for any */
	const char *prefix;
	const char *suffix;
	const char *runtime;
} name_forms[] = {
	{ NULL, "lxc.payload.", "", "lxc" },
	{ "/lxc.payload", "", "", "lxc" },
	{ "/lxc", "", "", "lxc" },
	{ NULL, "systemd-nspawn@", ".service", "nspawn" },
	{ "/machine.slice", "machine-", ".scope", "machine" },
	{ NULL, "runc-", ".scope", "runc" },
	{ NULL, "crun-", ".scope", "crun" },
};

bool container_starts_with_id(const char *text)
{
	return strspn(text, "0123456789abcdef") == CONTAINER_ID_DIGITS;
}

static bool recognise_id(const char *parent, const char *leaf, struct container_identity *identity)
{
	const char *slice_end = strstr(leaf, ".slice:"); /* systemd's notation, taken literally by cgroupfs */

	if (slice_end)
		leaf = slice_end + strlen(".slice:");
	for (size_t i = 0; i < ARRAY_LEN(id_prefixes); i++) {
		if (!text_starts_with(leaf, id_prefixes[i].prefix))
			continue;

		const char *id = leaf + strlen(id_prefixes[i].prefix);

		if (!container_starts_with_id(id) ||
		    (id[CONTAINER_ID_DIGITS] && strcmp(id + CONTAINER_ID_DIGITS, ".scope") != 0))
			continue;
		identity->kind = CONTAINER_UNNAMED;
		identity->runtime = text_ends_with(parent, "/docker") ? "docker" : id_prefixes[i].runtime;
		memcpy(identity->id, id, CONTAINER_ID_DIGITS);
		memcpy(identity->name, id, SHORT_ID_DIGITS);
		return true;
	}
	return false;
}

/* systemd writes a dash within a name as \x2d. */
static void set_unescaped_name(struct container_identity *identity, const char *text, size_t len)
{
	size_t out = 0;

	for (size_t in = 0; in < len && out + 1 < sizeof(identity->name); in++) {
		if (in + 3 < len && text[in] == '\\' && text[in + 1] == 'x' && text[in + 2] >= '2' &&
		    text[in + 2] <= '7' && isxdigit((unsigned char)text[in + 3])) {
			identity->name[out++] =
				(char)strtoul((char[]){ text[in + 2], text[in + 3], 0 }, NULL, 16);
			in += 3;
		} else {
			identity->name[out++] = text[in];
		}
	}
}

static bool recognise_name(const char *parent, const char *leaf, struct container_identity *identity)
{
	for (size_t i = 0; i < ARRAY_LEN(name_forms); i++) {
		size_t prefix_len = strlen(name_forms[i].prefix);
		size_t affix_len = prefix_len + strlen(name_forms[i].suffix);

		if ((name_forms[i].parent && !text_ends_with(parent, name_forms[i].parent)) ||
		    strlen(leaf) <= affix_len || !text_starts_with(leaf, name_forms[i].prefix) ||
		    !text_ends_with(leaf, name_forms[i].suffix))
			continue;
		identity->kind = CONTAINER_NAMED;
		identity->runtime = name_forms[i].runtime;
		set_unescaped_name(identity, leaf + prefix_len, strlen(leaf) - affix_len);
		return true;
	}
	return false;
}

/* Login sessions, service managers and runtimes' monitors are units too, but they are not workloads. */
static bool recognise_unit(const char *leaf, struct container_identity *identity)
{
	if (!text_ends_with(leaf, ".service") && !text_ends_with(leaf, ".scope"))
		return false;
	if (text_starts_with(leaf, "session-") || text_starts_with(leaf, "user@") ||
	    text_starts_with(leaf, "vte-spawn-") || text_starts_with(leaf, "tmux-spawn-") ||
	    strcmp(leaf, "init.scope") == 0 || strstr(leaf, "-conmon-"))
		return false;
	identity->kind = CONTAINER_UNIT;
	identity->runtime = "systemd";
	snprintf(identity->name, sizeof(identity->name), "%s", leaf);
	return true;
}

bool container_path_recognise(const char *path, size_t len, struct container_identity *identity)
{
	AUTO_FREE char *parent = xstrndup(path, len);
	char *leaf = strrchr(parent, '/');

	*identity = (struct container_identity){ .path_len = len, .runtime = "" };
	if (!leaf)
		return false;
	*leaf++ = '\0';
	return recognise_id(parent, leaf, identity) || recognise_name(parent, leaf, identity) ||
	       recognise_unit(leaf, identity);
}

uid_t container_path_owner(const char *path)
{
	const char *manager = strstr(path, "/user@");

	return manager ? strtoul(manager + strlen("/user@"), NULL, 10) : 0;
}
