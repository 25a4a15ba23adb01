/*
 * The executable mappings of one process, over time. The kernel reports no unmapping, so a mapping counts as
 * there until another takes its place. The displaced ones are kept for a while, for samples from before.
 */
#pragma once

#include "base/vec.h"

/* The kernel puts it after the path of a file that has been removed. */
#define DELETED_SUFFIX " (deleted)"

/* The file behind a mapping. Forked processes share it. */
struct mapped_file {
	unsigned int references;
	uint64_t start; /* of the range as it was mapped, which is its name in /proc/PID/map_files */
	uint64_t end;
	uint64_t file_offset;
	uint64_t inode;
	uint64_t inode_generation; /* 0 if unknown */
	uint64_t mapped_ns;        /* 0 if it was there before the recording */

	uint64_t sampled_ns; /* the latest moment at which a sample showed it in use */
	bool is_program;
	/* it cannot be unloaded: the program itself, the C library, the loader, the vDSO */
	bool is_permanent;

	/* For the code that opens the file. `detach` gets it when the last reference goes. */
	void *owner_data;
	void (*detach)(void *owner_data);
	uint64_t bias;

	char path[];
};

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t born_ns;
	uint64_t died_ns;         /* 0 while it lives */
	uint64_t displaced_ns;    /* when it took the place of other code; 0 if it did not */
	struct mapped_file *file; /* NULL for anonymous memory */
	bool may_be_copied_text;  /* until that has been checked; see copied_text.h */
	bool is_shared_memory;    /* anonymous, and shared with forked processes */
};

/* Zero is empty. */
struct address_space {
	VEC(struct mapping) live; /* by address */
	VEC(struct mapping) dead; /* by time of death */
	uint64_t last_death_ns;
};

/* As the kernel describes a mapping. */
struct mapping_report {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t inode;
	const char *path;
	uint64_t inode_generation; /* 0 if unknown */
	bool is_program;           /* the file that exec ran */
	bool may_be_copied_text;
};

/* The length of `path` without DELETED_SUFFIX. */
size_t mapped_path_len(const char *path);

bool mapping_path_is_anonymous(const char *path);

/* Anonymous memory, or a file that has no name any more. */
bool mapping_path_is_scratch(const char *path);
bool mapping_report_is_permanent(const struct mapping_report *report);

/* Times must not fall from one call to the next. */
void address_space_map(struct address_space *space, const struct mapping_report *report, uint64_t time_ns);

/* Adds a mapping that has been there since `since_ns` or longer, where no other mapping is known. */
void address_space_fill(struct address_space *space, const struct mapping_report *report, uint64_t since_ns);

/* The same with each of `parent`'s mappings that was there at `time_ns`. */
void address_space_fill_from(struct address_space *space, const struct address_space *parent,
			     uint64_t time_ns);

/* Ends the doubt about the live mapping at `runtime_addr`. `original` is the file that it copies, or NULL. */
void address_space_settle_copy(struct address_space *space, uint64_t runtime_addr,
			       const struct mapping_report *original);

/* Joins anonymous mappings that have no file between them, however far apart they are. */
void address_space_join_anonymous(struct address_space *space);

/* Drops the mappings from before `time_ns`, living or not, since others may have taken their place. */
void address_space_distrust(struct address_space *space, uint64_t time_ns, bool keeps_permanent);

/* Keeps only the files that are permanent, or that a sample has shown in use. */
void address_space_drop_unsampled(struct address_space *space);

static inline bool mapping_is_permanent(const struct mapping *mapping)
{
	return mapping->file && mapping->file->is_permanent;
}

/* Gives an empty space the live mappings of `parent`. */
void address_space_fork(struct address_space *space, const struct address_space *parent);

/* The mapping that held `runtime_addr` at `time_ns`, or NULL. Valid until the next change. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr,
					 uint64_t time_ns);

/* Drops the mappings that died before `time_ns`. */
void address_space_forget(struct address_space *space, uint64_t time_ns);

/* Leaves it empty. */
void address_space_free(struct address_space *space);
