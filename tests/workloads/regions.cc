/* regions: one function with two OpenMP regions. */
#include "burn.h"

namespace solver
{
__attribute__((noinline)) void solve(long microseconds)
{
#pragma omp parallel num_threads(2)
	{
		burn(microseconds);
		KEEP_FRAME();
	}
#pragma omp parallel num_threads(2)
	{
		burn(microseconds + 1);
		KEEP_FRAME();
	}
}
} // namespace solver

int main()
{
	solver::solve(60000);
}
