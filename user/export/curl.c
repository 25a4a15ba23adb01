/* Loads libcurl, and sets up the one kind of request that ebprof makes. */
#include "export/curl.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <string.h>

#include "base/clock.h"
#include "base/version.h"

#define MAX_ANSWER_BYTES 4096
#define MAX_QUOTED_BYTES 300
#define MAX_RETRY_AFTER_SECONDS 3600

#ifdef EBPROF_STATIC
#define LIBRARY_HINT \
	"the static binary cannot push; use the dynamically linked ebprof, or write files with -o"
#else
#define LIBRARY_HINT "install libcurl4 (apt) or libcurl (dnf)"
#endif

struct library {
	__typeof__(curl_easy_init) *init;
	__typeof__(curl_easy_setopt) *set;
	__typeof__(curl_easy_perform) *perform;
	__typeof__(curl_easy_getinfo) *get;
	__typeof__(curl_easy_strerror) *describe;
	__typeof__(curl_easy_cleanup) *cleanup;
	__typeof__(curl_slist_append) *append;
	__typeof__(curl_slist_free_all) *free_list;
};

struct poster {
	struct library curl;
	CURL *handle;
	struct curl_slist *headers;
	char *secret;
	struct buffer answer;
	bool (*gives_up)(void *context);
	void *context;
};

/* In the static build dlopen() finds nothing. */
static bool load_library(struct library *curl)
{
	void *handle = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);

	if (!handle)
		handle = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
	if (handle) {
		curl->init = dlsym(handle, "curl_easy_init");
		curl->set = dlsym(handle, "curl_easy_setopt");
		curl->perform = dlsym(handle, "curl_easy_perform");
		curl->get = dlsym(handle, "curl_easy_getinfo");
		curl->describe = dlsym(handle, "curl_easy_strerror");
		curl->cleanup = dlsym(handle, "curl_easy_cleanup");
		curl->append = dlsym(handle, "curl_slist_append");
		curl->free_list = dlsym(handle, "curl_slist_free_all");
	}
	return curl->init && curl->set && curl->perform && curl->get && curl->describe && curl->cleanup &&
	       curl->append && curl->free_list;
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *context)
{
	struct buffer *answer = &((struct poster *)context)->answer;

	buffer_append(answer, bytes, MIN(size * count, MAX_ANSWER_BYTES - answer->len));
	return size * count;
}

static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			  curl_off_t sent)
{
	struct poster *poster = context;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	return poster->gives_up(poster->context);
}

static void add_header(struct poster *poster, const char *start, const char *value)
{
	if (!value)
		return;

	AUTO_FREE char *line = xasprintf("%s%s", start, value);

	poster->headers = poster->curl.append(poster->headers, line);
}

/* libcurl verifies certificates and follows no redirect unless it is told otherwise. */
static bool configure(struct poster *poster, const struct poster_config *config)
{
	__typeof__(curl_easy_setopt) *set = poster->curl.set;
	CURL *handle = poster->handle;

	add_header(poster, "Content-Type: ", "application/json");
	add_header(poster, "Expect:", ""); /* no round trip before a large body */
	add_header(poster, "Authorization: Bearer ", config->token);
	add_header(poster, "X-Scope-OrgID: ", config->tenant);
	if (config->user &&
	    (set(handle, CURLOPT_USERNAME, config->user) || set(handle, CURLOPT_PASSWORD, config->password)))
		return false;
	if (config->ca_file && set(handle, CURLOPT_CAINFO, config->ca_file))
		return false;
	return !set(handle, CURLOPT_URL, config->url) && !set(handle, CURLOPT_HTTPHEADER, poster->headers) &&
	       !set(handle, CURLOPT_USERAGENT, "ebprof/" EBPROF_VERSION) &&
	       !set(handle, CURLOPT_NOSIGNAL, 1L) && !set(handle, CURLOPT_WRITEFUNCTION, keep_answer) &&
	       !set(handle, CURLOPT_WRITEDATA, poster) &&
	       !set(handle, CURLOPT_XFERINFOFUNCTION, check_progress) &&
	       !set(handle, CURLOPT_XFERINFODATA, poster) && !set(handle, CURLOPT_NOPROGRESS, 0L);
}

struct error *poster_open(const struct poster_config *config, struct poster **opened)
{
	const char *secret = config->token ? config->token : config->password;
	struct library curl = { 0 };

	if (!load_library(&curl))
		return error_hint(error_new("cannot load libcurl.so.4, which --push needs"), LIBRARY_HINT);

	struct poster *poster = NEW(struct poster);

	*poster = (struct poster){ .curl = curl,
				   .handle = curl.init(),
				   .secret = xstrdup(secret ? secret : ""),
				   .gives_up = config->gives_up,
				   .context = config->context };
	if (!poster->handle || !configure(poster, config)) {
		poster_close(poster);
		return error_new("libcurl refuses the settings for pushing");
	}
	*opened = poster;
	return NULL;
}

static struct error *transport_error(const struct poster *poster, CURLcode code)
{
	bool is_late = code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK;
	struct error *error =
		error_new("%s", is_late ? "the server did not answer in time" : poster->curl.describe(code));

	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return error_hint(error,
				  "if a private authority signed its certificate, give --push-ca FILE");
	return error;
}

/*
 * A server's answer says why it refused, so it is quoted. The answer to bad credentials is not, because it
 * may repeat them in any encoding.
 */
static struct error *refusal(struct poster *poster, long status)
{
	const char *text = buffer_text(&poster->answer);
	bool is_about_secrets = status == 401 || status == 403;
	int len = (int)MIN(strcspn(text, "\r\n"), MAX_QUOTED_BYTES);

	if (is_about_secrets || *text == '<' || strstr(text, "Basic ") ||
	    (*poster->secret && strstr(text, poster->secret)))
		len = 0;

	struct error *error = error_new("the server answered %ld%s%.*s", status, len ? ": " : "", len, text);

	if (is_about_secrets)
		return error_hint(error, "check the token, or the user and password, and the tenant");
	if (status == 404 || status / 100 == 3)
		return error_hint(error, "give the server's base URL, such as http://pyroscope:4040");
	return error;
}

struct poster_answer poster_send_json(struct poster *poster, const struct buffer *body, uint64_t timeout_ns)
{
	const struct library *curl = &poster->curl;
	struct poster_answer answer = { 0 };
	curl_off_t seconds = 0;

	buffer_truncate(&poster->answer, 0);
	curl->set(poster->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
	curl->set(poster->handle, CURLOPT_POSTFIELDS, buffer_text(body));
	curl->set(poster->handle, CURLOPT_TIMEOUT_MS, (long)MAX(timeout_ns / NS_PER_MS, 1));

	CURLcode code = curl->perform(poster->handle);

	/* The HTTP status decides the result, even if the rest of the answer fails to arrive. */
	curl->get(poster->handle, CURLINFO_RESPONSE_CODE, &answer.status);
	if (answer.status < 200) {
		answer.status = 0;
		answer.error = transport_error(poster, code);
	} else if (answer.status >= 300) {
		curl->get(poster->handle, CURLINFO_RETRY_AFTER, &seconds);
		answer.retry_after_ns = MIN(MAX(seconds, 0), MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
		answer.error = refusal(poster, answer.status);
	}
	return answer;
}

void poster_close(struct poster *poster)
{
	poster->curl.cleanup(poster->handle);
	poster->curl.free_list(poster->headers);
	buffer_free(&poster->answer);
	free(poster->secret);
	free(poster);
}
