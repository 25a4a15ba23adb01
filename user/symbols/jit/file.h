/* Follows a perf map or a jitdump while it is appended to, written anew or replaced. */
#pragma once

#include "memory/budget.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/writer.h"

/* What the files of one program share. */
struct jit_source {
	struct jit_writer writer;
	struct memory_budget *memory;
	int root_fd;
	uint64_t stalled_ns; /* the last time that a mount did not answer, or 0 */
	bool saw_foreign_file;
	bool saw_stale_file;
	bool lacks_memory;
};

/* Zero is a file that the program does not have. */
struct jit_file {
	char *path;
	bool is_dump;
	bool is_inherited; /* the parent's jitdump, which is older than this process */
	int folder_fd;
	int fd;

	uint64_t offset;    /* of what has not been parsed */
	uint64_t ends_hash; /* of the first and the last bytes before it */
	struct stat status; /* after the last read */
	bool is_in_long_line;
	uint64_t seen_ns;     /* the file still had all that was parsed */
	uint64_t complete_ns; /* and nothing more, so what comes next was announced later */

	struct jitdump dump;
	struct jit_codes codes;
};

/* `path` as the program sees it. The file need not exist yet. */
void jit_file_start(struct jit_file *file, struct jit_source *source, const char *path);

/* Reads what is new. True if that has changed `codes`. */
bool jit_file_refresh(struct jit_file *file, struct jit_source *source);

/* Keeps `codes`. */
void jit_file_close(struct jit_file *file);
void jit_file_free(struct jit_file *file);
