/* Thread-locals of real files, as the compiler builds them in each model, and this process loads them. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "object/exports.h"
#include "runtimes/tls_walk.h"
#include "tests/unit/seeded.h"

#ifdef __aarch64__
#define DESCRIPTORS "-mtls-dialect=desc"
#define FIRST_OF_PROGRAM 16
#else
#define DESCRIPTORS "-mtls-dialect=gnu2"
#define FIRST_OF_PROGRAM (-8)
#endif

/* The last variable makes the block too large for the loader's spare static space. */
static const char source[] = "__thread long before = 1;\n"
			     "__attribute__((visibility(\"hidden\"))) __thread long wanted;\n"
			     "__thread char after[SIZE];\n"
			     "__attribute__((noinline)) static long inner(void) { return wanted; }\n"
			     "long get(void) { return inner() + 1; }\n"
			     "long *address(void) { return &wanted; }\n";

static size_t read_own(const struct host *host __attribute__((unused)), uint32_t tid, uint64_t runtime_addr,
		       void *bytes, size_t size)
{
	ssize_t done = process_vm_readv((pid_t)tid, &(struct iovec){ bytes, size }, 1,
					&(struct iovec){ (void *)runtime_addr, size }, 1, 0);

	return MAX(done, 0);
}

static uint64_t no_time(const struct host *host __attribute__((unused)),
			clockid_t clock __attribute__((unused)))
{
	return 0;
}

/* The caller removes the file. */
static char *compile(const char *text, const char *flags)
{
	char *path = xstrdup("/tmp/ebprof-tls-XXXXXX");

	close(mkstemp(path));

	AUTO_FREE char *command = xasprintf("gcc -O2 -x c - -o %s %s", path, flags);
	FILE *compiler = popen(command, "w"); /* NOLINT(cert-env33-c) */

	fputs(text, compiler);
	assert_int_equal(pclose(compiler), 0);
	return path;
}

static bool find(const char *path, const char *function, struct tls_reference *reference)
{
	struct elf_symbol symbol;
	struct object *object;

	assert_null(object_open(open(path, O_RDONLY), &object));
	assert_false(exports_find(object, "inner", &symbol));
	assert_true(exports_find(object, function, &symbol));

	bool is_found = tls_find(object, symbol.elf_addr, reference);

	object_free(object);
	return is_found;
}

struct probe {
	struct tls_reference reference;
	void *library;
	bool is_right;
};

static void *compare(void *context)
{
	struct probe *probe = context;
	long *expected = ((long *(*)(void))dlsym(probe->library, "address"))();
	struct host own = { .read_memory = read_own, .clock_ns = no_time };
	struct target_memory memory = { .host = &own };
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct tls_variable variable;
	struct link_map *map;

	dlinfo(probe->library, RTLD_DI_LINKMAP, (void *)&map);
	target_memory_select(&memory, getpid(), getpid(), 0);
	host->memory = &memory;
	host->runtime.thread_pointer = (uintptr_t)__builtin_thread_pointer();
	probe->is_right = tls_resolve(&probe->reference, map->l_addr, &memory, &variable) &&
			  runtime_tls_address(host, &variable) == (uintptr_t)expected;
	target_memory_free(&memory);
	return NULL;
}

static void check_library(const char *flags)
{
	AUTO_FREE char *all_flags = xasprintf("-shared -fPIC -s %s", flags);
	AUTO_FREE char *path = compile(source, all_flags);
	struct probe probe = { .library = dlopen(path, RTLD_NOW) };
	pthread_t thread;

	assert_non_null(probe.library);
	assert_true(find(path, "get", &probe.reference));
	unlink(path);
	compare(&probe);
	assert_true(probe.is_right);
	pthread_create(&thread, NULL, compare, &probe);
	pthread_join(thread, NULL);
	assert_true(probe.is_right);
}

static void each_thread_has_its_own_copy_in_every_model(void **state)
{
	(void)state;
	check_library("-DSIZE=8 -ftls-model=global-dynamic");
	check_library("-DSIZE=8 -ftls-model=local-dynamic -fno-plt");
	check_library("-DSIZE=8 -ftls-model=initial-exec");
	check_library("-DSIZE=8 " DESCRIPTORS);
	check_library("-DSIZE=65536 " DESCRIPTORS);
}

static void check_program(const char *flags)
{
	AUTO_FREE char *all_flags = xasprintf("-rdynamic -s %s", flags);
	AUTO_FREE char *path = compile("__attribute__((visibility(\"hidden\"))) __thread long only;\n"
				       "long get(void) { return only; }\n"
				       "int none(void) { return 0; } int main(void) {}\n",
				       all_flags);
	struct tls_reference reference;

	assert_false(find(path, "none", &reference));
	assert_true(find(path, "get", &reference));
	unlink(path);
	assert_int_equal(reference.model, TLS_FIXED);
	assert_int_equal(reference.addend, FIRST_OF_PROGRAM);
}

static void a_program_has_a_fixed_offset_however_the_linker_rewrote_its_code(void **state)
{
	(void)state;
	check_program("");
	check_program("-fPIC");
	check_program("-fPIC " DESCRIPTORS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_thread_has_its_own_copy_in_every_model),
		cmocka_unit_test(a_program_has_a_fixed_offset_however_the_linker_rewrote_its_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
