/*
 * stacks_plugins FIRST SECOND: loads, runs and unloads two libraries in turn, and fails unless they
 * came to lie at one address. With -DPLUGIN=name -DFRAME_SIZE=n, this is such a library.
 */
#include <dlfcn.h>

#include "burn.h"

#ifdef PLUGIN

FRAME void PLUGIN(void)
{
	volatile char frame[FRAME_SIZE];

	frame[0] = 0;
	burn(30000);
	frame[1] = frame[0];
}

void run(void)
{
	PLUGIN();
	KEEP_FRAME();
}

#else

FRAME void *use(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(void) = (void (*)(void))dlsym(library, "run");
	Dl_info info;

	dladdr((void *)run, &info);
	run();
	dlclose(library);
	return info.dli_fbase;
}

FRAME void *use_first(const char *path)
{
	void *base = use(path);

	KEEP_FRAME();
	return base;
}

FRAME void *use_second(const char *path)
{
	void *base = use(path);

	KEEP_FRAME();
	return base;
}

int main(int argc, char **argv)
{
	for (int round = 0; round < 12; round++)
		if (argc != 3 || use_first(argv[1]) != use_second(argv[2]))
			return 1;
	return 0;
}

#endif
