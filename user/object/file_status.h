/* What the kernel says about an open file, and how far its timestamps can be trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct file_status {
	uint64_t device;
	uint64_t inode;
	uint32_t generation; /* tells the files that had one inode number apart; 0 if unknown */
	uint64_t size;
	uint64_t modified_ns; /* mtime, which a program can set */
	uint64_t changed_ns;  /* ctime, which it cannot */
	bool is_regular;
	bool is_deleted;
	bool is_on_overlay;
	bool is_in_image; /* its file system cannot change */
	bool is_proxied;  /* the descriptor is that of object/file_proxy.h */
	bool is_settled;  /* any later change will get another ctime */
};

/* These return 0 or an errno. */

/* Runs under a deadline. */
int file_status_read(int fd, struct file_status *status);

/* The same without a deadline. */
int file_status_read_now(int fd, struct file_status *status);

/* From the kernel's cache alone, so that it cannot stall. It leaves out what depends on the file system's
 * type. */
int file_status_read_cached(int fd, struct file_status *status);

/* Timestamps come from a coarse clock. This is the latest Unix time at which a change can get `stamp_ns`. */
uint64_t file_stamp_latest_ns(uint64_t stamp_ns);

/* Whether a timestamp is so far ahead of `unix_ns` that it must come from another clock. */
bool file_stamp_is_foreign(uint64_t stamp_ns, uint64_t unix_ns);
