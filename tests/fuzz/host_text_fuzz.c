/* CPU lists, event names, kernel versions and "key value" files. What is printed must parse to the same. */
#include <string.h>

#include "host/cpus.h"
#include "host/events.h"
#include "host/kernel.h"
#include "host/kernel_file.h"

static bool succeeds(struct error *error)
{
	bool is_success = !error;

	error_free(error);
	return is_success;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	struct event_spec events[2];
	struct cpu_set sets[2];
	uint64_t number;

	kernel_true_version(text, text, text);
	kernel_file_number(text, "nr_periods", &number);
	if (succeeds(cpus_parse(&sets[0], text))) {
		AUTO_FREE char *list = cpus_format(&sets[0]);

		if (!succeeds(cpus_parse(&sets[1], list)) || memcmp(&sets[0], &sets[1], sizeof(sets[0])) != 0)
			abort();
	}
	if (succeeds(event_parse(&events[0], text)) &&
	    (!succeeds(event_parse(&events[1], events[0].name)) || events[0].type != events[1].type ||
	     events[0].config != events[1].config))
		abort();
	return 0;
}
