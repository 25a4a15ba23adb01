// Each with_* function allocates 100 blocks of 1,024 bytes with new, and deletes 60. Before that, the program
// does what a return probe on new would not survive, under a seccomp filter that forbids that probe's system
// call.
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <memory>
#include <new>
#include <sys/prctl.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline, used))

namespace shop
{
constexpr int BLOCKS = 100, FREED = 60, URETPROBE_CALL = 335;

struct order {
	char bytes[1024];
};

struct alignas(256) aligned_order {
	char bytes[1024];
};

void *volatile blocks[BLOCKS];
volatile size_t too_much = SIZE_MAX / 2;
jmp_buf way_out;
ucontext_t home, away;

#define WITH(name, allocation, deletion)         \
	NOINLINE void with_##name()              \
	{                                        \
		for (int i = 0; i < BLOCKS; i++) \
			blocks[i] = allocation;  \
		for (int i = 0; i < FREED; i++)  \
			deletion blocks[i];      \
	}

WITH(new, new order, delete (order *))
WITH(array, new char[1024], delete[](char *))
WITH(nothrow, new (std::nothrow) order, delete (order *))
WITH(aligned, new aligned_order, delete (aligned_order *))

NOINLINE void hold_until_exit()
{
	static std::unique_ptr<order> held(new order);

	blocks[0] = held.get();
}

void forbid_return_probes()
{
	sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_CALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	sock_fprog program = { sizeof(code) / sizeof(*code), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		abort();
}

NOINLINE void fail_to_allocate()
{
	blocks[0] = new char[too_much];
	abort();
}

// The stack of the call in progress is saved, overwritten and put back, as greenlet does.
void switch_stacks()
{
	static char stack[65536], saved[sizeof(stack)];

	std::set_new_handler([] { swapcontext(&away, &home); });
	getcontext(&away);
	away.uc_stack = { stack, 0, sizeof(stack) };
	makecontext(&away, fail_to_allocate, 0);
	swapcontext(&home, &away);
	memcpy(saved, stack, sizeof(stack));
	memset(stack, 0, sizeof(stack));
	blocks[0] = malloc(1);
	free(blocks[0]);
	memcpy(stack, saved, sizeof(stack));
}

void leave_new_early()
{
	std::set_new_handler([] { throw std::bad_alloc(); });
	try {
		fail_to_allocate();
	} catch (const std::bad_alloc &) {
		blocks[0] = nullptr;
	}
	std::set_new_handler([] { longjmp(way_out, 1); });
	if (!setjmp(way_out))
		fail_to_allocate();
	switch_stacks();
}
} // namespace shop

// With an argument, new never fails. Debian's mimalloc aborts if it does.
int main(int argc, char **)
{
	shop::forbid_return_probes();
	if (argc == 1)
		shop::leave_new_early();
	shop::with_new();
	shop::with_array();
	shop::with_nothrow();
	shop::with_aligned();
	shop::hold_until_exit();
	puts("survived");
}
