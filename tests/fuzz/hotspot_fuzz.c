/* Any bytes as a JVM's library, and as its memory too. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtimes/hotspot/hotspot.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct object *library = NULL;
	struct hotspot jvm = { 0 };

	error_free(object_open_image(bytes, size, &library));
	if (!library)
		return 0;

	AUTO_CLOSE int memory_fd = memfd_create("memory", 0);
	ssize_t written = write(memory_fd, bytes, size);

	assert(written == (ssize_t)size);
	hotspot_inspect(&jvm, library, 0, memory_fd, NULL);
	if (hotspot_is_stale(&jvm, size))
		hotspot_refresh(&jvm, memory_fd);
	assert(jvm.omits_frame_pointers || hotspot_keeps_frame_pointer(&jvm, size));
	object_free(library);
	return 0;
}
