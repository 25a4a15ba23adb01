/* This compiles with Mbed TLS 2.28 and 3. */
#include "export/http/tls.h"

#ifdef EBPROF_STATIC

#include <mbedtls/ssl.h>
#include <mbedtls/version.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define IP_ADDRESS_TAG (MBEDTLS_ASN1_CONTEXT_SPECIFIC | MBEDTLS_X509_SAN_IP_ADDRESS)
#define STREAM_FAILED MBEDTLS_ERR_SSL_INTERNAL_ERROR

struct tls {
	mbedtls_ssl_config config;
	mbedtls_x509_crt authorities, certificate;
	mbedtls_pk_context key;
};

struct tls_stream {
	struct stream stream;
	struct stream *below;
	struct error *failure; /* of `below` */
	mbedtls_ssl_context session;
	uint8_t address[MAX_ADDRESS_BYTES];
	size_t address_size; /* 0 if the host is a name */
};

static int fill_randomly(void *context, unsigned char *bytes, size_t size)
{
	(void)context;
	for (ssize_t got; size; bytes += got, size -= got)
		if ((got = getrandom(bytes, size, 0)) < 0)
			return MBEDTLS_ERR_SSL_NO_RNG;
	return 0;
}

/* A certificate that Mbed TLS cannot parse is left out, and does not spoil the others. */
static void read_system_authorities(mbedtls_x509_crt *chain)
{
	static const char *const bundles[] = {
		"/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine, Arch */
		"/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat, Amazon */
		"/etc/ssl/ca-bundle.pem",             /* SUSE */
		"/etc/ssl/cert.pem",
	};
	const char *file = getenv("SSL_CERT_FILE"), *folder = getenv("SSL_CERT_DIR");

	for (size_t i = 0; !file && i < ARRAY_LEN(bundles); i++)
		if (!access(bundles[i], R_OK))
			file = bundles[i];
	if (file)
		mbedtls_x509_crt_parse_file(chain, file);
	if (folder)
		mbedtls_x509_crt_parse_path(chain, folder);
}

static struct error *read_certificates(mbedtls_x509_crt *chain, const char *path)
{
	mbedtls_x509_crt_parse_file(chain, path);
	return chain->version ? NULL : error_new("cannot read PEM certificates from %s", path);
}

static struct error *read_own_certificate(struct tls *tls, const struct http_endpoint *endpoint)
{
	TRY(read_certificates(&tls->certificate, endpoint->certificate));
#if MBEDTLS_VERSION_MAJOR < 3
	int code = mbedtls_pk_parse_keyfile(&tls->key, endpoint->key, NULL) ||
		   mbedtls_pk_check_pair(&tls->certificate.pk, &tls->key);
#else
	int code = mbedtls_pk_parse_keyfile(&tls->key, endpoint->key, NULL, fill_randomly, NULL) ||
		   mbedtls_pk_check_pair(&tls->certificate.pk, &tls->key, fill_randomly, NULL);
#endif
	if (code || mbedtls_ssl_conf_own_cert(&tls->config, &tls->certificate, &tls->key))
		return error_new("cannot read the certificate's unencrypted PEM key from %s", endpoint->key);
	return NULL;
}

static struct error *configure(struct tls *tls, const struct http_endpoint *endpoint)
{
	if (mbedtls_ssl_config_defaults(&tls->config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
					MBEDTLS_SSL_PRESET_DEFAULT))
		return error_new("cannot start Mbed TLS");
#if MBEDTLS_VERSION_MAJOR < 3
	mbedtls_ssl_conf_min_version(&tls->config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
#else
	if (psa_crypto_init())
		return error_new("cannot start Mbed TLS");
#endif
	mbedtls_ssl_conf_rng(&tls->config, fill_randomly, NULL);
	mbedtls_ssl_conf_authmode(&tls->config, MBEDTLS_SSL_VERIFY_REQUIRED);
	mbedtls_ssl_conf_ca_chain(&tls->config, &tls->authorities, NULL);
	if (endpoint->authorities)
		TRY(read_certificates(&tls->authorities, endpoint->authorities));
	else
		read_system_authorities(&tls->authorities);
	if (!tls->authorities.version)
		return error_hint(error_new("this system has no certificate authorities, which https needs"),
				  "install ca-certificates, or name a PEM file in SSL_CERT_FILE");
	return endpoint->certificate ? read_own_certificate(tls, endpoint) : NULL;
}

struct error *tls_open(const struct http_endpoint *endpoint, struct tls **opened)
{
	struct tls *tls = NEW(struct tls);

	mbedtls_ssl_config_init(&tls->config);
	mbedtls_x509_crt_init(&tls->authorities);
	mbedtls_x509_crt_init(&tls->certificate);
	mbedtls_pk_init(&tls->key);

	struct error *error = configure(tls, endpoint);

	if (error)
		tls_close(TAKE(tls));
	*opened = tls;
	return error;
}

void tls_close(struct tls *tls)
{
	if (!tls)
		return;
	mbedtls_ssl_config_free(&tls->config);
	mbedtls_x509_crt_free(&tls->authorities);
	mbedtls_x509_crt_free(&tls->certificate);
	mbedtls_pk_free(&tls->key);
	free(tls);
}

static int note_result(struct tls_stream *self, struct error *error, size_t count)
{
	error_free(self->failure);
	self->failure = error;
	return error ? STREAM_FAILED : (int)count;
}

static int send_below(void *context, const unsigned char *bytes, size_t size)
{
	struct tls_stream *self = context;

	return note_result(self, self->below->write(self->below, bytes, size), size);
}

static int receive_below(void *context, unsigned char *bytes, size_t size)
{
	struct tls_stream *self = context;
	size_t got = 0;
	struct error *error = self->below->read(self->below, bytes, size, &got);

	return note_result(self, error, got);
}

/* Mbed TLS 2 compares only names, so an IP address is compared here. */
static int check_address(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flags)
{
	const struct tls_stream *self = context;

	if (depth)
		return 0;
	for (const mbedtls_x509_sequence *name = &certificate->subject_alt_names; name; name = name->next)
		if (name->buf.tag == IP_ADDRESS_TAG && name->buf.len == self->address_size &&
		    !memcmp(name->buf.p, self->address, self->address_size))
			return 0;
	*flags |= MBEDTLS_X509_BADCERT_CN_MISMATCH;
	return 0;
}

/* The library's texts for all its errors would add 30 KB. */
static struct error *session_error(struct tls_stream *self, int code)
{
	char reasons[256] = "";

	if (self->failure)
		return TAKE(self->failure);
	if (code == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED) {
		mbedtls_x509_crt_verify_info(reasons, sizeof(reasons), "",
					     mbedtls_ssl_get_verify_result(&self->session));
		return http_error(EKEYREJECTED, error_new("the server's certificate is not accepted: %.*s",
							  (int)strcspn(reasons, "\n"), reasons));
	}
	if (code == MBEDTLS_ERR_SSL_CONN_EOF)
		return error_new("TLS failed: the server closed the connection");
	if (code != MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
		return error_hint(error_new("TLS failed: error -0x%04x of Mbed TLS", -code),
				  "check that this port speaks https");
	return error_hint(error_new("TLS failed: the server refused the handshake"),
			  "it may want a client certificate%s",
			  MBEDTLS_VERSION_MAJOR < 3 ? ", or TLS 1.3, which this static binary lacks" : "");
}

static bool asks_for_repeat(int code)
{
#ifdef MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET
	if (code == MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET)
		return true;
#endif
	return code == MBEDTLS_ERR_SSL_WANT_READ || code == MBEDTLS_ERR_SSL_WANT_WRITE;
}

static struct error *tls_read(struct stream *stream, void *bytes, size_t size, size_t *got)
{
	struct tls_stream *self = (struct tls_stream *)stream;
	int result;

	while (asks_for_repeat(result = mbedtls_ssl_read(&self->session, bytes, size)))
		continue;
	*got = MAX(result, 0);
	return result >= 0 || result == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY ? NULL
									  : session_error(self, result);
}

static struct error *tls_write(struct stream *stream, const void *bytes, size_t size)
{
	struct tls_stream *self = (struct tls_stream *)stream;

	for (size_t sent = 0; sent < size;) {
		int result = mbedtls_ssl_write(&self->session, (const uint8_t *)bytes + sent, size - sent);

		if (result < 0 && !asks_for_repeat(result))
			return session_error(self, result);
		sent += MAX(result, 0);
	}
	return NULL;
}

static void tls_stream_close(struct stream *stream)
{
	struct tls_stream *self = (struct tls_stream *)stream;

	mbedtls_ssl_free(&self->session);
	error_free(self->failure);
	stream_close(&self->below);
	free(self);
}

struct error *tls_start(struct tls *tls, const char *host, struct stream **stream)
{
	struct tls_stream *self = NEW(struct tls_stream);

	self->stream = (struct stream){ tls_read, tls_write, tls_stream_close };
	self->below = *stream;
	self->address_size = parse_address(host, self->address);
	*stream = &self->stream;
	mbedtls_ssl_init(&self->session);

	int code = mbedtls_ssl_setup(&self->session, &tls->config);

	if (code || (code = mbedtls_ssl_set_hostname(&self->session, self->address_size ? NULL : host)))
		return session_error(self, code);
	if (self->address_size)
		mbedtls_ssl_set_verify(&self->session, check_address, self);
	mbedtls_ssl_set_bio(&self->session, self, send_below, receive_below, NULL);
	while (asks_for_repeat(code = mbedtls_ssl_handshake(&self->session)))
		continue;
	return code ? session_error(self, code) : NULL;
}

#endif
