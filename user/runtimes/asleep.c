#include "runtimes/asleep.h"

#include <stdbool.h>
#include <string.h>

#include "base/deadline.h"
#include "include/runtime_walk.h"

static const uint8_t *page_at(runtime_host *host, uint64_t page_addr)
{
	size_t slot = page_addr / MAX_ATTACHMENT_BYTES % ASLEEP_PAGES;

	if (host->page_addrs[slot] != page_addr) {
		bool is_read = deadline_pread(host->memory_fd, host->pages[slot], MAX_ATTACHMENT_BYTES,
					      page_addr) == MAX_ATTACHMENT_BYTES;

		host->page_addrs[slot] = is_read ? page_addr : 0;
	}
	return host->page_addrs[slot] ? host->pages[slot] : NULL;
}

bool host_read(runtime_host *host, void *to, uint64_t size, uint64_t address)
{
	for (uint64_t done = 0; done < size;) {
		uint64_t within = (address + done) % MAX_ATTACHMENT_BYTES;
		uint64_t part = MIN(size - done, MAX_ATTACHMENT_BYTES - within);
		const uint8_t *page = page_at(host, address + done - within);

		if (!page) {
			memset(to, 0, size);
			return false;
		}
		memcpy((char *)to + done, page + within, part);
		done += part;
	}
	return true;
}

bool host_send(runtime_host *host, enum attachment_kind kind, uint64_t address, uint64_t size)
{
	struct attachment_record attachment = {
		.type = RECORD_ATTACHMENT, .kind = kind, .size = size, .address = address
	};

	buffer_append(host->attachments, &attachment, sizeof(attachment));
	buffer_append(host->attachments, host->attachment_bytes, size);
	return true;
}

void host_copy(void *to, const void *from, uint64_t size)
{
	memcpy(to, from, size);
}

void asleep_walk(struct asleep_walker *walker, const struct runtime *runtime,
		 const struct runtime_description *description, const struct sample_record *record,
		 int memory_fd, struct buffer *attachments)
{
	walker->memory_fd = memory_fd;
	walker->attachments = attachments;
	memset(walker->page_addrs, 0, sizeof(walker->page_addrs));
	walker->runtime.description = *description;
	runtime_begin(walker, record);
	runtime->walk_asleep(walker);
	runtime_flush(walker);
}
