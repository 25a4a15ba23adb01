/*
 * Opens files whose paths a target controls. Only regular files of ordinary file systems are opened, never a
 * FIFO, a device or a file of /proc or /sys, and each call runs under a deadline. Thread-safe.
 *
 * Each function returns a read-only descriptor, or a negative errno: -EINVAL for the wrong kind of file,
 * -ETIMEDOUT for a stall. Read and close the descriptor with the functions of base/deadline.h.
 */
#pragma once

/* `path` as a process whose root directory is `root_fd` sees it: no link or ".." leads out. */
int root_path_open(int root_fd, const char *path);

/* The same for a folder. The descriptor is O_PATH: it only serves as a root. */
int root_path_open_folder(int root_fd, const char *path);

/*
 * `path` as ebprof sees it, through any link: /proc/PID/map_files/RANGE, /proc/PID/exe, a host's debug file.
 */
int root_path_open_host(const char *path);

/*
 * The two steps of an open, with no deadline, for a process that may hang. The first returns an O_PATH
 * descriptor; if `root_fd` is -1, it follows `path` as root_path_open_host() does.
 */
int root_path_locate(int root_fd, const char *path);
int root_path_open_located(int place);

/*
 * What root_path_locate() does where there is no openat2, as before Linux 5.6. The kernel is never asked to
 * follow a link or "..", so nothing that a target renames meanwhile can lead out of the root. If the last
 * name turns into a link meanwhile, the descriptor is that of the link itself.
 */
int root_path_walk(int root_fd, const char *path);
