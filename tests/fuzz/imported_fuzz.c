/* The seeds aim this at the readers of perf script, bpftrace, bcc, .cpuprofile and speedscope. */
#include "reread.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return read_and_rewrite(data, size);
}
