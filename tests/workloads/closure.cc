/* A thread's function, which is inlined into the library's template. With an argument, it calls one that is
 * not. */
#include <thread>

#include "burn.h"

int main(int argc, char **)
{
	std::thread([argc] {
		if (argc > 1)
			burn(200000);
		while (thread_cpu_us() < 200000)
			for (int i = 0; i < 400000; i++)
				KEEP_FRAME();
	}).join();
}
