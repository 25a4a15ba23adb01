/* What each generated program ends with. Usage: PROGRAM SEED ROUNDS, in a folder of its own. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#define TEXT_NOW(word) #word
#define TEXT(word) TEXT_NOW(word)
#define JIT_ADDRESS 0x200000000UL
#define JIT_SLOT_BYTES 64

static void *handle;
static const library *loaded;
static int work_pipe[2];

PURE(void, on_signal)(int number)
{
	static state own;

	own.seed += number;
	CALL(g0)(&own);
}

FUNCTION(void, set_timer)(long microseconds)
{
	const itimerval timer = { { 0, microseconds }, { 0, microseconds } };

	setitimer(ITIMER_REAL, &timer, NULL);
}

FUNCTION(void, start_signals)(state *s)
{
	static char own_stack[65536];
	const stack_t stack = { own_stack, 0, sizeof(own_stack) };
	struct sigaction action = {};

	action.sa_handler = ENTRY(on_signal);
	action.sa_flags = SA_RESTART | (pick(&s->seed, 2) ? SA_ONSTACK : 0);
	sigaltstack(&stack, NULL);
	sigaction(SIGALRM, &action, NULL);
	CALL(set_timer)(1700);
}

/* Libraries have one size and one path, so each is loaded where the last one was. */
FUNCTION(void, swap_library)(state *s)
{
	const library *before = loaded;

	if (handle)
		dlclose(handle);
	install(&s->seed, 'l', pick(&s->seed, LIBRARIES), "library.so");
	handle = dlopen("./library.so", RTLD_LAZY);
	if (!handle)
		errx(1, "%s", dlerror());
	loaded = (const library *)dlsym(handle, "exported");
	if ((unsigned long)loaded >> 12 == (unsigned long)before >> 12)
		note("dlopen at the same address");
	if (!pick(&s->seed, 4) && !unlink("library.so"))
		note("library deleted");
}

/* Every program has its code at the same addresses. Some write no map, and leave that of the pid's last
 * owner. */
FUNCTION(void, generate_code)(state *s)
{
	static const unsigned char code[] = {
		0x55,                         /* push %rbp */
		0x48, 0x89, 0xe5,             /* mov %rsp, %rbp */
		0xb9, 0x00, 0x40, 0x00, 0x00, /* mov $16384, %ecx */
		0xff, 0xc9, 0x75, 0xfc,       /* 1: dec %ecx; jnz 1b */
		0xff, 0xd6,                   /* call *%rsi */
		0x5d, 0xc3,                   /* pop %rbp; ret */
	};
	char path[32];

	if (mmap((void *)JIT_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
		err(1, "mmap");
	for (long i = 0; i < JIT_FUNCTIONS; i++)
		memcpy((char *)JIT_ADDRESS + i * JIT_SLOT_BYTES, code, sizeof(code));
	/*
	 * Nothing dates an exec from before the recording, so ebprof could not tell an earlier program's map.
	 */
	if (!pick(&s->seed, 4) && !access("../w1.folded", F_OK))
		return;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "we");

	for (long i = 0; i < JIT_FUNCTIONS; i++)
		fprintf(map, "%lx %zx %s_jit%ld\n", JIT_ADDRESS + i * JIT_SLOT_BYTES, sizeof(code),
			TEXT(UNIT), i);
	fclose(map);
	note("perf map written");
}

FUNCTION(void, run_round)(state *s)
{
	for (int i = 0; i < 60; i++) {
		try {
			if (i % 3 == 0)
				CALL(f0)(s);
			else if (i % 3 == 1)
				CALL(call_library)(s, loaded);
			else
				CALL(call_jit)(s, JIT_ADDRESS, JIT_SLOT_BYTES);
		} catch (int) {
			continue;
		}
	}
}

FUNCTION(void, run_child)(state *s)
{
	pid_t child = fork();
	int status;

	if (!child) {
		/* Another thread may have held the unwinder's lock. */
		s->may_throw = false;
		CALL(run_round)(s);
		_exit(0);
	}
	if (waitpid(child, &status, 0) < 0 || status)
		errx(1, "a child failed");
	note("fork");
}

FUNCTION(void, notify)()
{
	if (write(work_pipe[1], "12", 2) != 2)
		err(1, "pipe");
}

FUNCTION(void *, helper)(void *seed)
{
	state own = { (unsigned long)seed, false };

	for (char byte; read(work_pipe[0], &byte, 1);)
		for (int i = 0; i < 10; i++)
			CALL(f0)(&own);
	return NULL;
}

FUNCTION(void, start_helpers)(state *s)
{
	pthread_t thread;

	if (pipe2(work_pipe, O_CLOEXEC))
		err(1, "pipe");
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, ENTRY(helper), (void *)(long)pick(&s->seed, 1 << 30));
}

FUNCTION(void, run_next_program)(state *s, const char *rounds)
{
	CALL(set_timer)(0);
	note("exec");
	run_some_program(&s->seed, rounds);
}

FUNCTION(void, main)(char **arguments)
{
	state own = { strtoul(arguments[1], NULL, 10), true };

	if (!pick(&own.seed, 4) && !unlink(arguments[0]))
		note("program deleted");
	CALL(start_signals)(&own);
	CALL(start_helpers)(&own);
	CALL(generate_code)(&own);
	for (unsigned rounds = 1 + pick(&own.seed, atoi(arguments[2])); rounds; rounds--) {
		if (!handle || !pick(&own.seed, 6))
			CALL(swap_library)(&own);
		if (!pick(&own.seed, 12))
			CALL(run_child)(&own);
		CALL(notify)();
		CALL(run_round)(&own);
	}
	if (pick(&own.seed, 2))
		CALL(run_next_program)(&own, arguments[2]);
	_exit(0);
}

int main(int, char **arguments)
{
	ENTRY(main)(arguments);
}
