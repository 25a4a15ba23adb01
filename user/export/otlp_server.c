/* OpenTelemetry's environment variables, and the answers of an OTLP server. */
#include <ctype.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/http/encoding.h"
#include "export/otlp.h"
#include "export/otlp_schema.h"
#include "io/protobuf.h"

#define PROFILES_PATH "/v1development/profiles"
#define PREFIX "OTEL_EXPORTER_OTLP_"
#define MAX_TIMEOUT_MS 3600000
#define MIN_SECRET_BYTES 4 /* a shorter value is in almost any text */
#define HEADER_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

/* The last field of that number; an empty one if there is none. */
static struct protobuf_field find_field(struct cursor message, unsigned int number)
{
	struct protobuf_field found = { .bytes = cursor_over(NULL, 0) };

	for (struct protobuf_field field; protobuf_next(&message, &field);)
		if (field.number == number)
			found = field;
	return found;
}

static bool read_answer(const struct http_response *response, struct buffer *reason)
{
	struct cursor body = cursor_over(response->body.data, response->body.len);
	bool is_success = response->status < 300;
	struct cursor partial = find_field(body, OTLP_RESPONSE_PARTIAL_SUCCESS).bytes;
	struct protobuf_field text = is_success ? find_field(partial, OTLP_PARTIAL_MESSAGE)
						: find_field(body, OTLP_STATUS_MESSAGE);

	/* A proxy in front of the server answers in plain text. */
	if (!is_success && isprint((unsigned char)*buffer_text(&response->body)))
		buffer_puts(reason, response->body.data);
	else if (text.is_delimited && cursor_left(&text.bytes))
		buffer_append(reason, text.bytes.at, cursor_left(&text.bytes));
	return is_success && find_field(partial, OTLP_PARTIAL_REJECTED).value;
}

static const struct push_protocol protocol = {
	.failure = "cannot push by OTLP",
	.url_hint = "base URL, such as http://collector:4318, where a pipeline takes profiles",
	.credentials_hint = "check " PREFIX "HEADERS; sudo removes it without --preserve-env",
	.authority_hint = "name its PEM file in " PREFIX "CERTIFICATE",
	.read_answer = read_answer,
};

struct variable {
	const char *name;
	const char *value; /* NULL if it is unset or empty */
};

static struct variable read_variable(const char *name)
{
	const char *value = getenv(name);

	return (struct variable){ name, value && *value ? value : NULL };
}

static struct variable first_of(const char *name, const char *fallback)
{
	return read_variable(read_variable(name).value ? name : fallback);
}

/* The variable for profiles goes before the one for all signals. */
#define SETTING(name) first_of(PREFIX "PROFILES_" name, PREFIX name)

static char *decode_trimmed(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	return percent_decode(start, end - start);
}

/* The error does not quote the list, which may hold secrets. */
static struct error *parse_pairs(struct variable list, push_labels *pairs)
{
	AUTO_FREE char *copy = xstrdup(list.value ?: "");

	for (char *rest = copy, *pair; (pair = strsep(&rest, ","));) {
		const char *sign = strchrnul(pair, '=');
		AUTO_FREE char *name = decode_trimmed(pair, sign);
		AUTO_FREE char *value = decode_trimmed(sign + !!*sign, sign + strlen(sign));

		if (!*name != !*sign)
			return error_hint(
				error_usage("%s is not a list of NAME=VALUE", list.name),
				"put commas between the pairs, and write a comma in a value as %%2C");
		push_labels_set(pairs, name, value);
	}
	return NULL;
}

static struct error *add_headers(struct push_server *server)
{
	struct variable list = SETTING("HEADERS");
	CLEANUP(push_labels_free) push_labels pairs = { 0 };

	TRY(parse_pairs(list, &pairs));
	VEC_EACH(pair, &pairs) {
		const char *last_word = strrchr(pair->value, ' ');
		const char *secret = last_word ? last_word + 1 : pair->value;

		if (pair->name[strspn(pair->name, HEADER_NAME_CHARACTERS)] ||
		    !fits_http_header(pair->value, strlen(pair->value)))
			return error_usage("%s has a character that an HTTP header cannot have", list.name);
		VEC_PUSH(&server->endpoint.headers, xasprintf("%s: %s", pair->name, pair->value));
		if (strlen(secret) >= MIN_SECRET_BYTES)
			VEC_PUSH(&server->secrets, xstrdup(secret));
	}
	return NULL;
}

static struct error *find_url(const char *given, char **url)
{
	struct variable endpoint = SETTING("ENDPOINT");
	struct error *error;

	if (strcmp(given, OTLP_URL_FROM_ENVIRONMENT) != 0)
		error = push_make_url(&protocol, "--otlp", given, PROFILES_PATH, url);
	else if (endpoint.value)
		error = push_make_url(&protocol, endpoint.name, given = endpoint.value,
				      strstr(endpoint.name, "PROFILES") ? "" : PROFILES_PATH, url);
	else
		return error_hint(
			error_usage("--otlp " OTLP_URL_FROM_ENVIRONMENT " needs " PREFIX "ENDPOINT"),
			"sudo removes it, unless you give sudo --preserve-env");
	return strchr(given, '@') ? error_hint(error, "put an Authorization header in " PREFIX "HEADERS")
				  : error;
}

static struct error *read_transport(struct otlp_settings *settings, struct push_server *server)
{
	struct variable encoding = SETTING("PROTOCOL"), compression = SETTING("COMPRESSION");
	struct variable timeout = SETTING("TIMEOUT");
	uint64_t timeout_ms = 0;

	if (encoding.value && strcasecmp(encoding.value, "http/protobuf") != 0)
		return error_hint(error_usage("%s is %.40s, but ebprof speaks only http/protobuf",
					      encoding.name, encoding.value),
				  "set " PREFIX
				  "PROFILES_PROTOCOL=http/protobuf, and use the server's HTTP port, "
				  "usually 4318");
	settings->compresses = !compression.value || !strcasecmp(compression.value, "gzip");
	if (!settings->compresses && strcasecmp(compression.value, "none") != 0)
		return error_usage("%s must be gzip or none", compression.name);
	if (timeout.value)
		TRY(error_wrap(text_parse_unsigned(timeout.value, 0, UINT64_MAX, &timeout_ms),
			       "%s, in milliseconds", timeout.name));
	/* 0 means no limit. */
	if (timeout.value)
		server->timeout_ns = MIN(timeout_ms ?: MAX_TIMEOUT_MS, MAX_TIMEOUT_MS) * NS_PER_MS;
	return NULL;
}

/* A --label that would replace one of Pyroscope's labels replaces the attribute of the same meaning. */
static const char *attribute_for_label(const char *name)
{
	static const char *const names[][2] = {
		{ "service_name", "service.name" }, { "host", "host.name" },
		{ "container", "container.name" },  { "container_id", "container.id" },
		{ "pod", "k8s.pod.name" },          { "namespace", "k8s.namespace.name" },
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (!strcmp(name, names[i][0]))
			return names[i][1];
	return name;
}

static struct error *read_attributes(const push_labels *labels, push_labels *attributes)
{
	TRY(parse_pairs(read_variable("OTEL_RESOURCE_ATTRIBUTES"), attributes));
	push_labels_set(attributes, "service.name", read_variable("OTEL_SERVICE_NAME").value ?: "");
	VEC_EACH(label, labels)
		push_labels_set(attributes, attribute_for_label(label->name), label->value);
	return NULL;
}

static struct error *find_file(struct variable variable, const char **path)
{
	*path = variable.value;
	return *path && access(*path, R_OK) ? error_errno(errno, "cannot read the file in %s", variable.name)
					    : NULL;
}

struct error *otlp_open(const char *url, const push_labels *labels, struct otlp_settings *settings,
			struct push_server *server)
{
	struct http_endpoint *endpoint = &server->endpoint;

	*server = (struct push_server){ .protocol = &protocol };
	TRY(find_url(url, &endpoint->url));
	TRY(read_transport(settings, server));
	TRY(read_attributes(labels, &settings->attributes));
	TRY(find_file(SETTING("CERTIFICATE"), &endpoint->authorities));
	TRY(find_file(SETTING("CLIENT_CERTIFICATE"), &endpoint->certificate));
	TRY(find_file(SETTING("CLIENT_KEY"), &endpoint->key));
	if (!endpoint->certificate != !endpoint->key)
		return error_usage(PREFIX "CLIENT_CERTIFICATE and " PREFIX "CLIENT_KEY need each other");
	VEC_PUSH(&endpoint->headers, xstrdup("Content-Type: application/x-protobuf"));
	if (settings->compresses)
		VEC_PUSH(&endpoint->headers, xstrdup("Content-Encoding: gzip"));
	return add_headers(server);
}
