/* What an OTLP server answers, and the lists in OpenTelemetry's variables. No server is contacted. */
#include "export/otlp.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)bytes, size);
	CLEANUP(push_server_free) struct push_server server;
	CLEANUP(buffer_free) struct buffer reason = { 0 };
	struct http_response response = { .status = size % 2 ? 200 : 400 };
	struct otlp_settings settings = { 0 };
	AUTO_FREE char *variable = xasprintf("OTEL_EXPORTER_OTLP_HEADERS=%s", text);

	/* setenv() would keep every value for ever. */
	putenv(variable);
	error_free(otlp_open("http://localhost", &(push_labels){ 0 }, &settings, &server));
	unsetenv("OTEL_EXPORTER_OTLP_HEADERS");
	VEC_EACH(header, &server.endpoint.headers)
		if (strpbrk(*header, "\r\n"))
			abort();
	http_keep_body(&response, (const char *)bytes, size);
	server.protocol->read_answer(&response, &reason);
	buffer_free(&response.body);
	push_labels_free(&settings.attributes);
	return 0;
}
