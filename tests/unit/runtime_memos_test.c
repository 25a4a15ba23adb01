/* What a runtime's walk remembers, and for how long. */
#include "base/clock.h"
#include "runtimes/walk.h"
#include "tests/unit/seeded.h"

#define CODE 0x7f0000001000
#define CODE_BYTES 256

static void a_memo_serves_only_its_own_address_however_old_it_is(void **state __attribute__((unused)))
{
	uint64_t seed = 0;

	for (int round = 0; round < 20; round++) {
		AUTO_FREE runtime_host *host = NEW(runtime_host);
		uint64_t addr = CODE + seeded_below(&seed, CODE_BYTES);

		host->runtime.process_key = seeded_below(&seed, UINT64_MAX);
		host->runtime.time_ns = seeded_below(&seed, 1000000 * NS_PER_SECOND);
		runtime_remember(host, addr, 1, 2);
		assert_int_equal(runtime_recall(host, addr).second, 2);
		for (int second = 0; second < 1000; second++, host->runtime.time_ns += NS_PER_SECOND)
			for (uint64_t other = CODE; other < CODE + CODE_BYTES; other++)
				if (other != addr || second >= 10)
					assert_int_equal(runtime_recall(host, other).first, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_memo_serves_only_its_own_address_however_old_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
