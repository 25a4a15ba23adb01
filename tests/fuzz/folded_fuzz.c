/* Readers are chosen by content, so it is the seeds that aim this at the folded reader. */
#include "reread.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return read_and_rewrite(data, size);
}
