/* A 32-bit x86 program that needs no 32-bit C library. */
static __attribute__((noinline)) void spin(void)
{
	for (int i = 0; i < 600000000; i++)
		__asm__ volatile("");
}

void _start(void)
{
	spin();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}
