/*
 * probed: a program on whose functions a tracing tool has put uprobes. It is that tool itself. Three threads
 * run until it is killed, and it creates the file `ready` once they do:
 *
 *   nested   computes below nested, recursive and chained return probes, and dead ones that longjmp has left
 *   asleep   sleeps below a return probe
 *   storm    calls probed functions that do nothing, so it is mostly in the trampoline, a slot or the kernel
 */
#include <err.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

/* The linker's name for the start of the file. */
extern const char file_start[] __asm__("__executable_start");

static jmp_buf recovery;

static void add_return_probe(const void *function)
{
	char type[16] = "";
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	if (!file || !fgets(type, sizeof(type), file))
		err(1, "the type of uprobes");
	fclose(file);

	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = strtoul(type, NULL, 10),
		.config = 1,
		.uprobe_path = (unsigned long)"/proc/self/exe",
		.probe_offset = (const char *)function - file_start,
	};

	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		err(1, "a uprobe");
}

FRAME void thrower(void)
{
	longjmp(recovery, 1);
}

FRAME void abandoned(void)
{
	thrower();
	KEEP_FRAME();
}

FRAME void catcher(void)
{
	if (!setjmp(recovery))
		abandoned();
	burn(20000);
	KEEP_FRAME();
}

FRAME void jumps_to_catcher(void)
{
	catcher();
}

FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		jumps_to_catcher();
	KEEP_FRAME();
}

FRAME void *nested(void *unused)
{
	for (;;)
		recurse(2);
	return unused;
}

FRAME void doze(void)
{
	fclose(fopen("ready", "w"));
	pause();
	KEEP_FRAME();
}

FRAME void *asleep(void *unused)
{
	doze();
	KEEP_FRAME();
	return unused;
}

/* The kernel emulates the first instruction of one, and steps that of the other. */
void emulated(void);
void stepped(void);

#ifdef __x86_64__
#define EMULATED "push %rbx\n.cfi_adjust_cfa_offset 8\npop %rbx\n.cfi_adjust_cfa_offset -8\n"
#define STEPPED "sub $24, %rsp\n.cfi_adjust_cfa_offset 24\nadd $24, %rsp\n.cfi_adjust_cfa_offset -24\n"
#else
#define EMULATED "b 1f\n1:\n"
#define STEPPED "sub sp, sp, 32\n.cfi_adjust_cfa_offset 32\nadd sp, sp, 32\n.cfi_adjust_cfa_offset -32\n"
#endif
#define FUNCTION(name, code)                                                         \
	__asm__(".pushsection .text\n.balign 16\n.type " #name ", %function\n" #name \
		":\n.cfi_startproc\n" code "ret\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

FUNCTION(emulated, EMULATED);
FUNCTION(stepped, STEPPED);

FRAME void call_both(void)
{
	emulated();
	stepped();
	KEEP_FRAME();
}

FRAME void *storm(void *unused)
{
	for (;;)
		call_both();
	return unused;
}

int main(void)
{
	const void *probed[] = { thrower, abandoned, catcher, jumps_to_catcher, recurse,
				 doze,    emulated,  stepped, call_both };
	void *(*const threads[])(void *) = { nested, storm, asleep };
	const char *const names[] = { "nested", "storm", "asleep" };
	pthread_t thread;

	for (size_t i = 0; i < sizeof(probed) / sizeof(*probed); i++)
		add_return_probe(probed[i]);
	for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++) {
		pthread_create(&thread, NULL, threads[i], NULL);
		pthread_setname_np(thread, names[i]);
	}
	pause();
}
