/* The HTTP client of the usual build: libcurl, which is loaded only when it is needed. */
#include "export/http/client.h"

#ifndef EBPROF_STATIC

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>

#include "base/version.h"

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

struct http_client {
	struct library curl;
	CURL *handle;
	struct curl_slist *headers;
	struct http_timeout timeout;
};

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

static size_t keep_body(const char *bytes, size_t size, size_t count, void *response)
{
	http_keep_body(response, bytes, size * count);
	return size * count;
}

static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			  curl_off_t sent)
{
	const struct http_timeout *timeout = context;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	return timeout->has_passed(timeout->context);
}

/* libcurl verifies certificates and follows no redirect unless it is told otherwise. */
static bool configure(struct http_client *client, const struct http_endpoint *endpoint)
{
	__typeof__(curl_easy_setopt) *set = client->curl.set;
	CURL *handle = client->handle;

	client->headers = client->curl.append(NULL, "Expect:"); /* no round trip before a large body */
	VEC_EACH(header, &endpoint->headers)
		client->headers = client->curl.append(client->headers, *header);
	if (endpoint->authorities && set(handle, CURLOPT_CAINFO, endpoint->authorities))
		return false;
	/*
	 * The system's folder would be trusted as well. This fails only if the TLS library reads no folders.
	 */
	if (endpoint->authorities)
		set(handle, CURLOPT_CAPATH, NULL);
	/* Without a password, OpenSSL would ask for that of an encrypted key at the terminal. */
	if (endpoint->certificate &&
	    (set(handle, CURLOPT_SSLCERT, endpoint->certificate) ||
	     set(handle, CURLOPT_SSLKEY, endpoint->key) || set(handle, CURLOPT_KEYPASSWD, "")))
		return false;
	return !set(handle, CURLOPT_URL, endpoint->url) &&
	       !set(handle, CURLOPT_HTTPHEADER, client->headers) &&
	       !set(handle, CURLOPT_USERAGENT, "ebprof/" EBPROF_VERSION) &&
	       !set(handle, CURLOPT_NOSIGNAL, 1L) && !set(handle, CURLOPT_WRITEFUNCTION, keep_body) &&
	       !set(handle, CURLOPT_XFERINFOFUNCTION, check_progress) &&
	       !set(handle, CURLOPT_XFERINFODATA, &client->timeout) && !set(handle, CURLOPT_NOPROGRESS, 0L);
}

struct error *http_open(const struct http_endpoint *endpoint, struct http_timeout timeout,
			const struct http_client *first, struct http_client **opened)
{
	struct library curl = first ? first->curl : (struct library){ 0 };

	if (!first && !load_library(&curl))
		return error_hint(error_new("cannot load libcurl.so.4, which pushing needs"),
				  "install libcurl4 (apt) or libcurl (dnf), or use the static binary");

	struct http_client *client = NEW(struct http_client);

	*client = (struct http_client){ .curl = curl, .handle = curl.init(), .timeout = timeout };
	if (!client->handle || !configure(client, endpoint)) {
		http_close(client);
		return error_new("libcurl refuses the settings for pushing");
	}
	*opened = client;
	return NULL;
}

static struct error *transport_error(const struct http_client *client, CURLcode code)
{
	curl_off_t sent = 0;

	client->curl.get(client->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
	if (code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK)
		return http_error(sent ? ETIMEDOUT : 0, error_new("the server did not answer in time"));
	return http_error(code == CURLE_PEER_FAILED_VERIFICATION ? EKEYREJECTED : 0,
			  error_new("%s", client->curl.describe(code)));
}

struct error *http_post(struct http_client *client, const struct buffer *body, struct http_response *response)
{
	const struct library *curl = &client->curl;
	curl_off_t seconds = 0;
	long status = 0;

	curl->set(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
	curl->set(client->handle, CURLOPT_POSTFIELDS, buffer_text(body));
	curl->set(client->handle, CURLOPT_WRITEDATA, response);

	CURLcode code = curl->perform(client->handle);

	curl->get(client->handle, CURLINFO_RESPONSE_CODE, &status);
	curl->get(client->handle, CURLINFO_RETRY_AFTER, &seconds);
	response->status = status;
	response->retry_after_seconds = seconds;
	return status < 200 ? transport_error(client, code) : NULL;
}

void http_close(struct http_client *client)
{
	client->curl.cleanup(client->handle);
	client->curl.free_list(client->headers);
	free(client);
}

#endif
