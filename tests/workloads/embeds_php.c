/* Runs a PHP script through libphp, while a thread of its own hashes with a function of that library. */
#include <pthread.h>
#include <stddef.h>

int php_embed_init(int argc, char **argv);
int zend_eval_string(const char *code, void *result, const char *name);
void PHP_SHA1Update(void *context, const void *bytes, size_t size);

/* Naming it, as PHP's own macros do, moves the variable from the library into this program. */
extern volatile char executor_globals[];

static void *other_thread(void *unused)
{
	static long context[64], bytes[512];

	for (;;)
		PHP_SHA1Update(context, bytes, sizeof(bytes));
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	(void)executor_globals[0];
	if (php_embed_init(argc - 1, argv + 1) || pthread_create(&thread, NULL, other_thread, NULL))
		return 1;
	return zend_eval_string("require $argv[0];", NULL, "embedder") != 0;
}
