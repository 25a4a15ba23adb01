/* Time by activity: the summary's line, its verdicts, and the key for grouping. */
#include "tests/unit/sketch.h"

#define JVM "@libjvm.so"
#define ENTRY "k:entry_SYSCALL_64;k:do_syscall_64"

static thread_id named_thread(struct profile *profile, uint32_t pid, const char *name)
{
	return sketch_thread(profile, name, pid, pid, 0);
}

static char *by_activity(const struct profile *profile)
{
	struct view view = { 0 };

	assert_null(view_set_group_by(&view, "activity"));
	return sketch_write_view(profile, &view, "folded", 0);
}

static void assert_activity(const char *thread, const char *stack, const char *expected)
{
	AUTO_PROFILE profile = sketch_profile(1);

	sketch_samples(profile, named_thread(profile, 1, thread), stack, 1);

	AUTO_FREE char *text = by_activity(profile);

	text[strcspn(text, ";")] = '\0';
	if (strcmp(text, expected) != 0)
		fail_msg("%s is %s, not %s", stack, text, expected);
}

static void test_each_stack_has_one_activity(void **state)
{
	(void)state;
	assert_activity("main", "JavaCalls::call" JVM ";p:A.main;deflate", "[application]");
	assert_activity("main", "p:A.main;SystemDictionary::resolve" JVM, "[VM]");
	assert_activity("main", "SystemDictionary::resolve" JVM ";p:Loader.loadClass", "[application]");
	assert_activity("java", "VM_G1CollectFull::doit" JVM ";Universe::verify" JVM ";c:malloc", "[GC]");
	assert_activity("java", "CompileBroker::loop" JVM ";G1BarrierSetC2::load_at" JVM, "[JIT]");
	assert_activity("GC Thread#0", "unknown" JVM ";c:memset", "[GC]");
	assert_activity("GC Thread#0", "main;G1Point", "[application]");
	assert_activity("go", "main.f;runtime.mallocgc;runtime.memclrNoHeapPointers", "[allocator]");
	assert_activity("go", "main.f;runtime.mallocgc;runtime.gcAssistAlloc;runtime.scanobject", "[GC]");
	assert_activity("omp", "unknown@libgomp.so.1", "[spinning]");
	assert_activity("omp", "GOMP_parallel@libgomp.so.1;solve._omp_fn.0", "[application]");
	assert_activity("python", "p:_find_and_load;p:<module>;c:read;" ENTRY, "[imports]");
	assert_activity("app", "c:malloc;k:asm_exc_page_fault;k:clear_page", "[page faults]");
	assert_activity("app", "main;k:asm_sysvec_apic_timer_interrupt", "[other kernel]");
	assert_activity("app",
			"main;c:read;" ENTRY
			";k:__x64_sys_read;k:schedule;[sleeping];[woken by a];k:asm_exc_page_fault",
			"[system call read]");
}

static void test_a_system_call_without_its_frame_is_named_only_on_evidence(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = named_thread(profile, 1, "app");

	(void)state;
	sketch_samples(profile, thread, "a;c:recv;" ENTRY ";k:__x64_sys_recvfrom", 1);
	sketch_samples(profile, thread, "a;c:recv;" ENTRY, 2);
	sketch_samples(profile, thread, "b;c:__GI___libc_write;" ENTRY ";k:ksys_write", 3);
	sketch_samples(profile, thread, "c;c:syscall;" ENTRY, 4);
	sketch_samples(profile, thread, "d;" ENTRY ";k:__arm64_sys_read", 1);
	sketch_samples(profile, thread, "d;" ENTRY ";k:__arm64_sys_write", 1);
	sketch_samples(profile, thread, "d;" ENTRY, 5);

	AUTO_FREE char *text = by_activity(profile);

	assert_line(text, "^\\[system call recvfrom\\];a;.* 2$");
	assert_line(text, "^\\[system call write\\];b;.* 3$");
	assert_line(text, "^\\[system calls\\];c;.* 4$");
	assert_line(text, "^\\[system calls\\];d;.* 5$");
}

static void test_a_collector_is_blamed_on_whoever_allocates(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = named_thread(profile, 1, "shop");

	(void)state;
	sketch_samples(profile, thread, "runtime.gcBgMarkWorker;runtime.gcDrain", 520);
	sketch_samples(profile, thread, "main.serve;main.render;fmt.Sprintf;runtime.mallocgc", 150);
	sketch_samples(profile, thread, "main.serve;main.price", 230);
	sketch_samples(profile, thread, "main.serve;syscall.Syscall6;" ENTRY ";k:__x64_sys_write", 100);

	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	assert_line(
		text,
		"^Activity: 52.0% GC, 23.0% application, 15.0% allocator, 10.0% system calls \\(write 10%\\)$");
	assert_line(text, "^=> garbage collection takes 52% .* allocation in main.render: .*GOGC");
}

static char *summary_of_a_server(uint64_t accepting, double seconds)
{
	AUTO_PROFILE profile = sketch_profile(seconds);
	thread_id thread = named_thread(profile, 1, "nginx");

	sketch_samples(profile, thread, "on_accept;c:accept4;" ENTRY ";k:__x64_sys_accept4", accepting);
	sketch_samples(profile, thread, "close_file;c:close;" ENTRY ";k:__x64_sys_close", 350);
	sketch_samples(profile, thread, "reply;c:writev;" ENTRY ";k:__x64_sys_writev", 650 - accepting);
	return sketch_write(profile, "summary", 160);
}

static void test_only_system_calls_that_are_overhead_get_a_verdict(void **state)
{
	AUTO_FREE char *connecting = summary_of_a_server(130, 1), *healthy = summary_of_a_server(1, 1),
		       *idle = summary_of_a_server(130, 60);

	(void)state;
	assert_line(connecting, "^=> opening and closing connections takes 48% .*keep-alive");
	assert_null(strstr(healthy, " takes "));
	assert_null(strstr(idle, " takes "));
}

static void test_a_profile_of_the_application_alone_has_no_line(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);

	(void)state;
	sketch_samples(profile, named_thread(profile, 1, "main"), "p:A.main", 100);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_null(strstr(text, "application"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_stack_has_one_activity),
		cmocka_unit_test(test_a_system_call_without_its_frame_is_named_only_on_evidence),
		cmocka_unit_test(test_a_collector_is_blamed_on_whoever_allocates),
		cmocka_unit_test(test_only_system_calls_that_are_overhead_get_a_verdict),
		cmocka_unit_test(test_a_profile_of_the_application_alone_has_no_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
