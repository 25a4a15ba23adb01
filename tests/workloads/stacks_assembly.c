/* stacks_assembly CASE MILLISECONDS: the same as stacks, through hand-written and generated machine code. */
#include <string.h>
#include <sys/mman.h>

#include "burn.h"

/* Each of these calls `function(argument)`. */
typedef void caller(long argument, void (*function)(long));
caller cfa_in_memory, cfa_in_register, undescribed, unknowable, builtin;
extern const char jit_start[], jit_end[];

#define FUNCTION(name, body)                                                                         \
	__asm__(".text; .p2align 4; .globl " #name "; .type " #name ", %function\n" #name ":\n" body \
		"\n.size " #name ", . - " #name)

#ifdef __x86_64__
/* As OpenSSL has it: the CFA is *(rsp + 8) + 8. */
FUNCTION(cfa_in_memory, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
			"sub $200, %rsp; and $-128, %rsp; mov %rax, 8(%rsp)\n"
			".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n"
			"call *%rsi; mov 8(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");
FUNCTION(cfa_in_register, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
			  "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; and $-256, %rsp; call *%rsi\n"
			  "mov %rbx, %rsp; pop %rbx; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");
/* As GMP has it: no CFI, and the frame pointer's register holds data. */
FUNCTION(undescribed, "push %rbp; push %rbx; sub $40, %rsp; mov %rdi, %rbp; call *%rsi\n"
		      "add $40, %rsp; pop %rbx; pop %rbp; ret");
/* The old stack pointer is kept where nothing can find it. */
FUNCTION(unknowable, "push %rbx; mov %rsp, %rbx; not %rbx; and $-256, %rsp; call *%rsi\n"
		     "not %rbx; mov %rbx, %rsp; pop %rbx; ret");
/* As V8 has it: no symbol says that it is a function, one path calls with no frame, and it pops its return
 * address. */
__asm__(".text; int3; .p2align 4, 0xcc; .globl builtin; builtin: test %rdi, %rdi; jnz 1f; call *%rsi\n"
	"1: push %rbp; mov %rsp, %rbp; call *%rsi; leave; pop %rcx; push %rcx; ret; .size builtin, . - builtin");
__asm__(".text; .globl jit_start, jit_end; jit_start: push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rsi; leave; ret; jit_end:");
#else
/* The CFA is *(sp + 8). */
FUNCTION(cfa_in_memory, ".cfi_startproc; mov x9, sp; .cfi_def_cfa x9, 0; str x30, [sp, #-16]!\n"
			".cfi_offset x30, -16; sub x10, sp, #200; and sp, x10, #-128; str x9, [sp, #8]\n"
			".cfi_escape 0x0f, 3, 0x8f, 8, 0x06\n"
			"blr x1; ldr x9, [sp, #8]; ldr x30, [x9, #-16]; mov sp, x9\n"
			".cfi_def_cfa sp, 0; .cfi_restore x30; ret; .cfi_endproc");
FUNCTION(cfa_in_register,
	 ".cfi_startproc; stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
	 ".cfi_offset x19, -16; .cfi_offset x30, -8; mov x19, sp; .cfi_def_cfa_register x19\n"
	 "and sp, x19, #-256; blr x1; mov sp, x19; ldp x19, x30, [sp], #16\n"
	 ".cfi_def_cfa sp, 0; .cfi_restore x19; .cfi_restore x30; ret; .cfi_endproc");
FUNCTION(undescribed, "hint #25; sub sp, sp, #48; stp x30, x29, [sp, #16]; mov x29, x0; blr x1\n"
		      "ldp x30, x29, [sp, #16]; add sp, sp, #48; hint #29; ret");
FUNCTION(unknowable, "stp x19, x30, [sp, #-16]!; mov x19, sp; and sp, x19, #-256; mvn x19, x19; blr x1\n"
		     "mvn x19, x19; mov sp, x19; ldp x19, x30, [sp], #16; ret");
__asm__(".text; brk #0; .globl builtin; builtin: stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1\n"
	"ldp x29, x30, [sp], #16; ret; .size builtin, . - builtin");
__asm__(".text; .globl jit_start, jit_end; jit_start: stp x29, x30, [sp, #-48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #48; ret\n"
	"jit_end:");
#endif

static caller *generate(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, jit_start, jit_end - jit_start);
	__builtin___clear_cache(code, code + 4096);
	return (caller *)code;
}

FRAME void enter(caller *code, long microseconds)
{
#ifdef __aarch64__
	/* There, generated code leads back only into a frame with a record, which distributions always keep.
	 */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
#endif
	code(microseconds, burn);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	enter(!strcmp(name, "cfa_in_memory")     ? cfa_in_memory
	      : !strcmp(name, "cfa_in_register") ? cfa_in_register
	      : !strcmp(name, "undescribed")     ? undescribed
	      : !strcmp(name, "builtin")         ? builtin
	      : !strcmp(name, "unknowable")      ? unknowable
						 : generate(),
	      1000 * number_argument(argc, argv, 2, 300));
	return 0;
}
