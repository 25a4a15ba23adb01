/* Userspace as the host of the runtimes' walks (see include/runtime_walk.h), for threads that sleep. */
#pragma once

#include "base/buffer.h"
#include "include/python_state.h"
#include "runtimes/runtime.h"

enum {
	ASLEEP_PAGES = 64
};

/* Zero is ready. */
struct asleep_walker {
	struct runtime_walk runtime;
	struct python_walk python;
	_Alignas(8) uint8_t attachment_bytes[MAX_ATTACHMENT_BYTES];

	int memory_fd;
	struct buffer *attachments;
	uint64_t page_addrs[ASLEEP_PAGES];
	uint8_t pages[ASLEEP_PAGES][MAX_ATTACHMENT_BYTES];
};

/* Appends to `attachments` what BPF would have sent with the record. `memory_fd` is the thread's
 * /proc/TID/mem. */
void asleep_walk(struct asleep_walker *walker, const struct runtime *runtime,
		 const struct runtime_description *description, const struct sample_record *record,
		 int memory_fd, struct buffer *attachments);

typedef struct asleep_walker runtime_host;

#define WORDS_0()
#define WORDS_1(a) , __u64 a
#define WORDS_2(a, b) , __u64 a, __u64 b
#define WORDS_3(a, b, c) , __u64 a, __u64 b, __u64 c
#define FIFTH(a, b, c, d, fifth, ...) fifth
#define WORDS(...) FIFTH(0, ##__VA_ARGS__, WORDS_3, WORDS_2, WORDS_1, WORDS_0)(__VA_ARGS__)
#define WALK_FUNCTION(name, host, ...) static inline __u64 name(runtime_host *host WORDS(__VA_ARGS__))
#define OPAQUE(variable) ((void)0)

bool host_read(runtime_host *host, void *to, uint64_t size, uint64_t address);
bool host_send(runtime_host *host, enum attachment_kind kind, uint64_t address, uint64_t size);
void host_copy(void *to, const void *from, uint64_t size);
