/* What BPF says of the file or socket that a thread waits on. */
#pragma once

#include <linux/types.h>

enum wait_file_kind {
	WAIT_ON_FILE = 1,    /* `name`, `directory`, `directory_id` */
	WAIT_ON_PIPE,        /* one without a name */
	WAIT_ON_SOCKET,      /* of another family, or without a peer */
	WAIT_ON_UNIX_SOCKET, /* `name` as in sun_path: all zero if it has none */
	WAIT_ON_PEER,        /* `address`, and `port` unless the peer is a client */
	WAIT_ON_LISTENER,    /* `port` */
};

/* What a kind does not use is zero, so equal files have equal bytes. */
struct wait_file {
	__u8 kind;
	__u8 is_ipv6;
	__u16 port;
	__u32 device;
	__u64 directory_id; /* its inode on `device` */
	char directory[24];
	union {
		char name[112];
		__u8 address[16];
	};
};

_Static_assert(sizeof(struct wait_file) == 152, "BPF and userspace must agree on a file");
