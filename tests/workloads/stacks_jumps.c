/*
 * stacks_jumps CASE [MILLISECONDS]: code that leaves its frames, or starts on a new stack. Build it with
 * -fexceptions.
 */
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "burn.h"

#define STACK_SIZE (256 << 10)

static long milliseconds = 400;
static volatile unsigned long sink;

static int has_time_left(void)
{
	static long end_us;

	end_us = end_us ?: thread_cpu_us() + milliseconds * 1000;
	return thread_cpu_us() < end_us;
}

FRAME void work(void)
{
	while (has_time_left())
		for (int i = 0; i < 1000000; i++)
			sink += i;
}

/* Filled with return addresses, as a stack that was used before is. */
FRAME uintptr_t *new_stack_top(void)
{
	uintptr_t *words = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t count = STACK_SIZE / sizeof(*words);

	for (size_t i = 0; i < count; i++)
		words[i] = (uintptr_t)__builtin_return_address(0);
	return words + count - 64;
}

static jmp_buf target;

FRAME void jump(void)
{
	_longjmp(target, 1);
}

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
				struct _Unwind_Exception *exception, struct _Unwind_Context *context,
				void *catcher)
{
	(void)version, (void)actions, (void)class, (void)exception;
	if (_Unwind_GetRegionStart(context) == (uintptr_t)catcher)
		jump();
	return _URC_NO_REASON;
}

static void clean_up(const int *value)
{
	sink += *value;
}

static void catcher(void (*)(void));

FRAME void thrower(void)
{
	static struct _Unwind_Exception exception;

	_Unwind_ForcedUnwind(&exception, stop, catcher);
	KEEP_FRAME();
}

FRAME void between(void)
{
	thrower();
	KEEP_FRAME();
}

FRAME void cleaner(void)
{
	__attribute__((cleanup(clean_up), unused)) int value = 1;

	between();
}

FRAME void jumper(void)
{
	jump();
	KEEP_FRAME();
}

FRAME void catcher(void (*leave)(void))
{
	if (!_setjmp(target))
		leave();
	KEEP_FRAME();
}

FRAME void repeat(void (*leave)(void))
{
	while (has_time_left())
		for (int i = 0; i < 5000; i++)
			catcher(leave);
}

static ucontext_t scheduler, fiber;

FRAME void in_context(void)
{
	for (;;) {
		for (int i = 0; i < 200; i++)
			sink += i;
		swapcontext(&fiber, &scheduler);
	}
}

FRAME void switch_contexts(void)
{
	getcontext(&fiber);
	fiber.uc_stack =
		(stack_t){ .ss_sp = (char *)new_stack_top() - STACK_SIZE / 2, .ss_size = STACK_SIZE / 2 };
	makecontext(&fiber, in_context, 0);
	while (has_time_left())
		for (int i = 0; i < 5000; i++)
			swapcontext(&scheduler, &fiber);
}

FRAME void first_function(void)
{
	work();
	_exit(0);
}

/* Each runs `function` on the stack at `top`, in the way of some library. */
void start_with_zero(void (*function)(void), void *top);
void start_by_trampoline(void (*function)(void), void *top);
void start_with_exit(void (*function)(void), void *top);
long start_thread(void (*function)(void), void *top);

#define FUNCTION(name, body) \
	".text\n.p2align 4\n.type " name ",%function\n" name ":\n" body ".size " name ",.-" name "\n"
#ifdef UNDESCRIBED
#define DESCRIBED(body) body
#define DESCRIBED_PUSH ""
#else
#define DESCRIBED(body) ".cfi_startproc\n" body ".cfi_endproc\n"
#define DESCRIBED_PUSH ".cfi_adjust_cfa_offset 8\n"
#endif

/* clang-format off */
#ifdef __x86_64__
__asm__(FUNCTION("start_with_zero", "mov %rsi, %rsp; push $0; jmp *%rdi\n")
	FUNCTION("start_by_trampoline", "mov %rdi, %r12; mov %rsi, %rsp; jmp trampoline\n")
	FUNCTION("trampoline", DESCRIBED("mov %r13, %rdi; call *%r12; ud2\n"))
	FUNCTION("start_with_exit", "mov %rdi, %rbx; mov %rsi, %rsp; lea 1f(%rip), %rbp; push %rbp; jmp *%rbx\n"
				    "1: xor %rdi, %rdi; call _exit@PLT; hlt\n")
	FUNCTION("start_thread", DESCRIBED("push %rbx\n" DESCRIBED_PUSH "mov %rdi, %rbx; mov $0x111, %edi; mov $56, %eax; syscall\n"
					   "test %eax, %eax; jz 1f; pop %rbx; ret\n1: call *%rbx; hlt\n")));
#else
__asm__(FUNCTION("start_with_zero", "mov sp, x1; mov x30, #0; br x0\n")
	FUNCTION("start_by_trampoline", "mov x19, x0; mov sp, x1; b trampoline\n")
	FUNCTION("trampoline", DESCRIBED("mov x0, x20; blr x19; brk #0\n"))
	FUNCTION("start_with_exit", "mov sp, x1; mov x2, x0; adr x30, 1f; br x2\n"
				    "adr x1, 1f; str x1, [x0]; ret\n1: mov x0, #0; bl _exit\n")
	FUNCTION("start_thread", DESCRIBED("mov x9, x0; mov x0, #0x111; mov x8, #220; svc #0; cbz x0, 1f; ret\n"
					   "1: blr x9; brk #0\n")));
#endif
/* clang-format on */

/* A zero on the main stack is no fiber's end. */
FRAME void hides_its_caller(void)
{
	((void *volatile *)__builtin_frame_address(0))[1] = NULL;
	work();
	_exit(0);
}

int main(int argc, char **argv)
{
	if (argc > 2)
		milliseconds = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "throw"))
		repeat(cleaner);
	else if (!strcmp(argv[1], "longjmp"))
		repeat(jumper);
	else if (!strcmp(argv[1], "swapcontext"))
		switch_contexts();
	else if (!strcmp(argv[1], "zero"))
		start_with_zero(first_function, new_stack_top());
	else if (!strcmp(argv[1], "trampoline"))
		start_by_trampoline(first_function, new_stack_top());
	else if (!strcmp(argv[1], "exit"))
		start_with_exit(first_function, new_stack_top());
	else if (!strcmp(argv[1], "clone"))
		waitpid((pid_t)start_thread(first_function, new_stack_top()), NULL, 0);
	else
		hides_its_caller();
	KEEP_FRAME();
	return 0;
}
