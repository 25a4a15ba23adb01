/*
 * The static build links these in place of Mbed TLS's server, and of the certificates for its self-test (ld
 * --wrap). ebprof uses neither, and they would add 80 KB.
 */
#include <stdlib.h>

const char __wrap_mbedtls_test_ca_crt, __wrap_mbedtls_test_cli_crt;
const size_t __wrap_mbedtls_test_ca_crt_len, __wrap_mbedtls_test_cli_crt_len;

int __wrap_mbedtls_ssl_handshake_server_step(void)
{
	abort();
}
