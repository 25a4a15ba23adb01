/* Reads the runtimes' state below one root directory. Rootless users write their own, so none is trusted. */
#pragma once

#include <sys/stat.h>

#include "containers/json.h"

/*
 * A document that is parsed again only when another file, or a changed one, is loaded into it. Zero is empty.
 */
struct state_document {
	struct json_strings json;
	struct stat source;
};

/* False if there is no such regular file, or it is too large. */
PRINTF_LIKE(3, 4)
bool state_document_load(struct state_document *document, int root_fd, const char *path_format, ...);
void state_document_free(struct state_document *document);

/* Zero is empty. */
struct state_listing {
	VEC(const char *) names;
	struct arena arena;
};

/* The entries of a directory that only root writes to. */
struct state_listing state_list(int root_fd, const char *path);
void state_listing_free(struct state_listing *listing);

/* The home that /etc/passwd gives the user, which the caller frees, or NULL. */
char *state_home_of(int root_fd, uid_t uid);
