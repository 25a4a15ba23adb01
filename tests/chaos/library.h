/* What each generated library ends with. */
#pragma once

PURE(void, enter)(state *s)
{
	CALL(f0)(s);
}

PURE(__attribute__((constructor)) void, on_load)()
{
	state own = { UNIT_NUMBER, false };

	CALL(g0)(&own);
}

extern "C" const library exported = { UNIT_NUMBER, ENTRY(enter) };
