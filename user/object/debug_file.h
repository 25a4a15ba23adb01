/*
 * Finds the files that hold an object's debug information: in the target's root, then on the host. The names
 * come from the target, so on the host they never lead out of the debug folders. The caller frees what is
 * returned; NULL is "not found".
 */
#pragma once

#include "object/object.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct debug_search {
	int root_fd;                   /* the target's root directory; -1 searches the host in its place */
	const char *path;              /* of the object, as the target sees it */
	const char *const *debug_dirs; /* the user's, on the host; tried first */
	size_t debug_dir_count;
	bool is_host_only; /* only the host's debug folders: nothing that could keep a target's mount busy */
	const char *needed_section; /* in a separate file; NULL asks for symbols or DWARF */

	/* Results, which add up over several searches. */
	bool has_stalled; /* a mount did not answer; no more paths in the target's root are tried */
	bool lacks_descriptors;
	bool saw_mismatch; /* a file of the right name came from another build */
};

/*
 * The separate debug file, by build id or .gnu_debuglink, and verified by object/debug_match.h. Sets
 * `*unchecked` to NULL, or to a large file that is the right one instead if it has the link's checksum.
 */
struct object *debug_file_find(struct object *object, struct debug_search *search, struct object **unchecked);

/* The file that dwz shares among several debug files, named by `debug`'s .gnu_debugaltlink or .debug_sup. */
struct object *debug_file_find_shared(struct object *debug, struct debug_search *search);

/* Its build id in hex, for the caller to free. */
char *debug_file_shared_id(struct object *debug);

/*
 * A .dwo or .dwp file for which `accept` returns true: at `path`, or by its base name beside the object or in
 * a debug folder.
 */
struct object *debug_file_find_split(const char *path, struct debug_search *search,
				     bool (*accept)(void *context, struct object *candidate), void *context);

/* MiniDebugInfo: the small ELF file that is packed into .gnu_debugdata. */
struct object *debug_file_unpack_mini(struct object *object);
