/* OpenTelemetry profiles, as of its protocol's versions 1.10 and 1.11: gzipped protobuf over HTTP. */
#pragma once

#include "export/labels.h"
#include "export/request.h"
#include "export/server.h"
#include "export/window.h"

#define OTLP_URL_FROM_ENVIRONMENT "env"

struct otlp_settings {
	push_labels attributes; /* of every resource. They replace ebprof's own. The caller frees them */
	bool compresses;
};

/*
 * Reads the OTEL_ variables. `url` is the server's base URL, or OTLP_URL_FROM_ENVIRONMENT. Contacts no
 * server. Free `server` whatever the result.
 */
struct error *otlp_open(const char *url, const push_labels *labels, struct otlp_settings *settings,
			struct push_server *server);

void otlp_encode(const struct export_window *window, const struct otlp_settings *settings,
		 push_requests *requests);
