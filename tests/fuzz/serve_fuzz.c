/* No request gets an answer without the token in it. */
#include <string.h>

#include "io/http_server.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct server server = { .path = "/0123/profile.json.gz" };

	if (server_judge_request(&server, (const char *)bytes, size) > ANSWER_NOT_FOUND &&
	    !memmem(bytes, size, server.path, strlen(server.path)))
		abort();
	return 0;
}
