#include "runtimes/dotnet/region.h"

struct region region_part(struct region region, uint64_t offset, uint64_t size)
{
	if (offset > region.size || size > region.size - offset)
		return (struct region){ 0 };
	region.start += offset;
	region.size = size;
	return region;
}

struct region region_from(struct region region, uint64_t offset)
{
	return region_part(region, offset, region.size - offset);
}

bool region_read(struct region region, uint64_t offset, void *bytes, size_t size)
{
	region = region_part(region, offset, size);
	if (!region.size) {
		memset(bytes, 0, size);
		return !size;
	}
	if (region.memory)
		return target_memory_read(region.memory, region.start, bytes, size);
	memcpy(bytes, region.bytes + region.start, size);
	return true;
}

uint64_t region_number(struct region region, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	region_read(region, offset, &number, MIN(size, sizeof(number)));
	return number;
}

void region_append_string(struct region region, uint64_t offset, size_t max, struct buffer *text)
{
	char byte;

	for (size_t i = 0; i < max && region_read(region, offset + i, &byte, 1) && byte; i++)
		buffer_putc(text, byte);
}

bool region_append(struct region region, size_t max, struct buffer *buffer)
{
	size_t len = buffer->len;

	if (region.size <= max && region_read(region, 0, buffer_extend(buffer, region.size), region.size))
		return true;
	buffer_truncate(buffer, len);
	return false;
}
