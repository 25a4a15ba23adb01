/*
 * The static build links these in place of PCRE2's just-in-time compiler (ld --wrap). ebprof compiles no
 * pattern with it, and it would add 240 KB.
 */
#include <stdlib.h>

void __wrap__pcre2_jit_free_8(void)
{
	abort();
}

int __wrap_pcre2_jit_match_8(void)
{
	abort();
}

/* Whether a pattern has such code. */
int __wrap__pcre2_jit_check_exec_8(void)
{
	return 0;
}
