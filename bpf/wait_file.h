/*
 * The file or socket that a sleeping thread's system call waits on. Another thread may have closed the call's
 * descriptor and reused its number, so the file table alone is not believed: the call's own kernel stack must
 * hold the file too.
 */
#pragma once

#include <asm/unistd.h>
#include <bpf/bpf_endian.h>

#include "bpf/functions.h"
#include "bpf/kernel_files.h"

_Static_assert(__NR_bpf == BPF_SYSTEM_CALL, "the system's headers must be those of the target architecture");

#define DESCRIPTOR_FLAG_BITS 3ULL /* in the kernel's struct fd, beside the pointer */

/* Calls on two descriptors, such as sendfile, are left out: they may wait for either. */
static __always_inline bool takes_descriptor(__u64 number)
{
	switch (number) {
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_connect:
	case __NR_accept:
	case __NR_accept4:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync_file_range:
	case __NR_fallocate:
	case __NR_ftruncate:
	case __NR_flock:
	case __NR_fcntl:
	case __NR_ioctl:
	case __NR_getdents64:
		return true;
	default:
		return false;
	}
}

static __always_inline bool is_poll(__u64 number)
{
#ifdef __NR_poll
	if (number == __NR_poll)
		return true;
#endif
	return number == __NR_ppoll;
}

static __always_inline long references_to(const struct file *file)
{
	const struct file___ref *with_ref = (const void *)file;

	if (bpf_core_field_exists(with_ref->f_ref))
		return BPF_CORE_READ(with_ref, f_ref.refcnt.counter) + 1;
	return BPF_CORE_READ(file, f_count.counter);
}

/* 0 for any other file. */
static __always_inline __u64 socket_of(__u64 file_address)
{
	const struct file *file = (const struct file *)file_address;

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return 0;
	return (__u64)BPF_CORE_READ(file, private_data);
}

/* 0 if no call can be using that file: where threads share the table, a call takes a reference of its own. */
VERIFIED_ALONE __u64 file_in_table(__u64 task_address, __u32 descriptor)
{
	const struct files_struct *files = BPF_CORE_READ((const struct task_struct *)task_address, files);
	const struct fdtable *table = BPF_CORE_READ(files, fdt);
	const struct file *file = NULL;

	if (descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(table, fd) + descriptor);
	if (!file || (BPF_CORE_READ(files, count.counter) > 1 && references_to(file) < 2))
		return 0;
	return (__u64)file;
}

/* A call keeps its file, or that file's socket, to release it at the end. The outermost frames come first. */
WALK_FUNCTION(stack_holds, scratch, words, file, socket)
{
#pragma nounroll
	for (__u64 i = 1; i <= CALL_STACK_WORDS && i <= words; i++) {
		__u64 word = scratch->call_stack[CALL_STACK_WORDS - i];

		if ((word & ~DESCRIPTOR_FLAG_BITS) == file || word == socket)
			return true;
	}
	return false;
}

/* 0 for the remains of an earlier poll, whose entry is in no wait queue. */
VERIFIED_ALONE __u64 file_of_poll(__u64 queues_address)
{
	const struct poll_wqueues *queues = (const struct poll_wqueues *)queues_address;
	const struct list_head *next = BPF_CORE_READ(queues, inline_entries[0].wait.entry.next);

	if ((__u64)BPF_CORE_READ(next, prev) !=
	    queues_address + bpf_core_field_offset(struct poll_wqueues, inline_entries[0].wait.entry))
		return 0;
	return (__u64)BPF_CORE_READ(queues, inline_entries[0].filp);
}

/*
 * A poll has its struct poll_wqueues on the stack. It is found by its first entry, which points back to it.
 */
WALK_FUNCTION(find_polled_file, scratch, words, top)
{
	__u64 queues = top - bpf_core_field_offset(struct poll_wqueues, inline_entries[0].wait.private);

#pragma nounroll
	for (__u64 i = 1; i <= CALL_STACK_WORDS && i <= words; i++) {
		queues -= sizeof(__u64);
		if (scratch->call_stack[CALL_STACK_WORDS - i] != queues)
			continue;

		__u64 file = file_of_poll(queues);

		if (file)
			return file;
	}
	return 0;
}

/* An accepted socket has its listener's address. A client has none, or one that the kernel made up. */
static __always_inline void describe_unix_socket(struct wait_file *out, const struct unix_sock *socket)
{
	const struct unix_address *address = BPF_CORE_READ(socket, addr);
	const struct unix_sock *peer = (const void *)BPF_CORE_READ(socket, peer);
	__u64 path_offset = bpf_core_field_offset(struct unix_address, name) + sizeof(short);
	char first = 0;

	if (address)
		bpf_probe_read_kernel(&first, sizeof(first), (const char *)address + path_offset);
	if (!first && peer)
		address = BPF_CORE_READ(peer, addr) ?: address;
	out->kind = WAIT_ON_UNIX_SOCKET;
	if (!address)
		return;

	__u64 size = BPF_CORE_READ(address, len) - sizeof(short);

	OPAQUE(size);
	if (size < sizeof(out->name))
		bpf_probe_read_kernel(out->name, size, (const char *)address + path_offset);
}

WALK_FUNCTION(describe_socket, scratch, socket_address)
{
	const struct sock *socket = BPF_CORE_READ((const struct socket *)socket_address, sk);
	__u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
	struct wait_file *out = &scratch->wait_file;

	out->kind = WAIT_ON_SOCKET;
	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		describe_unix_socket(out, (const void *)socket);
	if (family != AF_INET && family != AF_INET6)
		return true;
	if (BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_LISTEN) {
		out->kind = WAIT_ON_LISTENER;
		out->port = BPF_CORE_READ(socket, __sk_common.skc_num);
		return true;
	}

	__u16 port = BPF_CORE_READ(socket, __sk_common.skc_dport);

	if (!port)
		return true;
	out->kind = WAIT_ON_PEER;
	/* An accepted socket inherits its listener's backlog. */
	out->port = BPF_CORE_READ(socket, sk_max_ack_backlog) ? 0 : bpf_ntohs(port);
	out->is_ipv6 = family == AF_INET6;
	if (family == AF_INET)
		bpf_core_read(out->address, sizeof(__u32), &socket->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr))
		bpf_core_read(out->address, sizeof(out->address), &socket->__sk_common.skc_v6_daddr);
	return true;
}

WALK_FUNCTION(describe_file, scratch, file_address)
{
	const struct file *file = (const struct file *)file_address;
	struct wait_file *out = &scratch->wait_file;
	__u64 socket = socket_of(file_address);

	__builtin_memset(out, 0, sizeof(*out));
	if (socket)
		return describe_socket(scratch, socket);

	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	const struct super_block *file_system = BPF_CORE_READ(dentry, d_sb);

	if (BPF_CORE_READ(file_system, s_magic) == PIPEFS_MAGIC) {
		out->kind = WAIT_ON_PIPE;
		return true;
	}

	const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

	out->kind = WAIT_ON_FILE;
	out->device = BPF_CORE_READ(file_system, s_dev);
	out->directory_id = BPF_CORE_READ(parent, d_inode, i_ino);
	bpf_probe_read_kernel_str(out->directory, sizeof(out->directory), BPF_CORE_READ(parent, d_name.name));
	return bpf_probe_read_kernel_str(out->name, sizeof(out->name), BPF_CORE_READ(dentry, d_name.name)) >
	       1;
}

/*
 * Fills scratch->wait_file, or returns false. The task's registers are in scratch->entry, and the part of its
 * kernel stack that is in use lies between `bottom` and `top`.
 */
WALK_FUNCTION(find_wait_file, scratch, task_address, bottom, top)
{
	const struct entry_registers *entry = &scratch->entry;
	__u64 number = system_call_number(entry);
	__u64 words = (top - bottom) / sizeof(__u64);
	__u64 file = 0;

	if (is_32_bit(&entry->saved) || !in_system_call(entry) || !lacks_result(entry))
		return false;
	if (takes_descriptor(number))
		file = file_in_table(task_address, first_argument(entry));
	if (!file && !(is_poll(number) && (__u32)second_argument(entry) == 1))
		return false;
	if (bpf_probe_read_kernel(scratch->call_stack, sizeof(scratch->call_stack),
				  (const void *)(top - sizeof(scratch->call_stack))))
		return false;
	if (!file)
		file = find_polled_file(scratch, words, top);
	else if (!stack_holds(scratch, words, file, socket_of(file) ?: file))
		return false;
	return file && describe_file(scratch, file);
}
