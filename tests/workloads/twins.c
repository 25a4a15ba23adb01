/* twins: two functions with the same code, and a function with an alias. It also compiles as C++. */
#include "burn.h"

#ifdef STATIC_TWINS
#define TWIN static __attribute__((noinline))
#else
#define TWIN __attribute__((noinline))
#endif

TWIN void price(void)
{
	burn(100000);
	KEEP_FRAME();
}

TWIN void cost(void)
{
	burn(100000);
	KEEP_FRAME();
}

#ifdef __cplusplus
/* The two constructors of a class are one function. */
struct only {
	__attribute__((noinline)) only();
};

only::only()
{
	burn(100001);
	KEEP_FRAME();
}
#else
__attribute__((noinline)) void only(void)
{
	burn(100001);
	KEEP_FRAME();
}

void nickname(void) __attribute__((alias("only")));
#endif

int main(void)
{
	price();
	cost();
	only();
	return 0;
}
