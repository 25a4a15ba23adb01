/* The static binary's TLS, through Mbed TLS. */
#pragma once

#include "export/http/stream.h"

/* Threads may share it. */
struct tls;

struct error *tls_open(const struct http_endpoint *endpoint, struct tls **opened);

/*
 * Shakes hands over `*stream`, and verifies that the other side is `host`. Whatever the result, it replaces
 * `*stream` by the encrypted one. An error has the code EKEYREJECTED if the certificate was not accepted.
 */
struct error *tls_start(struct tls *tls, const char *host, struct stream **stream);

/* Does nothing to NULL. Close its streams first. */
void tls_close(struct tls *tls);
