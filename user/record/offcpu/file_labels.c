#include "record/offcpu/file_labels.h"

#include <arpa/inet.h>

#include "base/buffer.h"
#include "profile/wait_files.h"

#define MAPPED_IPV4_OFFSET 12

static void append_peer(struct buffer *text, const struct wait_file *file)
{
	char address[INET6_ADDRSTRLEN];
	struct in6_addr ipv6;

	memcpy(&ipv6, file->address, sizeof(ipv6));

	bool is_mapped = file->is_ipv6 && IN6_IS_ADDR_V4MAPPED(&ipv6);
	bool is_ipv6 = file->is_ipv6 && !is_mapped;

	inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, file->address + (is_mapped ? MAPPED_IPV4_OFFSET : 0), address,
		  sizeof(address));
	if (file->port)
		buffer_printf(text, is_ipv6 ? "[%s]:%u" : "%s:%u", address, file->port);
	else
		buffer_printf(text, "client %s", address);
}

/* A name in the abstract namespace starts with a zero byte, which is written as @. */
static void append_unix_socket(struct buffer *text, const struct wait_file *file)
{
	if (file->name[0])
		buffer_printf(text, "%.*s", (int)sizeof(file->name), file->name);
	else if (file->name[1])
		buffer_printf(text, "@%.*s", (int)sizeof(file->name) - 1, file->name + 1);
	else
		buffer_puts(text, "Unix socket");
}

/* A number says little without its directory: "pts/0", or PostgreSQL's "16384/2619". */
static void append_file(struct buffer *text, const struct wait_file *file)
{
	AUTO_FREE char *name = xasprintf("%.*s", (int)sizeof(file->name), file->name);

	if (!name[strspn(name, "0123456789")] && file->directory[0] != '/')
		buffer_printf(text, "%.*s/", (int)sizeof(file->directory), file->directory);
	buffer_puts(text, name);
}

static label_id add_label(struct profile *profile, const struct wait_file *file)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct sample_label label = { 0 };
	const char *key = WAIT_PEER_KEY;

	switch (file->kind) {
	case WAIT_ON_FILE:
		key = WAIT_FILE_KEY;
		append_file(&text, file);
		label.rest = profile_sample_label(
			profile,
			(struct sample_label){ .key = profile_string(profile, WAIT_DIRECTORY_KEY),
					       .number = (uint32_t)hash_word(hash_word(file->device) ^
									     file->directory_id) });
		break;
	case WAIT_ON_PIPE:
		key = WAIT_FILE_KEY;
		buffer_puts(&text, "pipe");
		break;
	case WAIT_ON_UNIX_SOCKET:
		append_unix_socket(&text, file);
		break;
	case WAIT_ON_PEER:
		append_peer(&text, file);
		break;
	case WAIT_ON_LISTENER:
		buffer_printf(&text, "port %u", file->port);
		break;
	default:
		buffer_puts(&text, "socket");
	}
	label.key = profile_string(profile, key);
	label.text = profile_string(profile, buffer_text(&text));
	return profile_sample_label(profile, label);
}

label_id file_labels_add(struct file_labels *labels, struct profile *profile, const struct wait_file *file,
			 bool is_full)
{
	uint64_t hash = hash_bytes(file, sizeof(*file), 0);
	label_id label = hashmap_get(&labels->by_hash, hash);

	if (label)
		return label;
	if (is_full || labels->by_hash.len >= MAX_WAIT_FILES)
		return profile_sample_label(
			profile, (struct sample_label){ .key = profile_string(profile, WAIT_OTHERS_KEY) });
	label = add_label(profile, file);
	hashmap_put(&labels->by_hash, hash, label);
	return label;
}

void file_labels_free(struct file_labels *labels)
{
	hashmap_free(&labels->by_hash);
}
