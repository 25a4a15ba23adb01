/*
 * Reads a file that refuses root and accepts a user: one on that user's FUSE mount, or on NFS with
 * root_squash.
 *
 * A proxy is a new ebprof process that takes the user's ids, opens one file, and answers over a socket.
 * ebprof itself never holds the file. A FUSE server can block whoever does, past any signal and even in
 * exit(), and a thread with the user's ids would let that user kill all of ebprof. The proxy ends when its
 * socket is closed. Calls on one socket must not overlap.
 */
#pragma once

#include <sys/types.h>

#include "object/file_status.h"

/* A proxy's argv[0]. main() must hand such a process to file_proxy_main(). */
#define FILE_PROXY_NAME "ebprof-file-proxy"

int file_proxy_main(int argc, char **argv);

/*
 * Returns the socket, and the file's status; or a negative errno: -EPERM if ebprof may not change its ids.
 * `root_fd` and `path` are those of root_path_locate().
 */
int file_proxy_open(int root_fd, const char *path, uid_t owner, gid_t group, struct file_status *status);

/* As deadline_pread(). After a stall, every call fails. It asks for no more bytes after `until_ns`. */
ssize_t file_proxy_pread(int socket_fd, void *bytes, size_t size, uint64_t offset, uint64_t until_ns);

/* Returns 0 or an errno. */
int file_proxy_status(int socket_fd, struct file_status *status);
